//! Planners that share a journal on a real NATS server.

use std::collections::BTreeSet;
use std::path::Path;

use salve_bus::{Bus, NatsOptions};
use salve_lab::Nats;
use salve_proto::OutcomeKind;
use salve_proto::wire::{Event, Feed, Input, Kind, Reach, Record};
use serde_json::Value;
use tempfile::TempDir;

use super::service::{Agent, RETAINED_BYTES, Running, assert_replays, options, pause, soon, until};
use crate::batch::Draft;
use crate::{Error, History, Options, Retention, Role};

async fn connect(nats: &Nats) -> Bus {
    soon(Bus::connect(NatsOptions { url: nats.url(), ..Default::default() })).await.unwrap()
}

async fn planner(nats: &Nats, options: Options, role: Role) -> Running {
    let planner = Running::start(&connect(nats).await, options).await;
    planner.becomes(role).await;
    planner
}

fn folders<const N: usize>() -> [TempDir; N] {
    std::array::from_fn(|_| TempDir::new().unwrap())
}

/// The subject and payload of each message in one of the fleet's streams.
async fn stream(nats: &Nats, kind: &str) -> Vec<(String, Vec<u8>)> {
    let jetstream = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
    let stream = jetstream.get_stream(format!("salve-default-{kind}")).await.unwrap();
    let (state, mut messages) = (&stream.cached_info().state, Vec::new());
    for sequence in state.first_sequence.max(1)..=state.last_sequence {
        let message = stream.get_raw_message(sequence).await.unwrap();
        messages.push((message.subject.to_string(), message.payload.to_vec()));
    }
    messages
}

async fn lead_alone(dir: &Path) {
    let planner = Running::start(&Bus::in_process(), options(dir)).await;
    planner.becomes(Role::Leader).await;
    planner.stop().await;
}

#[tokio::test]
async fn the_standby_takes_over_the_command_and_the_feed() {
    let (nats, [a, b]) = (Nats::single(), folders());
    let first = planner(&nats, options(a.path()), Role::Leader).await;
    let second = planner(&nats, options(b.path()), Role::Follower).await;
    assert!(matches!(second.handle.submit(pause(Reach::Fleet)).await, Err(Error::NotLeader)));
    let mut agent = Agent::start(&connect(&nats).await).await;
    agent.fail("n1").await;
    let (command, epoch) = agent.command_after(0).await;
    first.stop().await;

    assert_eq!(agent.command_after(epoch).await.0, command);
    agent.link.publish_result(&command.result(OutcomeKind::Done, "rebooted")).await.unwrap();
    until(async || {
        stream(&nats, "feed").await.iter().any(|(subject, _)| subject == "salve.default.outcomes.eu")
    })
    .await;
    let history = second.handle.history();
    let published: Vec<_> = stream(&nats, "feed").await;
    let events = published.iter().map(|(_, json)| serde_json::from_slice::<Value>(json).unwrap());
    let (heads, events): (Vec<_>, Vec<_>) = events.partition(|event| event["type"] == "dev.salve.head");
    let recorded =
        history.events(0).map(|event| serde_json::from_str(&event.unwrap().to_json("default")).unwrap());
    assert_eq!(events, recorded.take(events.len()).collect::<Vec<Value>>());
    assert_eq!(events.iter().map(|event| event["id"].as_str()).collect::<BTreeSet<_>>().len(), events.len());
    let mut export = Vec::new();
    history.export(&mut export).unwrap();
    assert!(crate::verify(&export[..], heads[0]["data"]["hash"].as_str().or(Some(""))).is_ok());
    assert!(second.metrics().contains("salve_relists_total 0"));
    assert_replays(&history);
    second.stop().await;
}

#[tokio::test]
async fn a_leader_that_is_fenced_while_it_holds_the_lease_reads_on_and_leads_anew() {
    let (nats, [dir]) = (Nats::single(), folders());
    let leader = planner(&nats, options(dir.path()), Role::Leader).await;
    let (history, epoch) = (leader.handle.history(), leader.handle.health().epoch);
    // What an earlier leader's last append would do, were it to land late.
    let mut draft = Draft::new();
    draft.push(0, &Record::Input(Input::Tick)).unwrap();
    let (entry, _) = draft.entry(&history.reader.head(), history.head().time).unwrap();
    let stored = salve_bus::Stored { journal: history.head().journal, bytes: entry.bytes().to_vec().into() };
    connect(&nats)
        .await
        .hub()
        .await
        .unwrap()
        .shared()
        .unwrap()
        .append(entry.end().number, &stored)
        .await
        .unwrap();

    assert!(matches!(leader.handle.submit(pause(Reach::Fleet)).await, Err(Error::Unconfirmed)));
    until(async || leader.handle.health().epoch > epoch).await;
    assert_eq!(history.reader.entry(entry.first_seq()).unwrap(), entry);
    assert_eq!(leader.handle.with_engine(|engine, now| engine.overview(now).pauses.len()).await.unwrap(), 0);
    leader.stop().await;
}

#[tokio::test]
async fn an_empty_disk_rebuilds_from_a_trimmed_stream_which_a_lost_server_gets_back_from_it() {
    let (nats, [a, b, c]) = (Nats::single(), folders());
    let retention = Retention { max_bytes: Some(RETAINED_BYTES), ..Default::default() };
    let first = planner(&nats, Options { retention, ..options(a.path()) }, Role::Leader).await;
    let mut agent = Agent::start(&connect(&nats).await).await;
    agent.fail("n1").await;
    let (command, epoch) = agent.command_after(0).await;
    agent.churn(&first.handle.history()).await;
    first.stop().await;

    let rebuilt = planner(&nats, options(b.path()), Role::Leader).await;
    assert!(rebuilt.handle.history().reader.base().seq > 0);
    assert_eq!(agent.command_after(epoch).await.0, command);
    rebuilt.stop().await;

    let nats = Nats::single();
    let cause = Running::start(&connect(&nats).await, options(b.path())).await.halts().await;
    assert!(cause.contains("the stream has 0 entries"), "{cause}");
    let seeder = planner(&nats, Options { seed_stream: true, ..options(b.path()) }, Role::Leader).await;
    let standby = planner(&nats, options(c.path()), Role::Follower).await;
    until(async || standby.handle.history().head() == seeder.handle.history().head()).await;
    assert_replays(&standby.handle.history());
    standby.stop().await;
    seeder.stop().await;
}

#[tokio::test]
async fn a_fork_halts_the_planner_and_changes_neither_side() {
    let (nats, [a, b, other]) = (Nats::single(), folders());
    planner(&nats, options(a.path()), Role::Leader).await.stop().await;
    planner(&nats, options(b.path()), Role::Leader).await.stop().await;
    lead_alone(a.path()).await;
    lead_alone(other.path()).await;
    let before = stream(&nats, "journal").await;
    for (dir, expected) in [(&a, "differ at or before record"), (&other, "holds journal")] {
        let head = History::open(dir.path()).unwrap().head();
        let options = Options { seed_stream: true, ..options(dir.path()) };
        let cause = Running::start(&connect(&nats).await, options).await.halts().await;
        assert!(cause.contains("forked") && cause.contains(expected), "{cause}");
        assert_eq!(History::open(dir.path()).unwrap().head(), head);
    }
    assert!(stream(&nats, "journal").await == before);
}

#[tokio::test]
async fn a_leader_whose_stream_is_deleted_halts() {
    let (nats, [dir]) = (Nats::single(), folders());
    let leader = planner(&nats, options(dir.path()), Role::Leader).await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
    jetstream.delete_stream("salve-default-journal").await.unwrap();
    assert!(soon(leader.handle.submit(pause(Reach::Fleet))).await.is_err());
    assert!(leader.halts().await.contains("the stream has 0 entries"));
}

#[tokio::test]
async fn a_malformed_message_is_kept_and_counted_and_blocks_nothing() {
    let (nats, [dir]) = (Nats::single(), folders());
    let leader = planner(&nats, options(dir.path()), Role::Leader).await;
    let mut agent = Agent::start(&connect(&nats).await).await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
    jetstream.publish("salve.default.events.eu", "nonsense".into()).await.unwrap().await.unwrap();
    agent.fail("n1").await;
    assert_eq!(agent.command_after(0).await.0.target.name, "n1");
    assert!(leader.metrics().contains(r#"salve_messages_set_aside_total{cluster="eu",reason="malformed"}"#));
    until(async || stream(&nats, "aside").await.iter().any(|(_, payload)| payload == b"nonsense")).await;
    leader.stop().await;
}

#[tokio::test]
async fn a_full_store_is_named_and_a_retention_gets_past_it() {
    let (nats, [dir]) = (Nats::single(), folders());
    let limited = async || {
        Bus::connect(NatsOptions { url: nats.url(), bytes_max: Some(4 << 20), ..Default::default() })
            .await
            .unwrap()
    };
    // It takes snapshots often, and can drop nothing.
    let unkept = Retention { max_age: Some(std::time::Duration::from_secs(4)), ..Default::default() };
    let first = Running::start(&limited().await, Options { retention: unkept, ..options(dir.path()) }).await;
    let mut agent = Agent::start(&connect(&nats).await).await;
    until(async || first.handle.history().reader.snapshots().iter().any(|it| it.seq > 10)).await;
    let filler = async {
        loop {
            // Random, since the journal compresses.
            let cause = || String::from_iter((0..110).map(|_| uuid::Uuid::new_v4().to_string()));
            agent
                .send(Vec::from_iter(
                    (0..20).map(|_| Event::Lost { feed: Feed::of(Kind::Service), cause: cause() }),
                ))
                .await;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let is_named = until(
        async || matches!(first.handle.expect_leading(), Err(Error::NoLeader(cause)) if cause.starts_with("NATS has no room") && cause.contains("maximum bytes")),
    );
    tokio::select! { () = filler => {} () = is_named => {} }
    first.stop().await;

    let retention = Retention { max_bytes: Some(RETAINED_BYTES), ..Default::default() };
    let second = Running::start(&limited().await, Options { retention, ..options(dir.path()) }).await;
    until(async || second.handle.submit(pause(Reach::Fleet)).await.is_ok()).await;
    assert!(second.handle.history().reader.base().seq > 0);
    second.stop().await;
}
