//! Reading a journal back: the rate of replay, and memory as the journal grows.

use std::path::Path;

use salve_journal::Reader;
use salve_planner::{Batch, History, ReplayOptions};

use crate::fleet::Shape;
use crate::meter::{Cost, Job, measure};
use crate::report::{Goal, figure, judged};

const FLEET: Shape = Shape { clusters: 10, machines: 1000 };
/// Enough to fill several segments and take a snapshot, after which memory should have levelled off.
const SHORT: usize = 256_000;
/// How much more memory still counts as the same.
const SAME: f64 = 1.1;

pub fn run() {
    let [short, long] = [SHORT, 10 * SHORT].map(|events| {
        let folder = salve_lab::scratch();
        let record = Job::Record { shape: FLEET, events, snapshots: true };
        let costs =
            [record, Job::Restart, Job::Replay, Job::Export, Job::Decode].map(|job| job.on(folder.path()));
        (costs, Reader::open(folder.path()).unwrap().head().seq as f64)
    });
    let ([_, _, replay, _, decode], records) = long;
    figure("reading and decoding", records / decode.wall, "/s");
    figure("replay", records / replay.wall, "/s");
    judged("  their ratio", decode.wall / replay.wall, "", Goal::AtLeast(1.0 / 3.0));
    figure("  their ratio in CPU time", decode.cpu / replay.cpu, "");
    for (index, reader) in ["planner", "planner's restart", "replay", "export"].into_iter().enumerate() {
        let (before, after) = (short.0[index].peak, long.0[index].peak);
        figure(&format!("peak memory of {reader}, {} records", short.1), before, "MiB");
        judged(&format!("  {records} records"), after, "MiB", Goal::AtMost(before * SAME));
    }
}

pub fn decode(data_dir: &Path) -> Cost {
    let reader = Reader::open(data_dir).unwrap();
    let decoded = |entry: Result<_, _>| Batch::decode(&entry.unwrap()).unwrap().records.len() as u64;
    let (records, cost) = measure(|| reader.entries(reader.base()).map(decoded).sum::<u64>());
    assert_eq!(records, reader.head().seq);
    cost
}

pub fn replay(data_dir: &Path) -> Cost {
    let history = History::open(data_dir).unwrap();
    let (replay, cost) = measure(|| history.replay(&ReplayOptions::default(), &mut |_, _| {}).unwrap());
    assert!(replay.difference.is_none() && replay.records == history.head().seq, "{replay:?}");
    cost
}

pub fn export(data_dir: &Path) -> Cost {
    let history = History::open(data_dir).unwrap();
    measure(|| history.export(&mut std::io::sink()).unwrap()).1
}
