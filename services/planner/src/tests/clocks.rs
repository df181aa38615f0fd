//! Clocks that jump, and times that cannot be.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use salve_bus::Bus;
use salve_proto::wire::{Ask, Input, Reach, Request};
use salve_proto::{Guard, Span, Timestamp};
use tempfile::TempDir;

use super::fixture::{Rig, START, node};
use super::service::{Agent, Running, assert_replays, options, until};
use crate::{MemoryLog, Planner, ReplayOptions, Role, replay};

const YEAR: Span = Span::hours(365 * 24);

fn pause_until(until: Timestamp) -> Input {
    Input::Request(
        Request {
            actor: "on-call".into(),
            reason: "a test".into(),
            ask: Ask::Pause { reach: Reach::Fleet, until: Some(until) },
        }
        .into(),
    )
}

fn assert_rig_replays(rig: &Rig<MemoryLog>) {
    assert_eq!(replay(&rig.log, &ReplayOptions::default(), &mut |_, _| ()).unwrap().difference, None);
}

#[test]
fn a_journal_that_was_left_in_the_future_comes_back_with_its_pause_and_its_timeouts() {
    for jump in [Span::hours(1), YEAR] {
        let mut rig = Rig::in_memory();
        rig.core.submit(pause_until(START + Span::minutes(40)));
        rig.step();
        rig.now = START + jump;
        rig.restart();
        rig.checkpoint();

        rig.now = START + Span::minutes(1);
        rig.restart();
        rig.send(Vec::new());
        rig.set_ready("n1", false);
        rig.pass(290);
        assert!(rig.decisions.iter().all(|it| it.target.name != "n1"), "{:?}", rig.decisions);
        rig.pass(1800);
        assert_eq!(rig.decisions.last().unwrap().guard, Some(Guard::Paused));
        rig.pass(300);
        assert_eq!(Vec::from_iter(rig.reboots().iter().map(|it| it.time)), [START + Span::minutes(40)]);
        assert_rig_replays(&rig);
    }
}

#[test]
fn tokens_that_were_taken_in_the_future_come_back_too() {
    let mut rig = Rig::in_memory();
    rig.now = START + YEAR;
    rig.restart();
    rig.send(Vec::new());
    for name in ["n1", "n2", "n3"] {
        rig.incident(name);
    }
    rig.now = START + Span::minutes(1);
    rig.restart();
    rig.send(Vec::new());
    for name in ["n4", "n5", "n6", "n7"] {
        rig.incident(name);
    }
    assert_eq!(rig.reboots().len(), 7);
    assert_rig_replays(&rig);
}

#[test]
fn a_watcher_whose_clock_is_off_is_named_in_the_page() {
    let mut rig = Rig::in_memory();
    for _ in 0..12 {
        rig.now = rig.now + Span::seconds(10);
        let heartbeat = rig.watcher.batch(Vec::new(), rig.now + Span::hours(1));
        rig.deliver(heartbeat);
    }
    let page = rig.decisions.last().unwrap();
    assert!(
        page.finding == "cluster-stale" && page.message.contains("watcher is 1h ahead of the planner's"),
        "{page:?}"
    );
}

#[test]
fn an_absurd_time_counts_from_when_it_was_first_seen() {
    for absurd in [Timestamp::default(), "9999-01-01T00:00:00Z".parse().unwrap()] {
        let mut rig = Rig::in_memory();
        for _ in 0..40 {
            rig.send(vec![node("n1", false, absurd)]);
            rig.pass(10);
        }
        assert_eq!(Vec::from_iter(rig.reboots().iter().map(|it| it.time)), [START + Span::minutes(5)]);
    }
}

async fn on_host(bus: &Bus, dir: &TempDir, ahead_millis: &Arc<AtomicI64>) -> Running {
    let ahead = ahead_millis.clone();
    let wall =
        Arc::new(move || Timestamp::from_millis(Timestamp::now().millis() + ahead.load(Ordering::Relaxed)));
    let planner = Running::of(Planner::start_on_host(bus.clone(), options(dir.path()), wall).await.unwrap());
    planner.becomes(Role::Leader).await;
    planner
}

#[tokio::test]
async fn a_jump_of_the_planner_s_clock_alone_changes_nothing() {
    let (bus, dir, ahead) = (Bus::in_process(), TempDir::new().unwrap(), Arc::default());
    let planner = on_host(&bus, &dir, &ahead).await;
    let mut agent = Agent::start(&bus).await;
    ahead.store(YEAR.millis() as i64, Ordering::Relaxed);
    agent.send(vec![node("n2", false, Timestamp::now())]).await;
    agent.fail("n1").await;
    assert_eq!(agent.command_after(0).await.0.target.name, "n1");
    let history = planner.handle.history();
    assert!(history.head().time < Timestamp::now() + Span::minutes(1));
    assert!(history.decisions(0).all(|decision| decision.unwrap().target.name != "n2"));
    planner.stop().await;
}

#[tokio::test]
async fn a_planner_that_starts_on_a_wrong_clock_works_once_that_is_right_and_its_pause_lasts() {
    for wrong in [YEAR.millis() as i64, -(YEAR.millis() as i64)] {
        let (bus, dir, ahead) = (Bus::in_process(), TempDir::new().unwrap(), Arc::new(AtomicI64::new(wrong)));
        let planner = on_host(&bus, &dir, &ahead).await;
        let end = planner.handle.with_engine(|_, now| now + Span::minutes(30)).await.unwrap();
        planner.handle.submit(pause_until(end)).await.unwrap();

        ahead.store(0, Ordering::Relaxed);
        let (mut agent, history) = (Agent::start(&bus).await, planner.handle.history());
        agent.fail("n1").await;
        let hold = || history.decisions(0).map(Result::unwrap).find(|it| it.target.name == "n1");
        until(async || {
            agent.send(Vec::new()).await;
            hold().is_some()
        })
        .await;
        let hold = hold().unwrap();
        assert_eq!(hold.guard, Some(Guard::Paused));
        assert!(
            (Span::minutes(25)..=Span::minutes(30)).contains(&(hold.next_check.unwrap() - Timestamp::now())),
            "{hold:?}"
        );
        assert_replays(&history);
        planner.stop().await;
    }
}
