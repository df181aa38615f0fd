use super::*;

fn successor(index: u32) -> Object {
    let mut pod = pod(index, healthy);
    pod.meta.uid = "new".into();
    pod
}

/// A reading in which the second member's new pod was asked.
fn rejoining(state: State, lag: Lag) -> Object {
    reading_with(&[Primary, state, Secondary], |probes, members| {
        (probes[1].uid, members[1].lag) = ("new".into(), lag)
    })
}

#[test]
fn the_next_member_waits_for_state_and_lag_and_not_for_ready() {
    let mut bench = cluster([pod(2, crashing), pod(3, crashing), reading(&HEALTHY)]);
    assert_eq!(bench.said(), "restart-pod db-rs0-2; hold db-rs0-3 (in-flight)");
    bench.answer(OutcomeKind::Done);
    // The reading still describes the old pod.
    bench.put([successor(2)]);
    for (state, lag, lasts) in
        [(Down, Lag::Current, 2), (Secondary, Lag::Behind, 2), (Syncing, Lag::Current, 8)]
    {
        bench.put([rejoining(state, lag)]);
        bench.pass(Span::minutes(lasts));
    }
    assert_eq!(bench.said(), "");
    bench.put([rejoining(Secondary, Lag::Current)]);
    assert_eq!(bench.said(), "restart-pod db-rs0-3; resolve db-rs0-2");
}

#[test]
fn a_primary_goes_last_and_steps_down_first() {
    let mut bench = cluster([pod(1, crashing), pod(2, crashing), reading(&HEALTHY)]);
    assert_eq!(bench.said(), "hold db-rs0-1 (in-flight); restart-pod db-rs0-2");
    bench.answer(OutcomeKind::Done);
    bench.put([successor(2), rejoining(Secondary, Lag::Current)]);
    assert_eq!(bench.said(), "step-down db-rs0-1; resolve db-rs0-2");
    bench.answer(OutcomeKind::Done);
    let after = |states: &[State]| reading_with(states, |probes, _| probes[1].uid = "new".into());
    bench.put([after(&[Secondary; 3])]);
    assert_eq!(bench.said(), "");
    bench.put([after(&[Secondary, Secondary, Primary])]);
    assert_eq!(bench.said(), "restart-pod db-rs0-1");
}

#[test]
fn a_primary_waits_for_every_secondary() {
    let mut bench = cluster((1..=3).map(|index| pod(index, crashing)).chain([reading(&HEALTHY)]));
    bench.answer(OutcomeKind::Done);
    bench.pass(Span::minutes(1));
    bench.put([successor(2), rejoining(Secondary, Lag::Current)]);
    let targets: Vec<_> = bench.pending().into_iter().map(|command| command.target.name).collect();
    assert_eq!(targets, ["db-rs0-3"]);
}

#[test]
fn a_step_down_whose_outcome_is_unknown_is_settled_by_the_status() {
    let mut bench = cluster([pod(1, crashing), reading(&HEALTHY)]);
    bench.answer(OutcomeKind::Unknown);
    bench.pass(Span::seconds(30));
    assert_eq!(bench.said(), "step-down db-rs0-1");
    bench.put([reading(&[Secondary, Primary, Secondary])]);
    assert_eq!(bench.said(), "restart-pod db-rs0-1");
}

#[test]
fn members_that_are_catching_up_are_left_alone() {
    for state in [Syncing, Recovering, RollingBack] {
        let mut bench = cluster([pod(2, crashing), reading(&[Primary, state, Secondary])]);
        bench.pass(Span::minutes(10));
        assert_eq!(bench.said(), "hold db-rs0-2 (database)", "{state:?}");
    }
}

#[test]
fn a_member_that_stays_down_in_a_ready_pod_is_restarted() {
    let mut bench = cluster([reading(&[Primary, Down, Arbiter])]);
    bench.pass(Span::seconds(299));
    assert_eq!(bench.said(), "");
    bench.pass(Span::seconds(1));
    assert_eq!(bench.said(), "restart-pod db-rs0-2");
}

#[test]
fn config_servers_go_before_shards() {
    let sharded = database(|database| {
        database.sets.push(DeclaredSet { name: "z".into(), pods: 3, config_server: true, initialized: false })
    });
    let config = [
        pod_in("z", 1, healthy),
        pod_in("z", 2, crashing),
        pod_in("z", 3, healthy),
        reading_of("z", &HEALTHY).into(),
    ];
    let mut bench = cluster(config.into_iter().chain([sharded, pod(2, crashing), reading(&HEALTHY)]));
    assert_eq!(bench.said(), "hold db-rs0-2 (in-flight); restart-pod db-z-2");
}

#[test]
fn a_database_is_repaired_only_under_a_policy_and_with_its_owner_s_leave() {
    for edit in [
        |own: &mut Database| own.unmanaged = true,
        |own: &mut Database| own.paused = Some("a restore".into()),
    ] {
        assert_eq!(
            cluster([database(edit), pod(2, crashing), reading(&HEALTHY)]).said(),
            "hold db-rs0-2 (paused)"
        );
    }
    let mut bench = cluster([reading(&HEALTHY)]);
    bench.delete([database_policy().meta.key()]);
    bench.put([pod(2, crashing)]);
    assert_eq!((bench.said().as_str(), bench.pending()), ("would restart-pod db-rs0-2", vec![]));
}
