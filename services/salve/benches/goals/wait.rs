//! How long a due command and a person's pause wait in a planner with a million targets, while it takes snapshots.

use std::time::{Duration, Instant};

use salve_bus::{Bus, Link};
use salve_journal::Reader;
use salve_lab::scratch;
use salve_planner::{Handle, Options, Planner};
use salve_proto::wire::{Ask, Config, Input, Mode, Order, Reach, Request};
use salve_proto::{Span, Timestamp};
use serde_json::json;
use tokio::time::interval;
use tokio_util::sync::CancellationToken;

use crate::fleet::{Shape, Source, project};
use crate::report::{Goal, figure, judged};

const FLEET: Shape = Shape { clusters: 1000, machines: 1000 };
/// Under the 40% at which their pool would trip.
const COMMANDS: u64 = 390;
const APART: Span = Span::from_millis(100);
const TIMEOUT: Span = Span::seconds(300);
/// Every cluster sends so many changes and a heartbeat every 10 s.
const CHANGES: usize = 200;

pub fn run() {
    tokio::runtime::Runtime::new().unwrap().block_on(measure());
}

async fn measure() {
    let (folder, bus, stop) = (scratch(), Bus::in_process(), CancellationToken::new());
    let unpaced = json!({"burst": 1, "every": "0s"});
    let limits = project(&json!({
        "apiVersion": "salve.dev/v1alpha1", "kind": "FleetPolicy", "metadata": {"name": "limits"},
        "spec": {"clusterRate": unpaced, "fleetRate": unpaced, "maxInFlight": "100%"},
    }));
    let opening = vec![Input::Configure(Config::new(Mode::Enforce, vec![limits]).into())];
    let options = Options { data_dir: folder.path().into(), opening, ..Options::default() };
    let planner = Planner::start(bus.clone(), options).await.unwrap();
    let (handle, running) = (planner.handle(), tokio::spawn(planner.run(stop.clone())));
    let mut clusters =
        Vec::from_iter(Source::all(FLEET).into_iter().map(|it| (bus.link(&it.name).unwrap(), it)));
    for (link, source) in &mut clusters {
        let goal = handle.health().seq + FLEET.machines as u64;
        for batch in source.list(Timestamp::now()) {
            link.publish_events(&batch).await.unwrap();
        }
        while handle.health().seq < goal {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    let (link, source) = clusters.remove(0);
    let stirring = tokio::spawn(stir(clusters));
    // Time for each cluster to have had a heartbeat.
    let first = Timestamp::now() + Span::seconds(12);
    let pausing = tokio::spawn(pauses(handle, first, first + APART * COMMANDS));
    let (mut waits, mut answers) = (commands(link, source, first).await, pausing.await.unwrap());
    stirring.abort();
    stop.cancel();
    running.await.unwrap().unwrap();

    let last = Reader::open(folder.path()).unwrap().snapshots().pop();
    assert!(last.is_some_and(|it| it.at > first.millis()), "no snapshot fell among the commands");
    waits.sort_by(f64::total_cmp);
    answers.sort_by(f64::total_cmp);
    figure("a due command's wait, median", waits[waits.len() / 2], "ms");
    judged("  the longest", waits[waits.len() - 1], "ms", Goal::AtMost(100.0));
    figure("the answer to a pause, median", answers[answers.len() / 2], "ms");
    judged("  the longest", answers[answers.len() - 1], "ms", Goal::AtMost(1000.0));
}

async fn stir(mut clusters: Vec<(Link, Source)>) {
    let mut turns = interval(Duration::from_secs(10) / FLEET.clusters as u32);
    loop {
        for (link, source) in &mut clusters {
            turns.tick().await;
            link.publish_events(&source.stir(CHANGES, Timestamp::now())).await.unwrap();
            link.publish_events(&source.heartbeat(Timestamp::now())).await.unwrap();
        }
    }
}

/// From each timeout's expiry until its command arrives, in milliseconds.
async fn commands(link: Link, mut source: Source, first: Timestamp) -> Vec<f64> {
    let due = Vec::from_iter((0..COMMANDS).map(|turn| first + APART * turn));
    let mut orders = link.orders().await.unwrap();
    let failures = source.fail(&Vec::from_iter(due.iter().map(|due| *due - TIMEOUT)), Timestamp::now());
    link.publish_events(&failures).await.unwrap();
    let (mut heartbeats, mut waits, mut heard) = (interval(Duration::from_secs(5)), Vec::new(), Vec::new());
    while waits.len() < due.len() {
        assert!(
            Timestamp::now() < due[waits.len()] + Span::seconds(30),
            "command {} never came",
            waits.len()
        );
        tokio::select! {
            _ = heartbeats.tick() => link.publish_events(&source.heartbeat(Timestamp::now())).await.unwrap(),
            Some(delivery) = orders.next() => {
                if let Order::Command { command, .. } = delivery.message && !heard.contains(&command.id) {
                    waits.push((Timestamp::now().millis() - due[waits.len()].millis()) as f64);
                    heard.push(command.id);
                }
            }
        }
    }
    waits
}

/// One every 20 ms, of another cluster.
async fn pauses(planner: Handle, from: Timestamp, until: Timestamp) -> Vec<f64> {
    tokio::time::sleep((from - Timestamp::now()).into()).await;
    let mut answers = Vec::new();
    while Timestamp::now() < until {
        let ask = Ask::Pause {
            reach: Reach::Cluster("cluster-1".into()),
            until: Some(Timestamp::now() + Span::hours(1)),
        };
        let (request, began) =
            (Request { actor: "bench".into(), reason: "measuring".into(), ask }, Instant::now());
        planner.submit(Input::Request(request.into())).await.unwrap();
        answers.push(began.elapsed().as_secs_f64() * 1e3);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    answers
}
