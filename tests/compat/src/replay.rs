//! What the tests ask of a replay.

use salve_engine::RULES;
use salve_planner::{History, ReplayOptions, StretchResult};

/// What today's rules wrote comes again, with the same words, and the rest holds nothing that no release records.
/// `rules.rs` holds still what today's rules make of it. Returns how many records were read.
pub fn assert_reproduced(name: &str, history: &History) -> u64 {
    let replay = history.replay(&ReplayOptions::default(), &mut |_, _| ());
    let replay = replay.unwrap_or_else(|error| panic!("{name}: {error}"));
    for stretch in &replay.stretches {
        assert_ne!(stretch.result, StretchResult::Different, "{name}: {stretch:#?}");
        assert!(stretch.rules != RULES || stretch.reworded == 0, "{name}: {stretch:#?}");
    }
    replay.records
}
