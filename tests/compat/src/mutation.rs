//! Fuzzes `apply` and `decide`: the corpus's inputs, with bytes changed in those that an agent sends.

use std::env;

use fastrand::Rng;
use salve_planner::Batch;
use salve_proto::wire::{Input, Output, Record, codec};

use crate::corpus::Export;

const OUTPUTS_AT_ONCE_MAX: usize = 5000;

/// Small numbers and the marks of long integers keep it decodable far more often than any byte does.
fn mutated(input: &Input, rng: &mut Rng) -> Option<Input> {
    let Input::Event { cluster, event } = input else { return None };
    let mut bytes = codec::encode(event).unwrap();
    let place = rng.usize(1..bytes.len());
    match rng.u8(..3) {
        0 => bytes[place] = rng.u8(..4),
        1 => bytes[place] ^= 1 << rng.u8(..8),
        _ => _ = bytes.splice(place..=place, [252, 255, 255, 255, 255]),
    }
    Some(Input::Event { cluster: cluster.clone(), event: codec::decode(&bytes).ok()? })
}

/// How many inputs were changed.
fn play(export: &Export, seed: u64) -> usize {
    let ((mut engine, batches), mut rng) = (export.contents(), Rng::with_seed(seed));
    let (mut seq, mut changed) = (0, 0);
    for Batch { at, records, .. } in &batches {
        let mut inputs =
            records.iter().filter_map(|it| if let Record::Input(input) = it { Some(input) } else { None });
        for outputs in 0.. {
            assert!(
                outputs < records.len() + OUTPUTS_AT_ONCE_MAX,
                "{} with seed {seed} never rests",
                export.name
            );
            seq += 1;
            let record = match inputs.next() {
                Some(input) => {
                    let other = (rng.u8(..4) == 0).then(|| mutated(input, &mut rng)).flatten();
                    changed += usize::from(other.is_some());
                    Record::Input(other.unwrap_or_else(|| input.clone()))
                }
                None => {
                    let Some(output) = engine.decide(seq, *at) else { break };
                    let broke_down = matches!(&output, Output::Ruling(it) if it.finding == "internal-error");
                    assert!(!broke_down, "{} with seed {seed}: {output:?}", export.name);
                    Record::Output(output)
                }
            };
            engine.apply(seq, *at, &record);
        }
    }
    changed
}

#[test]
fn no_event_makes_the_engine_panic_or_decide_without_end() {
    let seeds = env::var("SALVE_FUZZ_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let changed: usize =
        Export::all().iter().flat_map(|export| (0..seeds).map(|seed| play(export, seed))).sum();
    println!("{changed} events were changed");
    assert!(changed > 500, "only {changed} events were changed");
}
