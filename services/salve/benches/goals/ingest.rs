//! Events through JetStream, the engine and the journal, beside bare synced appends to sled.

use std::fs::File;
use std::time::Duration;

use salve_bus::{Bus, NatsOptions};
use salve_lab::{Nats, scratch};
use salve_planner::{Handle, Options, Planner};
use salve_proto::Timestamp;
use salve_proto::wire::{EventBatch, Input, Record, codec};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::fleet::{self, BATCH_EVENTS, Shape, Source};
use crate::meter::{Cost, cpu_seconds, measure};
use crate::report::{Goal, figure, judged};

const FLEET: Shape = Shape { clusters: 8, machines: 1000 };
const BATCHES_EACH: usize = 50;
const EVENTS: usize = FLEET.clusters * BATCHES_EACH * BATCH_EVENTS;
/// Values of a few KB are what sled is fastest at without spilling into files that it never syncs.
const RECORDS_A_KEY: usize = 16;

pub fn run() {
    let (bare, (whole, server_cpu)) = (bare(), through_jetstream());
    let events = EVENTS as f64;
    figure("bare synced sled appends", events / bare.wall, "/s");
    figure("JetStream, engine and journal", events / whole.wall, "/s");
    judged("  their ratio", bare.wall / whole.wall, "", Goal::AtLeast(0.5));
    figure("bare, in CPU time", events / bare.cpu, "/CPU-s");
    figure("publishers, server and planner, in CPU time", events / (whole.cpu + server_cpu), "/CPU-s");
}

fn churn(source: &mut Source) -> Vec<EventBatch> {
    (0..BATCHES_EACH).map(|_| source.churn(BATCH_EVENTS, Timestamp::now())).collect()
}

/// The records are encoded beforehand, and each batch is synced.
fn bare() -> Cost {
    let mut values = Vec::new();
    for mut source in Source::all(FLEET) {
        let events: Vec<_> = churn(&mut source).into_iter().flat_map(|batch| batch.events).collect();
        values.extend(events.chunks(RECORDS_A_KEY).map(|events| {
            let mut value = Vec::new();
            for event in events.iter().cloned() {
                codec::append(
                    &Record::Input(Input::Event { cluster: source.name.clone(), event }),
                    &mut value,
                )
                .unwrap();
            }
            value
        }));
    }
    let folder = scratch();
    let database =
        sled::Config::new().path(folder.path()).cache_capacity(64 << 20).flush_every_ms(None).open().unwrap();
    let (file, mut keys) = (File::open(folder.path().join("db")).unwrap(), 0u64..);
    let mut append = |values: &[Vec<u8>]| {
        let mut batch = sled::Batch::default();
        for (value, key) in values.iter().zip(&mut keys) {
            batch.insert(&key.to_be_bytes(), value.as_slice());
        }
        database.apply_batch(batch).unwrap();
        database.flush().unwrap();
        file.sync_data().unwrap();
    };
    measure(|| {
        for chunk in values.chunks(BATCH_EVENTS / RECORDS_A_KEY) {
            append(chunk);
        }
    })
    .1
}

/// Also gives the server's CPU time.
fn through_jetstream() -> (Cost, f64) {
    let (mut nats, folder, runtime) = (Nats::single(), scratch(), tokio::runtime::Runtime::new().unwrap());
    let (stop, url, server) = (CancellationToken::new(), nats.url(), nats.node(0).id());
    let connect = || {
        runtime.block_on(Bus::connect(NatsOptions { url: url.clone(), ..NatsOptions::default() })).unwrap()
    };
    let options = Options { data_dir: folder.path().into(), opening: fleet::opening(), ..Options::default() };
    let planner = runtime.block_on(Planner::start(connect(), options)).unwrap();
    let (handle, running, agents) = (planner.handle(), runtime.spawn(planner.run(stop.clone())), connect());
    salve_lab::wait_until("the planner to lead", || handle.health().is_ready());

    let mut sources = Source::all(FLEET);
    let lists = sources.iter_mut().map(|source| source.list(Timestamp::now())).collect();
    runtime.block_on(deliver(&agents, &handle, &sources, lists));
    let (batches, before, server_before) =
        (sources.iter_mut().map(churn).collect(), handle.health().seq, cpu_seconds(server));
    let (_, cost) = measure(|| runtime.block_on(deliver(&agents, &handle, &sources, batches)));
    let server_cpu = cpu_seconds(server) - server_before;
    assert!(handle.health().seq - before >= EVENTS as u64);
    stop.cancel();
    runtime.block_on(running).unwrap().unwrap();
    (cost, server_cpu)
}

/// Each cluster publishes its batches one after another, as its watcher would. Returns once all are committed.
async fn deliver(bus: &Bus, planner: &Handle, sources: &[Source], batches: Vec<Vec<EventBatch>>) {
    let events: usize = batches.iter().flatten().map(|batch| batch.events.len()).sum();
    let (goal, mut publishers) = (planner.health().seq + events as u64, JoinSet::new());
    for (source, batches) in sources.iter().zip(batches) {
        let link = bus.link(&source.name).unwrap();
        publishers.spawn(async move {
            for batch in batches {
                link.publish_events(&batch).await.unwrap();
            }
        });
    }
    publishers.join_all().await;
    // Decisions have positions too, so the count is reached early by their number: under one in a hundred.
    while planner.health().seq < goal {
        assert!(planner.health().is_ready(), "the planner stopped leading: {:?}", planner.health().cause);
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
