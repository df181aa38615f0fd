//! Member `i` of the database `db` runs in the pod `db-rs0-i`, on Node `ni` of Machine `mi`.

mod diagnosis;
mod guard;
mod outlook;
mod repair;

use salve_proto::wire::mongodb::State::*;
use salve_proto::wire::mongodb::{
    self, Access, Answer, Covers, Database, DatabaseId, DeclaredSet, Lag, Member, Origin, Probe, Reading,
    State, Status,
};
use salve_proto::wire::pods::Pod;
use salve_proto::wire::*;
use salve_proto::{OutcomeKind, Span};

use crate::playbooks::machines::tests::{down, health_check, labelled, machine, object, percent, up};
use crate::playbooks::pods::tests::{
    NAMESPACE, crashing, healthy, list_pods, pod_of, stopped_after, without_image,
};
use crate::testing::Bench;

const HEALTHY: [State; 3] = [Primary, Secondary, Secondary];

fn id() -> DatabaseId {
    DatabaseId { origin: Origin::Percona, namespace: NAMESPACE.into(), name: "db".into() }
}

fn database(edit: impl FnOnce(&mut Database)) -> Object {
    let mut database = Database {
        id: id(),
        selector: Selector::equals([("instance", "db")]),
        set_label: Some("set".into()),
        sets: vec![DeclaredSet { name: "rs0".into(), pods: 3, config_server: false, initialized: false }],
        access: Access::default(),
        unmanaged: false,
        paused: None,
        stopped: false,
    };
    edit(&mut database);
    object(
        Kind::PerconaServerMongoDB,
        NAMESPACE,
        "db",
        Body::Mongodb(Box::new(mongodb::Object::Database(database))),
    )
}

fn database_policy() -> Object {
    let policy = mongodb::Policy { mode: None, covers: Covers::Percona("db".into()) };
    object(Kind::DatabasePolicy, NAMESPACE, "db", Body::Mongodb(Box::new(mongodb::Object::Policy(policy))))
}

fn pod_in(set: &str, index: u32, edit: impl FnOnce(&mut Pod)) -> Object {
    let pod = pod_of(&format!("db-{set}"), index, |pod| {
        pod.claims = vec![format!("data-db-{set}-{index}").into()];
        edit(pod);
    });
    labelled(pod, &[("instance", "db"), ("set", set)])
}

fn pod(index: u32, edit: impl FnOnce(&mut Pod)) -> Object {
    pod_in("rs0", index, edit)
}

fn reading_of(set: &str, states: &[State]) -> Reading {
    let pod = |index: usize| format!("db-{set}-{}", index + 1);
    let member = |(index, state): (usize, &State)| Member {
        host: format!("{}.db:27017", pod(index)).into(),
        pod: Some(pod(index).into()),
        state: *state,
        lag: Lag::Current,
        votes: true,
        electable: *state != Arbiter,
        auth_failed: false,
    };
    let probe = |(index, state): (usize, &State)| Probe {
        pod: pod(index).into(),
        uid: format!("uid-{}", pod(index)).as_str().into(),
        answer: if *state == Down { Answer::Silent } else { Answer::Member },
    };
    let majority = states.len() as u32 / 2 + 1;
    let members = states.iter().enumerate().map(member).collect();
    Reading {
        database: id(),
        set: set.into(),
        probes: states.iter().enumerate().map(probe).collect(),
        status: Ok(Status {
            id: Some(set.into()),
            votes_needed: majority,
            writers_needed: majority,
            uncounted_votes: 0,
            members,
        }),
    }
}

fn reading_with(states: &[State], edit: impl FnOnce(&mut Vec<Probe>, &mut Vec<Member>)) -> Object {
    let mut reading = reading_of("rs0", states);
    edit(&mut reading.probes, &mut reading.status.as_mut().unwrap().members);
    reading.into()
}

fn reading(states: &[State]) -> Object {
    reading_of("rs0", states).into()
}

fn unreadable(answers: [Answer; 3]) -> Object {
    let mut reading = Reading { status: Err("it timed out".into()), ..reading_of("rs0", &HEALTHY) };
    reading.probes.iter_mut().zip(answers).for_each(|(probe, answer)| probe.answer = answer);
    reading.into()
}

/// `objects` stand in for the healthy ones of the same name.
fn populate(
    bench: &mut Bench,
    pods: impl IntoIterator<Item = u32>,
    objects: impl IntoIterator<Item = Object>,
) {
    list_pods(bench);
    bench.list(Feed::of(Kind::MongodbStatus), []);
    let hosts = (1..=6).flat_map(|index| [up(index), machine(index)]);
    let policies = [
        health_check(percent(100)),
        crate::playbooks::pods::tests::policy(percent(100)),
        database_policy(),
        database(|_| {}),
    ];
    bench.put(hosts.chain(policies).chain(pods.into_iter().map(|index| pod(index, healthy))).chain(objects));
}

fn cluster(objects: impl IntoIterator<Item = Object>) -> Bench {
    let mut bench = Bench::new(Mode::Enforce);
    populate(&mut bench, 1..=3, objects);
    bench
}
