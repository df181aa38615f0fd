use salve_proto::wire::machines::{Annotation, Remedy};
use salve_proto::wire::volumes::{self, Claim, ClaimRef, Volume};

use super::*;
use crate::playbooks::machines::tests::{policy, rungs};

fn storage(index: u32, local: bool) -> [Object; 2] {
    let name = format!("data-db-rs0-{index}");
    let volume = Volume {
        claim: Some(ClaimRef { namespace: NAMESPACE.into(), name: name.as_str().into(), uid: None }),
        hosts: local.then(|| format!("n{index}").into()).into_iter().collect(),
        local,
        ..Volume::default()
    };
    let claim = Claim { volume: Some(name.as_str().into()) };
    [
        object(Kind::PersistentVolume, "", &name, Body::Volumes(Box::new(volumes::Object::Volume(volume)))),
        object(
            Kind::PersistentVolumeClaim,
            NAMESPACE,
            &name,
            Body::Volumes(Box::new(volumes::Object::Claim(claim))),
        ),
    ]
}

/// Each member has a volume that outlives its machine, unless `objects` say otherwise.
fn with_volumes(objects: impl IntoIterator<Item = Object>) -> impl Iterator<Item = Object> {
    (1..=5).flat_map(|index| storage(index, false)).chain(objects)
}

fn cluster(objects: impl IntoIterator<Item = Object>) -> Bench {
    super::cluster(with_volumes(objects))
}

fn rebooting() -> Object {
    let reboot = Remedy::Reboot(Annotation { on_machine: false, key: "reboot".into(), value: "now".into() });
    policy(Kind::OpenShiftHealthCheck, |policy| policy.workers = rungs([reboot]))
}

/// What is decided when the machine under member 2 fails.
fn verdict(objects: impl IntoIterator<Item = Object>) -> String {
    let mut bench = cluster(objects);
    bench.said();
    bench.put([down(2)]);
    bench.said()
}

const HELD: &str = "hold m2 (database)";
const REPLACED: &str = "replace-machine m2";

#[test]
fn both_sums_must_hold_without_a_live_member() {
    let third = |edit: fn(&mut Member)| reading_with(&HEALTHY, |_, members| edit(&mut members[2]));
    assert_eq!(verdict([reading(&HEALTHY)]), REPLACED);
    assert_eq!(verdict([reading(&[Primary, Arbiter, Secondary])]), REPLACED);
    assert_eq!(verdict([reading(&[Primary, Secondary, Arbiter])]), HELD);
    assert_eq!(verdict([reading(&[Primary, Secondary, Down])]), HELD);
    assert_eq!(verdict([reading(&[Primary, Secondary, Recovering])]), HELD);
    assert_eq!(verdict([reading(&[Secondary; 3])]), HELD);
    assert_eq!(verdict([third(|member| member.lag = Lag::Behind)]), HELD);
    assert_eq!(verdict([third(|member| member.votes = false)]), HELD);
}

#[test]
fn a_primary_needs_an_electable_successor() {
    let states = [Secondary, Primary, Secondary];
    assert_eq!(verdict([reading(&states)]), format!("{HELD}; step-down db-rs0-2"));
    assert_eq!(
        verdict([reading_with(&states, |_, members| members
            .iter_mut()
            .for_each(|member| member.electable = false))]),
        HELD
    );
}

#[test]
fn a_member_whose_pod_is_gone_or_silent_does_not_count_whatever_the_status_says() {
    assert_eq!(verdict([reading_with(&HEALTHY, |probes, _| probes[2].answer = Answer::Silent)]), HELD);
    let mut bench = cluster([reading(&HEALTHY)]);
    bench.delete([pod(3, healthy).meta.key()]);
    bench.put([reading_with(&HEALTHY, |_, members| members[2].pod = None), down(2)]);
    assert_eq!(bench.said(), HELD);
}

#[test]
fn the_held_repair_goes_ahead_once_the_first_member_is_back() {
    let mut bench = cluster([reading(&[Primary, Secondary, Down]), down(2)]);
    assert_eq!(bench.said(), HELD);
    bench.put([reading(&HEALTHY)]);
    assert_eq!(bench.said(), REPLACED);
}

#[test]
fn a_dead_member_s_machine_is_held_only_if_its_copy_would_be_missed() {
    let lost = || reading(&[Secondary, Down, Down]);
    assert_eq!(verdict(storage(2, true).into_iter().chain([reading(&[Primary, Down, Secondary])])), REPLACED);
    assert_eq!(verdict([lost()]), REPLACED);
    assert_eq!(verdict(storage(2, true).into_iter().chain([lost(), rebooting()])), "reboot-machine m2");
    assert_eq!(verdict(storage(2, true).into_iter().chain([lost()])), HELD);
    assert_eq!(verdict([pod(2, |pod| pod.claims.clear()), lost()]), HELD);
}

#[test]
fn a_local_volume_is_defended_without_a_pod() {
    let mut bench = cluster(storage(2, true).into_iter().chain([reading(&HEALTHY)]));
    bench.delete([pod(2, healthy).meta.key()]);
    bench.put([reading_with(&[Primary, Down, Arbiter], |_, members| members[1].pod = None), down(2)]);
    assert_eq!(bench.said(), HELD);
}

#[test]
fn a_set_that_cannot_be_read_holds_unless_it_never_held_data() {
    assert_eq!(verdict([]), "hold m2 (stale-view)");
    assert_eq!(verdict([unreadable([Answer::Member; 3])]), "hold m2 (stale-view)");
    assert_eq!(verdict([unreadable([Answer::Unconfigured; 3])]), REPLACED);
}

#[test]
fn a_pod_that_matches_no_member_may_be_any_of_them() {
    let unplaced = |states: &[State]| {
        reading_with(states, |_, members| members.iter_mut().for_each(|member| member.pod = None))
    };
    assert_eq!(verdict([unplaced(&HEALTHY)]), REPLACED);
    assert_eq!(verdict([unplaced(&[Primary, Down, Secondary])]), HELD);
}

#[test]
fn clusters_that_share_a_set_lose_one_member_between_them() {
    let seen_from = |own: &[usize]| {
        reading_with(&[Primary, Secondary, Secondary, Secondary, Secondary], |probes, members| {
            (0..5).filter(|index| !own.contains(index)).for_each(|index| members[index].pod = None);
            *probes = own.iter().map(|index| probes[*index].clone()).collect();
        })
    };
    let mut bench = cluster([seen_from(&[0, 1, 2])]);
    bench.put([down(2)]);
    bench.join("far");
    populate(&mut bench, 4..=5, with_volumes([seen_from(&[3, 4])]));
    bench.put([down(4)]);
    let rulings = bench.rulings();
    assert_eq!((rulings.len(), bench.pending().len()), (2, 1));
    assert!(rulings[1].message.contains("one member at a time"), "{}", rulings[1].message);
}

#[test]
fn a_host_that_has_just_returned_gets_time_to_restore_a_majority() {
    let mut bench =
        cluster([rebooting(), reading(&[Secondary, Down, Down])].into_iter().chain(storage(2, true)));
    bench.delete([pod(2, healthy).meta.key()]);
    bench.put([crate::playbooks::machines::tests::node(2, machines::Status::True, bench.now)]);
    bench.said();
    let (target, until) = (bench.subject("m2"), bench.now + Span::hours(1));
    bench.ask(Ask::Repair { target, action: None, overrides: Vec::new(), until }).unwrap();
    assert_eq!(bench.said(), HELD);
    bench.pass(Span::seconds(59));
    assert_eq!(bench.pending(), []);
    bench.pass(Span::seconds(1));
    assert!(bench.said().contains("reboot-machine m2"));
}

#[test]
fn a_member_on_such_a_host_is_not_restarted_on_request_either() {
    let mut bench = cluster([reading(&[Secondary, Down, Down])]);
    bench.put([crate::playbooks::machines::tests::node(2, machines::Status::True, bench.now)]);
    bench.said();
    let (target, until) = (bench.subject("db-rs0-2"), bench.now + Span::hours(1));
    bench.ask(Ask::Repair { target, action: None, overrides: Vec::new(), until }).unwrap();
    assert_eq!(bench.said(), "hold db-rs0-2 (database)");
}
