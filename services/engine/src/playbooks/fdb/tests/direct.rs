//! The direct driver.

use super::*;

#[test]
fn the_direct_driver_excludes_nothing_that_would_leave_too_few_zones() {
    let mut rig = Rig::direct();
    rig.kill(6);
    rig.publish();
    rig.pass(7000);
    (2..=5).for_each(|n| rig.edit_process(n, |process| process.excluded = true));
    rig.publish();
    assert_eq!(rig.pass(200), "hold db-storage-6 (database)");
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
    let database = rig.bench.subject("db");
    approve(&mut rig, database);
    let addresses = [2, 3, 5].map(|n| process(n).address).into();
    assert_eq!(rig.pending(), [fdb::Step::ChangeCoordinators { addresses }]);
}

#[test]
fn an_unreachable_coordinator_is_not_chosen_again_while_status_still_lists_its_process() {
    let mut rig = Rig::direct();
    rig.status.coordinators[0].reachable = false;
    rig.publish();
    assert_eq!(rig.pass(90), "hold db (approval)");
    let database = rig.bench.subject("db");
    approve(&mut rig, database);
    let addresses = [2, 3, 4].map(|n| process(n).address).into();
    assert_eq!(rig.pending(), [fdb::Step::ChangeCoordinators { addresses }]);
}

fn approve(rig: &mut Rig, target: Subject) {
    rig.bench.ask(Ask::Approve { target, until: rig.bench.now + Span::minutes(1) }).unwrap();
}

#[test]
fn a_pod_that_was_made_again_before_its_claim_was_deleted_is_deleted_too() {
    let (mut rig, group) = having_removed_group_6();
    let (mut successor, mut kept) = (pod_with(6, |_| {}), claim(6, "v6"));
    (successor.meta.uid, kept.meta.deleting) = ("again".into(), Some(rig.bench.now));
    assert_eq!(rig.put([successor, kept]), "hold db-storage-6 (approval)");
    approve(&mut rig, group);
    let [fdb::Step::Remove { pod: Some((_, uid)), .. }] = &rig.pending()[..] else { panic!("one removal") };
    assert_eq!(uid.to_string(), "again");
    assert_eq!(rig.answer(OutcomeKind::Done), "remove-group db-storage-6");
    assert_eq!(rig.pass(60), "");
}

fn having_removed_group_6() -> (Rig, Subject) {
    let mut rig = Rig::direct();
    rig.kill(6);
    rig.publish();
    assert_eq!(rig.pass(7200), "exclude db-storage-6");
    rig.status.exclusions.push("locality_instance_id:storage-6".into());
    rig.answer(OutcomeKind::Done);
    assert_eq!(rig.publish(), "verify-drain db-storage-6");
    assert_eq!(rig.answer(OutcomeKind::Done), "hold db-storage-6 (approval)");
    let target = Subject::new(Playbook::Fdb, &rig.bench.cluster, "ProcessGroup", "ns", "db-storage-6");
    approve(&mut rig, target.clone());
    assert_eq!(rig.answer(OutcomeKind::Done), "remove-group db-storage-6");
    (rig, target)
}

#[test]
fn a_step_is_not_sent_again_because_another_cut_in_before_status_showed_it() {
    let (mut rig, _) = having_removed_group_6();
    rig.delete(Kind::Pod, "db-storage-6");
    assert_eq!(rig.delete(Kind::PersistentVolumeClaim, "db-storage-6-data"), "include db-storage-6");
    assert_eq!(rig.answer(OutcomeKind::Done), "");

    let again = |mut object: Object| {
        object.meta.uid = format!("{}-again", object.meta.name).as_str().into();
        object
    };
    let successor = [again(pod_with(6, |_| {})), again(claim(6, "v7")), volume(6, "v7", false)];
    assert_eq!(rig.put(successor), "protect-volume db-storage-6");
    rig.put([volume(6, "v7", true)]);
    assert_eq!(rig.answer(OutcomeKind::Done), "");
    assert_eq!(
        rig.pass(30),
        "include db-storage-6",
        "status has had its time, and still lists the exclusion"
    );

    // As after `exclude failed`, which a plain include does not lift.
    rig.answer(OutcomeKind::Failed);
    assert_eq!(rig.pass(60), "include db-storage-6");
    assert_eq!(rig.answer(OutcomeKind::Failed), "escalate db-storage-6 (marked-for-removal)");
    assert_eq!(rig.pass(3600), "");
    rig.status.exclusions.clear();
    assert_eq!(rig.publish(), "release-volume db-storage-6");
}

#[test]
fn an_exclude_that_timed_out_and_did_nothing_is_sent_again() {
    let mut rig = Rig::direct();
    rig.kill(6);
    rig.publish();
    assert_eq!(rig.pass(7200), "exclude db-storage-6");
    assert_eq!(rig.answer(OutcomeKind::Unknown), "");
    assert_eq!(rig.pass(89), "", "status may yet show it");
    assert_eq!(rig.pass(10), "hold db-storage-6 (futile); exclude db-storage-6");
}

#[test]
fn a_change_of_coordinators_that_timed_out_is_judged_only_by_an_available_database() {
    let mut rig = Rig::direct();
    rig.status.coordinators[0].reachable = false;
    rig.publish();
    rig.pass(90);
    let database = rig.bench.subject("db");
    approve(&mut rig, database.clone());
    rig.answer(OutcomeKind::Unknown);
    rig.status.available = false;
    rig.publish();
    assert_eq!(rig.pass(200), "");

    rig.status.available = true;
    rig.publish();
    rig.pass(100);
    approve(&mut rig, database);
    assert!(matches!(rig.pending()[..], [fdb::Step::ChangeCoordinators { .. }]), "{:?}", rig.pending());
}

#[test]
fn an_exclude_and_a_change_of_coordinators_are_never_under_way_together() {
    let with_dead_coordinator = || {
        let mut rig = Rig::direct();
        rig.kill(1);
        rig.status.coordinators[0].reachable = false;
        rig.publish();
        rig
    };
    let mut rig = with_dead_coordinator();
    rig.pass(7200);
    let database = rig.bench.subject("db");
    approve(&mut rig, database.clone());
    assert!(matches!(rig.pending()[..], [fdb::Step::Exclude(_)]), "{:?}", rig.pending());
    rig.answer(OutcomeKind::Done);
    assert!(matches!(rig.pending()[..], [fdb::Step::ChangeCoordinators { .. }]), "{:?}", rig.pending());

    let mut rig = with_dead_coordinator();
    rig.pass(7190);
    approve(&mut rig, database);
    assert!(rig.bench.said().contains("change-coordinators db"));
    assert_eq!(rig.pass(10), "hold db-storage-1 (database)");
    assert_eq!(rig.answer(OutcomeKind::Done), "exclude db-storage-1");
}

#[test]
fn coordinators_that_go_by_name_are_never_replaced_by_addresses() {
    let mut rig = Rig::direct();
    for (coordinator, n) in rig.status.coordinators.iter_mut().zip(1..) {
        let port = coordinator.address.split(':').nth(1).unwrap();
        coordinator.address = format!("db-{n}.test:{port}").into();
    }
    rig.status.coordinators[0].reachable = false;
    rig.publish();
    assert_eq!(rig.pass(90), "escalate db (coordinator-unfit)");

    (1..=6)
        .for_each(|n| rig.edit_process(n, |process| process.dns_name = Some(format!("db-{n}.test").into())));
    assert_eq!(rig.publish(), "hold db (approval)");
    let database = rig.bench.subject("db");
    approve(&mut rig, database);
    let [fdb::Step::ChangeCoordinators { addresses }] = &rig.pending()[..] else { panic!("one change") };
    assert!(addresses.iter().all(|address| address.starts_with("db-")), "{addresses:?}");
}
