//! What one pod's event costs in a bad rollout, as the rollout grows.

use std::time::Instant;

use salve_planner::{Core, MemoryLog};
use salve_proto::wire::pods::{self, Container, ContainerState, Owner, Phase, Pod};
use salve_proto::wire::{Body, Config, Event, Feed, Input, Kind, Meta, Mode, Object};
use salve_proto::{Name, Span, Timestamp};
use uuid::Uuid;

use crate::report::{Goal, figure, judged};

const START: Timestamp = Timestamp::from_seconds(1_800_000_000);
const CLUSTER: Name = Name::new_static("bench");
const EVENTS: u64 = 20_000;

/// The first is well, and of the old revision.
fn pod(index: u64, restarts: u32) -> Event {
    let container = Container {
        name: "main".into(),
        image: "web:2".into(),
        state: ContainerState::BackingOff,
        restarts,
        ..Container::default()
    };
    let pod = Pod {
        owner: Some(Owner { kind: "DaemonSet".into(), name: "web".into() }),
        revision: Some(if index == 0 { "old" } else { "new" }.into()),
        phase: Phase::Running,
        ready: index == 0,
        ready_since: START - Span::hours(1),
        containers: Vec::from_iter((index > 0).then_some(container)),
        ..Pod::default()
    };
    let created = START - Span::hours(if index == 0 { 9 } else { 1 });
    let meta = Meta { created, ..Meta::new(Kind::Pod, "shop", &format!("web-{index:05}")) };
    Object { meta, body: Body::Pods(Box::new(pods::Object::Pod(pod))) }.into()
}

/// Each pod changes once a minute, and each event has a step of its own.
fn microseconds_an_event(pods: u64) -> f64 {
    let (mut core, mut log) = (Core::new(Uuid::nil()), MemoryLog::new(Uuid::nil()));
    let event = |event| Input::Event { cluster: CLUSTER, event };
    let mut opening = vec![
        Input::Configure(Config::new(Mode::Observe, Vec::new()).into()),
        event(Event::ListBegin(Feed::of(Kind::Pod))),
    ];
    opening.extend((0..=pods).map(|index| event(pod(index, 5))));
    opening
        .extend([event(Event::ListEnd(Feed::of(Kind::Pod))), Input::View { cluster: CLUSTER, fresh: true }]);
    core.lead(opening, START);
    let first = core.step(START, &mut log).expect("the journal is in memory");
    assert_eq!(Vec::from_iter(first.decisions().map(|it| it.finding.as_str())), ["bad-rollout"]);

    let began = Instant::now();
    for number in 0..EVENTS {
        core.submit(event(pod(1 + number % pods, 6 + (number / pods) as u32)));
        core.step(START + Span::from_millis(number * 60_000 / pods), &mut log)
            .expect("the journal is in memory");
    }
    began.elapsed().as_secs_f64() * 1e6 / EVENTS as f64
}

pub fn run() {
    let [small, large] = [100, 10_000].map(microseconds_an_event);
    figure("an event among 100 pods", small, "µs");
    figure("an event among 10,000 pods", large, "µs");
    judged("the larger against the smaller", large / small, "times", Goal::AtMost(2.0));
}
