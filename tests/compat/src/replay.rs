//! What the tests ask of a replay.

use salve_planner::{History, ReplayOptions};

/// Today's rules give every recorded output again, with the same words. Returns how many records were read.
pub fn assert_reproduced(name: &str, history: &History) -> u64 {
    let replay = history.replay(&ReplayOptions::default(), &mut |_, _| ());
    let replay = replay.unwrap_or_else(|error| panic!("{name}: {error}"));
    assert!(replay.difference.is_none(), "{name}: {:#?}", replay.difference);
    replay.records
}
