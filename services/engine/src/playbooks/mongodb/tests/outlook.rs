use super::*;
use crate::status::TargetState;

#[test]
fn a_member_without_a_decision_says_why() {
    let mut bench = cluster([reading(&HEALTHY)]);
    let healthy = bench.assert_stands("db-rs0-1", TargetState::Healthy, "is the primary in db/rs0");
    assert_eq!((healthy.policy.as_deref(), healthy.mode), (Some("shop/db"), Mode::Enforce));
    bench.assert_stands("db", TargetState::Healthy, "0 of 3");

    bench.put([reading(&[Primary, Syncing, Down])]);
    bench.assert_stands("db-rs0-2", TargetState::Waiting, "initial sync");
    bench.assert_stands("db-rs0", TargetState::Waiting, "2 of 3");
    let pending = bench.assert_stands("db-rs0-3", TargetState::Pending, "is down as a member");
    assert_eq!(pending.due, Some(bench.now + Span::minutes(5)));

    bench.delete([database_policy().meta.key()]);
    assert_eq!(bench.assert_stands("db-rs0-1", TargetState::Healthy, "only observes").mode, Mode::Observe);
    bench.put([unreadable([Answer::Member; 3])]);
    bench.assert_stands("db-rs0-1", TargetState::Unseen, "it timed out");
}

#[test]
fn a_set_can_lose_what_its_majorities_leave_over() {
    let mut bench = cluster([reading(&HEALTHY)]);
    assert_eq!(bench.margin(), (Some(1), 0));
    bench.put([reading(&[Primary, Secondary, Down])]);
    assert_eq!(bench.margin(), (Some(0), 1));
    bench.put([reading(&HEALTHY)]);
    bench.delete([pod(2, |_| {}).meta.key()]);
    assert_eq!(bench.margin(), (Some(0), 1), "its status has not noticed yet");
    bench.put([unreadable([Answer::Member; 3])]);
    assert_eq!(bench.margin().0, None);
}
