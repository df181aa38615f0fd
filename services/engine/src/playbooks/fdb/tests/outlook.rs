use super::*;
use crate::status::TargetState::*;

#[test]
fn a_group_without_a_decision_says_why() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.bench.assert_stands("storage-6", Healthy, "status lists").policy.as_deref(),
        Some("ns/db")
    );
    rig.bench.assert_stands("db-storage-6", Healthy, "ProcessGroup ns/storage-6");
    rig.kill(6);
    assert_eq!(rig.publish(), "");
    let pending =
        rig.bench.assert_stands("storage-6", Pending, &format!("missing from status since {START}"));
    assert_eq!([pending.due, pending.next_check], [Some(START + fdb::DEFAULT_FAILURE_TIME); 2]);
    rig.bench.assert_stands("FoundationDBCluster/db", Waiting, "1 of 6");
    rig.put([fdb_object(Kind::FdbStatus, fdb::Object::Unreadable("it timed out".into()))]);
    rig.bench.assert_stands("storage-5", Unseen, "it timed out");
}

#[test]
fn a_database_can_lose_no_more_than_its_pods_and_its_status_both_allow() {
    let mut rig = Rig::new();
    assert_eq!(rig.bench.margin(), (Some(1), 0));
    rig.delete(Kind::Pod, "db-storage-6");
    assert_eq!(rig.bench.margin(), (Some(0), 1), "its status has not noticed yet");
    rig.bench.view(false);
    assert_eq!(rig.bench.margin().0, None);
}
