//! Double redundancy with default waits. Group `storage-N` runs in pod `db-storage-N` on node and zone `zN`,
//! and the first three are the coordinators.

mod direct;
mod guard;
mod outlook;
mod removal;

use salve_proto::wire::fdb::{
    self, Cluster, Coordinator, Direct, Group, Policy, Process, Redundancy, Status,
};
use salve_proto::wire::pods::{self, Container, ContainerState, Phase};
use salve_proto::wire::volumes::{self, ClaimRef, Reclaim};
use salve_proto::wire::*;
use salve_proto::{Guard, OutcomeKind, Span, Timestamp};

use crate::model::Step;
use crate::testing::{Bench, START};

const LONG_AGO: Timestamp = Timestamp::from_millis(START.millis() - 86_400_000);
const GROUPS: std::ops::RangeInclusive<usize> = 1..=6;

fn object(kind: Kind, name: &str, body: Body) -> Object {
    let namespace = if kind == Kind::PersistentVolume { "" } else { "ns" };
    let labels = Labels::new(name, [(fdb::CLUSTER_LABEL, "db")]);
    Object {
        meta: Meta { uid: name.into(), labels, created: LONG_AGO, ..Meta::new(kind, namespace, name) },
        body,
    }
}

fn fdb_object(kind: Kind, body: fdb::Object) -> Object {
    object(kind, "db", Body::Fdb(Box::new(body)))
}

fn pod_with(n: usize, edit: impl FnOnce(&mut Container)) -> Object {
    let mut container = Container {
        name: "foundationdb".into(),
        image: "fdb:1".into(),
        init: false,
        state: ContainerState::Running,
        running_since: Some(LONG_AGO),
        ..Container::default()
    };
    edit(&mut container);
    let pod = pods::Pod {
        node: Some(format!("z{n}").into()),
        ip: Some(format!("127.0.0.{n}").into()),
        claims: vec![format!("db-storage-{n}-data").into()],
        phase: Phase::Running,
        ready: true,
        containers: vec![container],
        ..pods::Pod::default()
    };
    object(Kind::Pod, &format!("db-storage-{n}"), Body::Pods(Box::new(pods::Object::Pod(pod))))
}

fn claim(n: usize, volume: &str) -> Object {
    let claim = volumes::Claim { volume: Some(volume.into()) };
    object(
        Kind::PersistentVolumeClaim,
        &format!("db-storage-{n}-data"),
        Body::Volumes(Box::new(volumes::Object::Claim(claim))),
    )
}

fn volume(n: usize, name: &str, kept: bool) -> Object {
    let volume = volumes::Volume {
        claim: Some(ClaimRef {
            namespace: "ns".into(),
            name: format!("db-storage-{n}-data").into(),
            uid: None,
        }),
        reclaim: if kept { Reclaim::Retain } else { Reclaim::Delete },
        original_reclaim: kept.then_some(Reclaim::Delete),
        hosts: vec![format!("z{n}").into()],
        ..volumes::Volume::default()
    };
    object(Kind::PersistentVolume, name, Body::Volumes(Box::new(volumes::Object::Volume(volume))))
}

fn process(n: usize) -> Process {
    Process {
        address: format!("127.0.0.{n}:4501").into(),
        group: Some(format!("storage-{n}").into()),
        class: "storage".into(),
        zone: Some(format!("z{n}").into()),
        excludes_by_locality: true,
        started: Some(LONG_AGO),
        has_roles: true,
        arguments: Some(fdb::Arguments::new()),
        ..Process::default()
    }
}

struct Rig {
    bench: Bench,
    /// `None` with the direct driver.
    cluster: Option<Cluster>,
    status: Status,
}

impl Rig {
    fn new() -> Self {
        Self::with(Policy::default())
    }

    fn direct() -> Self {
        let selector = Selector::equals([(fdb::CLUSTER_LABEL, "db")]);
        Self::with(Policy { direct: Some(Direct { selector, ..Direct::default() }), ..Policy::default() })
    }

    fn with(policy: Policy) -> Self {
        let group = |n| Group {
            id: format!("storage-{n}").into(),
            class: "storage".into(),
            pod: format!("db-storage-{n}").into(),
            claim: Some(format!("db-storage-{n}-data").into()),
            ..Group::default()
        };
        let cluster = policy.direct.is_none().then(|| Cluster {
            regions: 1,
            parameters: [("general".into(), fdb::Arguments::new())].into(),
            minimum_uptime: fdb::DEFAULT_MINIMUM_UPTIME,
            failure_time: fdb::DEFAULT_FAILURE_TIME,
            bootstrapped: true,
            groups: GROUPS.map(group).collect(),
            ..Cluster::default()
        });
        let status = Status {
            available: true,
            quorum_reachable: true,
            coordinators: (1..=3)
                .map(|n| Coordinator { address: process(n).address, reachable: true })
                .collect(),
            identity: Some("db:1".into()),
            redundancy: Some(Redundancy::Double),
            regions: 1,
            replicas_remaining: vec![2],
            logs: vec![(2, 1)],
            generations: Some(1),
            claimed_tolerance: Some((1, 1)),
            unhealthy_servers: Some(0),
            ignores_storage_failures: Some(false),
            processes: GROUPS.map(process).collect(),
            ..Status::default()
        };
        let mut bench = Bench::new(Mode::Enforce);
        bench.configure(Mode::Enforce, vec![fdb_object(Kind::DatabasePolicy, fdb::Object::Policy(policy))]);
        bench.list(Feed::of(Kind::Pod), GROUPS.map(|n| pod_with(n, |_| {})));
        bench.list(Feed::of(Kind::PersistentVolumeClaim), GROUPS.map(|n| claim(n, &format!("v{n}"))));
        bench.list(Feed::of(Kind::PersistentVolume), GROUPS.map(|n| volume(n, &format!("v{n}"), true)));
        let mut rig = Self { bench, cluster, status };
        assert_eq!(rig.publish(), "");
        rig
    }

    fn publish(&mut self) -> String {
        let cluster =
            self.cluster.clone().map(|it| fdb_object(Kind::FoundationDBCluster, fdb::Object::Cluster(it)));
        self.put(
            cluster
                .into_iter()
                .chain([fdb_object(Kind::FdbStatus, fdb::Object::Status(self.status.clone()))]),
        )
    }

    fn put(&mut self, objects: impl IntoIterator<Item = Object>) -> String {
        self.bench.put(objects);
        self.bench.said()
    }

    fn delete(&mut self, kind: Kind, name: &str) -> String {
        self.bench.delete([Key::new(kind, "ns", name)]);
        self.bench.said()
    }

    fn pass(&mut self, seconds: u64) -> String {
        self.bench.pass(Span::seconds(seconds));
        self.bench.said()
    }

    fn answer(&mut self, outcome: OutcomeKind) -> String {
        self.bench.answer(outcome);
        self.bench.said()
    }

    fn cluster(&mut self) -> &mut Cluster {
        self.cluster.as_mut().unwrap()
    }

    fn mark(&mut self, n: usize) {
        let group = &mut self.cluster().groups[n - 1];
        (group.marked, group.blocked, group.blocked_by_salve) = (true, true, true);
        self.status.exclusions.push(format!("locality_instance_id:storage-{n}").into());
        self.edit_process(n, |process| process.excluded = true);
    }

    fn edit_process(&mut self, n: usize, edit: impl FnOnce(&mut Process)) {
        self.status.processes.iter_mut().find(|it| it.address == process(n).address).map(edit);
    }

    fn kill(&mut self, n: usize) {
        self.status.processes.retain(|it| it.address != process(n).address);
    }

    fn pending(&self) -> Vec<fdb::Step> {
        let step = |command: Command| {
            if let Effect::Fdb(effect) = command.effect { Some(effect.step) } else { None }
        };
        self.bench.pending().into_iter().filter_map(step).collect()
    }

    /// What the `database` guard says to a repair of a node.
    fn veto(&self, node: &str, destroys: bool) -> Option<Guard> {
        let change = if destroys { machines::Change::Delete } else { machines::Change::Drain };
        let effect = Effect::Machines(machines::Effect {
            machine: None,
            node: None,
            policy: None,
            still: machines::Still::Anything,
            change,
            until: None,
        });
        let places = vec![Place::new(&self.bench.cluster, Kind::Node, "", node)];
        let step = Step { places, ..Step::new(effect, "") };
        let subject = Subject::new(Playbook::Machines, &self.bench.cluster, "Node", "", node);
        let view = self.bench.engine.view(&subject, self.bench.now);
        self.bench.engine.playbooks.get(Playbook::Fdb).veto(&step, &view).map(|hold| hold.guard)
    }

    fn want_knob(&mut self) {
        self.cluster().parameters.insert("general".into(), [("knob_a".into(), Some("1".into()))].into());
    }
}
