//! The life of a process group beside the operator.

use super::*;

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
fn a_coordinator_that_answers_before_status_lists_its_process_is_not_removed() {
    for address in ["127.0.0.1:4501", "db-storage-1.db.ns.svc.cluster.local:4501"] {
        let mut rig = Rig::new();
        rig.status.coordinators[0].address = address.into();
        rig.mark(1);
        rig.kill(1);
        rig.publish();
        rig.pass(180);
        assert!(matches!(rig.pending()[..], [fdb::Step::VerifyDrain(_)]));
        assert_eq!(rig.answer(OutcomeKind::Done), "hold storage-1 (database)");
        rig.status.coordinators[0].address = process(4).address;
        assert_eq!(rig.publish(), "remove-group storage-1");
    }
}
