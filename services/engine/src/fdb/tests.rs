//! Double redundancy with default waits. Group `storage-N` runs in pod `db-storage-N` on node and zone `zN`,
//! and the first three are the coordinators.

use salve_proto::wire::fdb::{
    self, Cluster, Coordinator, Direct, Group, Policy, Process, Redundancy, Status,
};
use salve_proto::wire::pods::{self, Container, ContainerState, Phase};
use salve_proto::wire::volumes::{self, ClaimRef, Reclaim};
use salve_proto::wire::*;
use salve_proto::{Guard, OutcomeKind, Span, Timestamp};

use crate::playbook::{Class, Database, Step};
use crate::testing::{Bench, START};
use crate::view::View;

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
        restarts: 0,
        last_run: None,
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
        let effect = Effect::Pods(pods::Effect::Evict { unless_recovered: false });
        let places = vec![Place::new(&self.bench.cluster, Kind::Node, "", node)];
        let step = Step { places, destroys, ..Step::new("replace-machine", Class::Disruptive, effect, "") };
        let subject = Subject::new(Playbook::Machines, &self.bench.cluster, "Node", "", node);
        let view = View::new(&self.bench.engine, &subject, self.bench.now);
        view.playbooks.fdb.veto(&step, &view).map(|hold| hold.guard)
    }

    fn want_knob(&mut self) {
        self.cluster().parameters.insert("general".into(), [("knob_a".into(), Some("1".into()))].into());
    }
}

#[test]
fn a_volume_is_protected_even_while_the_cluster_is_skipped_and_nothing_else_is_done() {
    let mut rig = Rig::new();
    rig.cluster().skip = true;
    rig.kill(6);
    assert_eq!(rig.publish(), "");
    assert_eq!(rig.pass(7200), "hold storage-6 (paused)");
    assert_eq!(rig.put([volume(5, "v5", false)]), "protect-volume storage-5");
}

#[test]
fn dead_groups_in_two_zones_are_both_replaced_once_they_have_failed_for_long_enough() {
    let mut rig = Rig::new();
    rig.kill(5);
    rig.kill(6);
    rig.status.replicas_remaining = vec![1];
    rig.publish();
    assert_eq!(rig.pass(7199), "");
    assert_eq!(rig.pass(1), "replace-group storage-5; replace-group storage-6");
}

#[test]
fn a_replacement_gets_time_to_join_however_short_the_failure_time() {
    let mut rig = Rig::with(Policy { failure_time: Some(Span::seconds(10)), ..Policy::default() });
    rig.cluster().groups.push(Group { id: "storage-7".into(), ..Group::default() });
    rig.publish();
    assert_eq!(rig.pass(299), "");
    assert_eq!(rig.pass(1), "replace-group storage-7");
}

#[test]
fn a_removed_group_that_is_put_back_by_hand_counts_again() {
    let mut rig = two_drained();
    rig.answer(OutcomeKind::Done);
    rig.delete(Kind::Pod, "db-storage-5");
    rig.delete(Kind::PersistentVolumeClaim, "db-storage-5-data");
    rig.answer(OutcomeKind::Refused);
    assert_eq!(rig.veto("z4", false), None);
    rig.cluster().groups[4].marked = false;
    rig.publish();
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
    assert!(!rig.pass(60).contains("release-volume"));
}

#[test]
fn an_outage_does_not_close_the_incident_of_a_group_that_is_still_down() {
    let mut rig = Rig::new();
    rig.cluster().skip = true;
    rig.kill(6);
    rig.publish();
    rig.delete(Kind::Pod, "db-storage-6");
    assert_eq!(rig.pass(7200), "hold storage-6 (paused)");
    rig.status.available = false;
    assert_eq!(rig.publish() + &rig.pass(120), "escalate db (database-unavailable)");
}

#[test]
fn an_outage_restarts_the_failure_clock() {
    let mut rig = Rig::new();
    rig.kill(6);
    rig.publish();
    rig.pass(7100);
    rig.status.available = false;
    rig.publish();
    assert_eq!(rig.pass(600), "escalate db (database-unavailable)");
    rig.status.available = true;
    rig.publish();
    assert_eq!(rig.pass(7000), "resolve db");
}

#[test]
fn an_absent_group_is_proved_only_after_status_has_had_time_and_only_at_full_tolerance() {
    let mut rig = Rig::new();
    rig.mark(6);
    rig.kill(6);
    rig.cluster().groups[5].called_drained = true;
    assert!(!rig.publish().contains("verify"));
    assert_eq!(rig.pass(60), "");
    rig.status.replicas_remaining = vec![1];
    rig.publish();
    assert_eq!(rig.pass(120), "");
    rig.status.replicas_remaining = vec![2];
    assert_eq!(rig.publish(), "verify-drain storage-6");
    assert!(!rig.answer(OutcomeKind::Failed).contains("remove-group"));
    assert_eq!(rig.pass(1), "verify-drain storage-6");
    assert_eq!(rig.answer(OutcomeKind::Done), "remove-group storage-6");
}

/// Groups 5 and 6 are proved, and the removal of the first has been sent.
fn two_drained() -> Rig {
    let mut rig = Rig::new();
    for n in [5, 6] {
        rig.mark(n);
        rig.edit_process(n, |process| process.has_roles = false);
    }
    rig.publish();
    assert_eq!(rig.answer(OutcomeKind::Done), "remove-group storage-5; hold storage-6 (in-flight)");
    rig
}

#[test]
fn the_next_zone_goes_a_minute_after_the_last_is_gone_even_across_a_restart() {
    let mut rig = two_drained();
    rig.answer(OutcomeKind::Done);
    assert_eq!(rig.pass(300), "");
    rig.delete(Kind::Pod, "db-storage-5");
    assert_eq!(rig.delete(Kind::PersistentVolumeClaim, "db-storage-5-data"), "release-volume storage-5");
    rig.bench.restart();
    assert!(!rig.pass(59).contains("remove-group"));
    assert_eq!(rig.pass(1), "remove-group storage-6");
}

#[test]
fn a_proof_is_withdrawn_when_the_group_is_put_to_work_again() {
    let mut rig = two_drained();
    rig.status.exclusions.pop();
    rig.edit_process(6, |it| *it = process(6));
    assert_eq!(rig.publish(), "hold storage-6 (database)");
    assert_eq!(rig.delete(Kind::Pod, "db-storage-6"), "restore-pod storage-6");
}

#[test]
fn a_claim_that_was_made_again_empty_is_restored_onto_the_first_volume() {
    let mut rig = Rig::new();
    rig.mark(6);
    rig.status.replicas_remaining = vec![1];
    rig.publish();
    assert_eq!(rig.put([volume(6, "empty", true), claim(6, "empty")]), "restore-pod storage-6");
    let [fdb::Step::Restore(restore)] = &rig.pending()[..] else { panic!("one restore") };
    assert_eq!(restore.storage.as_ref().unwrap().1, "v6");
}

#[test]
fn a_group_that_cannot_be_restored_escalates_and_is_not_removed() {
    let mut rig = Rig::new();
    rig.mark(6);
    rig.kill(6);
    rig.status.replicas_remaining = vec![1];
    rig.publish();
    let mut said = rig.delete(Kind::Pod, "db-storage-6");
    for _ in 0..20 {
        said += &(rig.answer(OutcomeKind::Done) + &rig.pass(60));
    }
    assert_eq!(said, "restore-pod storage-6".repeat(6) + "escalate storage-6 (drain-interrupted)");
}

#[test]
fn a_second_zone_is_held_while_status_still_lists_the_process_of_an_earlier_pod() {
    let mut rig = Rig::new();
    assert_eq!(rig.veto("z4", false), None);
    rig.delete(Kind::Pod, "db-storage-5");
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
    rig.put([pod_with(5, |container| container.running_since = Some(START))]);
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
    rig.edit_process(5, |process| process.started = Some(START));
    rig.publish();
    assert_eq!(rig.veto("z4", false), None);
}

#[test]
fn a_dead_node_may_be_rebooted_but_its_disk_goes_only_when_the_data_is_whole_elsewhere() {
    let mut rig = Rig::new();
    rig.delete(Kind::Pod, "db-storage-5");
    rig.kill(5);
    rig.publish();
    assert_eq!(
        (rig.veto("z5", false), rig.veto("z5", true)),
        (None, Some(Guard::Database)),
        "status may be behind"
    );
    rig.pass(90);
    assert_eq!(rig.veto("z5", true), None);
    rig.status.replicas_remaining = vec![1];
    rig.publish();
    assert_eq!((rig.veto("z5", false), rig.veto("z5", true)), (None, Some(Guard::Database)));
}

#[test]
fn an_unreadable_status_is_a_stale_view_and_never_health() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.put([fdb_object(Kind::FdbStatus, fdb::Object::Unreadable("forbidden".into()))]),
        "hold db (stale-view)"
    );
    assert_eq!((rig.veto("z4", false), rig.veto("elsewhere", true)), (Some(Guard::StaleView), None));
}

#[test]
fn a_bounce_waits_for_the_minimum_uptime_and_an_unknown_one_is_never_sent_again() {
    let mut rig = Rig::new();
    rig.want_knob();
    rig.edit_process(6, |process| process.started = Some(START));
    assert_eq!(rig.publish(), "hold db (database)");
    assert_eq!(rig.pass(599), "");
    assert_eq!(rig.pass(1), "bounce db");
    assert!(matches!(&rig.pending()[..], [fdb::Step::Bounce { processes, .. }] if processes.len() == 1));
    rig.answer(OutcomeKind::Unknown);
    assert_eq!(rig.pass(7200), "escalate db (command-line-drift)");
    assert_eq!(rig.veto("z4", false), Some(Guard::Database), "it keeps its fault domain");
}

#[test]
fn the_one_bounce_is_not_spent_before_pods_have_the_parameters_or_on_a_refusal() {
    let mut rig = Rig::new();
    rig.want_knob();
    assert_eq!(rig.publish(), "hold db (database)");
    rig.cluster().groups[0].outdated_config = true;
    assert_eq!(rig.publish() + &rig.pass(600), "");
    rig.cluster().groups[0].outdated_config = false;
    assert_eq!(rig.publish(), "bounce db");
    rig.answer(OutcomeKind::Refused);
    assert_eq!(rig.pass(5), "bounce db");
}

#[test]
fn a_rollout_stops_when_a_new_pod_stays_down_and_goes_on_when_it_is_back() {
    let mut rig = Rig::new();
    rig.cluster().groups[1..].iter_mut().for_each(|group| group.outdated_pod = true);
    rig.publish();
    assert_eq!(rig.put([pod_with(1, |container| container.state = ContainerState::Starting)]), "");
    assert_eq!(rig.pass(45), "stop-rollout db");
    rig.answer(OutcomeKind::Done);
    rig.cluster().updates_off = true;
    rig.cluster().rollout_stop = Some(fdb::RolloutStop { newest_pod: LONG_AGO, resume_patch: "{}".into() });
    assert_eq!(rig.publish(), "escalate db (bad-rollout)");
    assert_eq!(rig.put([pod_with(1, |_| {})]), "resume-rollout db");
}

#[test]
fn a_rollout_that_a_person_has_resumed_is_stopped_again_only_by_a_later_pod() {
    let mut rig = Rig::new();
    rig.cluster().rollout_stop = Some(fdb::RolloutStop { newest_pod: LONG_AGO, resume_patch: "{}".into() });
    let without_image = |n, created| {
        let mut pod =
            pod_with(n, |it| (it.image, it.state) = ("fdb:2".into(), ContainerState::ImageUnavailable));
        pod.meta.created = created;
        pod
    };
    let cluster = fdb_object(Kind::FoundationDBCluster, fdb::Object::Cluster(rig.cluster().clone()));
    assert_eq!(
        rig.put([cluster, without_image(1, LONG_AGO + Span::seconds(2))]),
        "escalate db (bad-rollout)"
    );
    assert_eq!(rig.put([without_image(2, START)]), "stop-rollout db");
}

#[test]
fn a_stuck_database_is_not_restarted_without_a_quorum_or_twice_in_one_outage() {
    let mut rig = Rig::with(Policy { restart_after: Some(Span::minutes(5)), ..Policy::default() });
    rig.cluster().groups[5].class = "stateless".into();
    (rig.status.available, rig.status.quorum_reachable) = (false, false);
    rig.publish();
    assert_eq!(rig.pass(600), "escalate db (database-unavailable)");
    rig.status.quorum_reachable = true;
    assert_eq!(rig.publish(), "bounce db");
    rig.answer(OutcomeKind::Done);
    for available in [true, false] {
        rig.status.available = available;
        rig.publish();
    }
    assert_eq!(rig.pass(300), "hold db (approval)");
}

#[test]
fn sites_stay_one_database_when_only_one_has_seen_new_coordinators_and_namesakes_do_not_join() {
    let veto_with_far_identity = |identity: &str| {
        let mut rig = Rig::new();
        rig.bench.join("far");
        let mut far = rig.cluster().clone();
        far.identities = vec![identity.into()];
        far.groups = vec![Group { id: "far-1".into(), pod: "missing".into(), ..Group::default() }];
        rig.put([fdb_object(Kind::FoundationDBCluster, fdb::Object::Cluster(far))]);
        rig.bench.cluster = "lab".into();
        rig.status.identity = Some("db:2".into());
        rig.publish();
        rig.veto("z4", false)
    };
    assert_eq!(veto_with_far_identity("db:1"), Some(Guard::Database));
    assert_eq!(veto_with_far_identity("db:other"), None);
}

#[test]
fn the_direct_driver_excludes_nothing_that_would_leave_too_few_zones() {
    let mut rig = Rig::direct();
    rig.kill(6);
    (2..=5).for_each(|n| rig.edit_process(n, |process| process.excluded = true));
    rig.publish();
    assert_eq!(rig.pass(7200), "hold db-storage-6 (database)");
    rig.edit_process(2, |process| process.excluded = false);
    assert_eq!(rig.publish(), "exclude db-storage-6");
    let [fdb::Step::Exclude(exclusion)] = &rig.pending()[..] else { panic!("one exclusion") };
    assert_eq!(exclusion.entries, ["locality_instance_id:storage-6"], "by the name that status knew it by");
}

#[test]
fn a_dead_coordinator_moves_while_another_zone_is_down_and_not_onto_it() {
    let mut rig = Rig::direct();
    rig.kill(1);
    rig.status.coordinators[0].reachable = false;
    rig.publish();
    rig.delete(Kind::Pod, "db-storage-4");
    assert_eq!(rig.pass(90), "hold db (approval)");
    let target = rig.bench.subject("db");
    rig.bench.ask(Ask::Approve { target, until: rig.bench.now + Span::minutes(1) }).unwrap();
    let addresses = [2, 3, 5].map(|n| process(n).address).into();
    assert_eq!(rig.pending(), [fdb::Step::ChangeCoordinators { addresses }]);
}
