//! One planner with a million targets: its memory, its restart, and the cost of an event.

use std::path::{Path, PathBuf};
use std::time::Duration;

use salve_bus::Bus;
use salve_journal::Journal;
use salve_planner::{Core, Options, Planner};
use salve_proto::{Span, Timestamp};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::fleet::{self, BATCH_EVENTS, Shape, Source};
use crate::meter::{Cost, Job, measure};
use crate::report::{Goal, figure, judged};

const SMALL: Shape = Shape { clusters: 100, machines: 1000 };
const LARGE: Shape = Shape { clusters: 1000, machines: 1000 };
const EVENTS: usize = 512_000;

pub fn run() {
    let [(small, _), (large, restart)] = [SMALL, LARGE].map(|shape| {
        let folder = salve_lab::scratch();
        let recorded = Job::Record { shape, events: EVENTS, snapshots: false }.on(folder.path());
        (recorded, Job::Restart.on(folder.path()))
    });
    let bytes_each = |mebibytes: f64| mebibytes * 1024.0 * 1024.0 / LARGE.targets();
    judged(
        "resident memory a target, 1,000,000 targets",
        bytes_each(large.resident),
        "bytes",
        Goal::AtMost(1024.0),
    );
    figure("  at its peak", bytes_each(large.peak), "bytes");
    figure("  after a restart", bytes_each(restart.resident), "bytes");
    judged("restart to ready", restart.wall, "s", Goal::AtMost(10.0));
    figure("  in CPU time", restart.cpu, "CPU-s");
    figure("an event, 100,000 targets", small.cpu * 1e6 / EVENTS as f64, "CPU-µs");
    figure("an event, 1,000,000 targets", large.cpu * 1e6 / EVENTS as f64, "CPU-µs");
    judged("  their ratio", large.cpu / small.cpu, "", Goal::AtMost(1.5));
}

/// Without `snapshots` none is taken among the measured events, where one would fall on only one of two fleets.
pub fn record(data_dir: &Path, shape: Shape, events: usize, snapshots: bool) -> Cost {
    let mut journal = Journal::open(data_dir, Uuid::new_v4()).unwrap();
    let (mut core, mut sources, mut now) =
        (Core::new(journal.reader().id()), Source::all(shape), Timestamp::now());
    core.lead(fleet::opening(), now);
    for source in &mut sources {
        for batch in source.list(now) {
            core.receive_events(&source.name, batch, now);
        }
        core.step(now, &mut journal).unwrap();
    }
    if !snapshots {
        core.set_checkpoint_bytes(u64::MAX);
    }
    let (decisions, cost) = measure(|| {
        let turns = (0..events / BATCH_EVENTS).map(|turn| {
            let source = &mut sources[turn % shape.clusters];
            now = now + Span::from_millis(5);
            core.receive_events(&source.name.clone(), source.churn(BATCH_EVENTS, now), now);
            core.receive_events(&source.name.clone(), source.heartbeat(now), now);
            core.step(now, &mut journal).unwrap().decisions().count()
        });
        turns.sum::<usize>()
    });
    let machines =
        core.engine().overview(now).clusters.iter().map(|cluster| f64::from(cluster.machines)).sum::<f64>();
    assert!(
        decisions > 0 && machines == shape.targets(),
        "the engine must hold the fleet, and decide about it"
    );
    cost
}

pub fn restart(data_dir: PathBuf) -> Cost {
    let (runtime, stop) = (tokio::runtime::Runtime::new().unwrap(), CancellationToken::new());
    let ready = async {
        let options = Options { data_dir, opening: fleet::opening(), ..Options::default() };
        let planner = Planner::start(Bus::in_process(), options).await.unwrap();
        let (handle, running) = (planner.handle(), tokio::spawn(planner.run(stop.clone())));
        while !handle.health().is_ready() {
            assert!(!running.is_finished(), "the planner halted: {:?}", handle.health().cause);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        (handle, running)
    };
    let ((_, running), cost) = measure(|| runtime.block_on(ready));
    stop.cancel();
    runtime.block_on(running).unwrap().unwrap();
    cost
}
