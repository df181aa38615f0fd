use super::*;
use Answer::{Silent, Unconfigured};

#[test]
fn a_set_that_never_joined_is_escalated_once_in_a_day_of_restarts() {
    let mut bench = cluster([database(|database| database.unmanaged = true), unreadable([Unconfigured; 3])]);
    for restarts in 1..=480 {
        bench.pass(Span::seconds(170));
        bench.put([unreadable([Silent; 3])]);
        bench.pass(Span::seconds(10));
        bench.put(
            (1..=3)
                .map(|index| pod(index, stopped_after(Span::seconds(179), restarts, bench.now)))
                .collect::<Vec<_>>(),
        );
        bench.put([unreadable([Unconfigured, Silent, Silent])]);
        if restarts % 100 == 0 {
            bench.restart();
        }
    }
    assert_eq!(bench.said(), "escalate db-rs0 (never-joined)");

    bench.put((1..=3).map(|index| pod(index, healthy)).chain([reading(&HEALTHY)]));
    bench.pass(Span::minutes(1));
    assert_eq!(bench.said(), "resolve db-rs0");
}

#[test]
fn holds_made_before_the_first_reading_do_not_page_again() {
    let looping = (1..=3).map(|index| pod(index, crashing));
    let mut bench = cluster(looping.chain([database(|database| database.unmanaged = true)]));
    bench.put([unreadable([Unconfigured; 3])]);
    bench.pass(Span::hours(3));
    assert_eq!(bench.said().matches("escalate").count(), 1);
}

#[test]
fn without_a_status_the_objects_alone_can_show_a_set_that_never_joined() {
    let looping = |last| {
        (1..=last).map(|index| pod(index, stopped_after(Span::seconds(179), 20, crate::testing::START)))
    };
    let unmanaged =
        |initialized| database(|own| (own.unmanaged, own.sets[0].initialized) = (true, initialized));
    let mut bench = cluster(looping(3).chain([unmanaged(false)]));
    bench.pass(Span::hours(1));
    let rulings = bench.rulings();
    assert_eq!((rulings.len(), rulings[0].finding.as_str()), (1, "never-joined"));
    assert!(rulings[0].message.contains("objects alone"));
    bench.put([down(2)]);
    assert_eq!(bench.said(), "hold m2 (stale-view)");

    for mut bench in [
        cluster(looping(2).chain([unmanaged(false)])),
        cluster(looping(3).chain([unmanaged(true)])),
        cluster(looping(3).chain([unmanaged(false), unreadable([Answer::Member; 3])])),
    ] {
        assert!(!bench.said().contains("escalate"));
    }
}

#[test]
fn the_operator_gets_time_to_initiate_a_new_set() {
    let mut young = pod(1, healthy);
    young.meta.created = crate::testing::START;
    let mut bench = Bench::new(Mode::Enforce);
    populate(&mut bench, [], [young, unreadable([Unconfigured; 3])]);
    bench.pass(Span::seconds(299));
    assert_eq!(bench.said(), "");
    bench.pass(Span::seconds(1));
    assert_eq!(bench.said(), "escalate db-rs0 (never-joined)");
}

#[test]
fn one_empty_member_beside_silent_ones_is_a_stale_view() {
    let mut bench = cluster([unreadable([Silent; 3])]);
    assert_eq!(bench.rulings()[0].finding, "members-unreachable");
    bench.put([unreadable([Unconfigured, Silent, Silent])]);
    let rulings = bench.rulings();
    assert_eq!((rulings.len(), rulings[0].finding.as_str()), (1, "status-unreadable"));
    assert!(rulings[0].message.contains("it timed out"));
}

#[test]
fn a_set_without_its_majority_is_not_touched_while_its_survivor_restarts() {
    let mut bench = cluster([pod(2, crashing), reading(&[Primary, Down, Down])]);
    for _ in 0..20 {
        bench.put([unreadable([Silent; 3])]);
        bench.pass(Span::seconds(20));
        bench.put([reading(&[Secondary, Down, Down])]);
        bench.pass(Span::minutes(3));
    }
    assert_eq!(bench.said(), "escalate db-rs0 (majority-lost)");
    bench.put([unreadable([Silent; 3])]);
    bench.pass(Span::minutes(2));
    assert_eq!(bench.said(), "hold db-rs0-2 (stale-view); hold db-rs0 (stale-view)");
}

#[test]
fn a_refused_member_is_remembered_while_it_is_stopped_and_never_restarted() {
    let refused = || reading_with(&[Primary, Secondary, Down], |_, members| members[2].auth_failed = true);
    let mut bench = cluster([pod(3, crashing), refused()]);
    bench.put([reading(&[Primary, Secondary, Down])]);
    bench.restart();
    bench.pass(Span::hours(1));
    bench.put([refused()]);
    assert_eq!(bench.said(), "escalate db-rs0 (member-auth)");
    bench.put([pod(3, healthy), reading(&[Primary, Secondary, Syncing])]);
    bench.pass(Span::minutes(1));
    assert_eq!(bench.said(), "resolve db-rs0");
}

#[test]
fn a_removed_member_is_escalated_and_not_restarted() {
    let mut bench = cluster([reading_with(&HEALTHY, |probes, members| {
        probes[2].answer = Answer::Removed;
        members.pop();
    })]);
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "escalate db-rs0-3 (member-removed)");
}

#[test]
fn a_bad_rollout_in_one_set_stops_the_whole_database() {
    let config =
        (1..=3).map(|index| pod_in("cfg", index, |pod| pod.node = Some(format!("n{}", index + 3).into())));
    let mut bench =
        cluster(config.chain([reading_of("cfg", &HEALTHY).into(), pod(3, without_image), reading(&HEALTHY)]));
    bench.put([pod(2, without_image), pod_in("cfg", 3, crashing), down(5)]);
    bench.pass(Span::hours(2));
    assert_eq!(bench.said(), "escalate db (bad-rollout); hold m5 (database); hold db-cfg-3 (database)");
}
