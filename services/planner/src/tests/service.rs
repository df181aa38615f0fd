//! The planner as a service, on the in-process bus.

use std::path::Path;
use std::time::Duration;

use prometheus_client::registry::Registry;
use salve_bus::{Bus, Link, Orders};
use salve_proto::wire::{Ask, Command, Event, Input, Mode, Order, Reach, Request};
use salve_proto::{OutcomeKind, Span, Timestamp};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::fixture::{Rig, Watcher, node, opening};
use crate::{Error, FeedBody, Handle, History, Options, Planner, ReplayOptions, Retention, Role, verify};

pub const RETAINED_BYTES: u64 = 200_000;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("it took over two minutes")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

pub fn options(dir: &Path) -> Options {
    Options { data_dir: dir.to_owned(), opening: opening(Mode::Enforce), ..Default::default() }
}

pub struct Running {
    pub handle: Handle,
    stop: CancellationToken,
    task: JoinHandle<Result<(), Error>>,
}

impl Running {
    pub async fn start(bus: &Bus, options: Options) -> Self {
        Self::of(Planner::start(bus.clone(), options).await.unwrap())
    }

    pub fn of(planner: Planner) -> Self {
        let stop = CancellationToken::new();
        Self { handle: planner.handle(), task: tokio::spawn(planner.run(stop.clone())), stop }
    }

    pub async fn becomes(&self, role: Role) {
        until(async || {
            let health = self.handle.health();
            assert_ne!(health.role, Role::Halted, "{:?}", health.cause);
            health.role == role
        })
        .await;
    }

    pub async fn stop(self) {
        self.stop.cancel();
        soon(self.task).await.unwrap().unwrap();
    }

    pub async fn halts(self) -> String {
        let error = soon(self.task).await.unwrap().unwrap_err();
        assert_eq!(self.handle.health().role, Role::Halted);
        error.to_string()
    }

    pub fn metrics(&self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        self.handle.register_metrics(&mut registry);
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        text
    }
}

/// Plays one cluster's watcher and executor.
pub struct Agent {
    pub link: Link,
    watcher: Watcher,
    orders: Orders,
}

impl Agent {
    pub async fn start(bus: &Bus) -> Self {
        let (link, mut watcher) = (bus.link("eu").unwrap(), Watcher::new());
        let orders = link.orders().await.unwrap();
        soon(link.publish_events(&watcher.list(10, Timestamp::now()))).await.unwrap();
        Self { link, watcher, orders }
    }

    pub async fn send(&mut self, events: Vec<Event>) {
        soon(self.link.publish_events(&self.watcher.batch(events, Timestamp::now()))).await.unwrap();
    }

    pub async fn fail(&mut self, name: &str) {
        self.send(vec![node(name, false, Timestamp::now() - Span::hours(1))]).await;
    }

    /// Sends heartbeats until a command comes from an epoch after `epoch`.
    pub async fn command_after(&mut self, after: u64) -> (Command, u64) {
        soon(async {
            loop {
                self.send(Vec::new()).await;
                while let Ok(Some(order)) =
                    tokio::time::timeout(Duration::from_secs(1), self.orders.next()).await
                {
                    if let Order::Command { command, epoch } = order.message
                        && epoch > after
                    {
                        return (*command, epoch);
                    }
                }
            }
        })
        .await
    }

    /// Grows the journal, without changing any decision, until the planner has trimmed it.
    pub async fn churn(&mut self, history: &History) {
        let (base, head) = (history.reader.base(), history.head().seq);
        let mut sent = 0;
        let reader = &history.reader;
        let can_trim = || {
            reader.bytes_from(&base) > RETAINED_BYTES
                && reader.snapshots().last().is_some_and(|last| *last != base)
        };
        while !can_trim() && reader.base() == base {
            let now = Timestamp::now();
            self.send((0..400).map(|step| node("n9", true, now + Span::from_millis(step))).collect()).await;
            sent += 400;
            until(async || history.head().seq >= head + sent).await;
        }
        until(async || history.reader.base() != base).await;
    }
}

pub fn pause(reach: Reach) -> Input {
    Input::Request(
        Request { actor: "on-call".into(), reason: "a test".into(), ask: Ask::Pause { reach, until: None } }
            .into(),
    )
}

pub fn assert_replays(history: &History) {
    let replay = history.replay(&ReplayOptions::default(), &mut |_, _| ()).unwrap();
    assert!(replay.difference.is_none() && replay.records > 0, "{replay:?}");
}

#[tokio::test]
async fn a_fault_becomes_a_command_whose_outcome_is_on_the_feed_and_in_the_metrics() {
    let (bus, dir) = (Bus::in_process(), TempDir::new().unwrap());
    let planner = Running::start(&bus, options(dir.path())).await;
    let (mut feed, mut agent) = (planner.handle.follow(Some(0)), Agent::start(&bus).await);
    agent.fail("n1").await;
    let (command, _) = agent.command_after(0).await;
    agent.link.publish_result(&command.result(OutcomeKind::Done, "rebooted")).await.unwrap();

    let (mut decided, mut heads) = (None, 0);
    let outcome = loop {
        match soon(feed.next()).await.unwrap().unwrap().body {
            FeedBody::Decision(decision) => {
                decided = Some(decision).filter(|it| it.id == command.id).or(decided)
            }
            FeedBody::Outcome(outcome) => break outcome,
            FeedBody::Head(_) => heads += 1,
        }
    };
    let resumed = soon(planner.handle.follow(Some(decided.unwrap().seq)).next()).await.unwrap().unwrap();
    assert_eq!(resumed.body, FeedBody::Outcome(outcome));
    assert!(heads > 0 || matches!(soon(feed.next()).await.unwrap().unwrap().body, FeedBody::Head(_)));
    let series = ["salve_leader 1", r#"salve_cluster_stale{cluster="eu"} 0"#, r#"result="done"} 1"#];
    until(async || series.iter().all(|line| planner.metrics().contains(line))).await;
    assert_replays(&History::open(dir.path()).unwrap());
    planner.stop().await;
}

#[tokio::test]
async fn a_request_is_committed_or_refused_with_its_cause_and_survives_a_restart() {
    let (bus, dir) = (Bus::in_process(), TempDir::new().unwrap());
    let planner = Running::start(&bus, options(dir.path())).await;
    planner.becomes(Role::Leader).await;
    let refused = planner.handle.submit(pause(Reach::Cluster("nowhere".into()))).await;
    assert!(matches!(refused, Err(Error::Refused(why)) if why.contains("nowhere")));
    let receipt = planner.handle.submit(pause(Reach::Fleet)).await.unwrap();
    assert_eq!(History::open(dir.path()).unwrap().head().seq, receipt.seq);
    planner.stop().await;

    let planner = Running::start(&bus, options(dir.path())).await;
    assert_eq!(planner.handle.with_engine(|engine, now| engine.overview(now).pauses.len()).await.unwrap(), 1);
    planner.stop().await;
}

#[tokio::test]
async fn retention_archives_and_drops_old_records_and_the_rest_still_verifies_and_replays() {
    let (bus, dir, archive) = (Bus::in_process(), TempDir::new().unwrap(), TempDir::new().unwrap());
    let retention =
        Retention { max_bytes: Some(RETAINED_BYTES), archive: Some(archive.path().into()), max_age: None };
    let planner = Running::start(&bus, Options { retention, ..options(dir.path()) }).await;
    let (mut agent, history) = (Agent::start(&bus).await, planner.handle.history());
    agent.churn(&history).await;
    agent.churn(&history).await;
    let reader = &history.reader;
    until(async || reader.bytes_from(&reader.base()) <= RETAINED_BYTES || reader.snapshots().len() == 1)
        .await;
    planner.stop().await;

    let mut files: Vec<_> =
        std::fs::read_dir(archive.path()).unwrap().map(|file| file.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
    files.sort();
    let mut kept = Vec::new();
    history.export(&mut kept).unwrap();
    let mut next = 1;
    for export in files.iter().map(|path| std::fs::read(path).unwrap()).chain([kept]) {
        let verified = verify(&export[..], None).unwrap();
        assert!(verified.first_seq <= next, "records {next} to {} are lost", verified.first_seq);
        next = verified.head.seq + 1;
        assert_replays(&History::from_export(&export[..]).unwrap());
    }
    assert!(matches!(history.engine_at(Some(Timestamp::default())), Err(Error::BeforeHistory { .. })));
}

#[tokio::test]
async fn records_are_dropped_by_age_even_when_nothing_more_happens() {
    let dir = TempDir::new().unwrap();
    let retention = Retention { max_age: Some(Duration::from_secs(1)), ..Default::default() };
    let planner = Running::start(&Bus::in_process(), Options { retention, ..options(dir.path()) }).await;
    until(async || planner.handle.history().reader.base().seq > 0).await;
    planner.stop().await;
    assert_replays(&History::open(dir.path()).unwrap());
}

#[tokio::test]
async fn damage_behind_the_last_snapshot_halts_the_planner() {
    let (mut rig, history, dir) = Rig::on_disk(Mode::Enforce);
    rig.checkpoint();
    drop((rig, history));
    std::fs::write(dir.path().join(format!("segments/{:020}/db", 0)), "ruined").unwrap();
    let cause = Running::start(&Bus::in_process(), options(dir.path())).await.halts().await;
    assert!(cause.contains("damaged"), "{cause}");
}
