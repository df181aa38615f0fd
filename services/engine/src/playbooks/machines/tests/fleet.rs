use super::guards::{budget, deadlock_policy, deadlocked};
use super::*;

fn fleet(clusters: &[&str], files: Vec<Object>) -> Bench {
    let mut bench = Bench::new(Mode::Enforce);
    bench.configure(Mode::Enforce, files);
    for cluster in clusters {
        bench.join(cluster);
        bench.put(hosts(5));
    }
    bench
}

fn in_each(bench: &mut Bench, clusters: &[&str], object: &Object) {
    for cluster in clusters {
        bench.cluster = (*cluster).into();
        bench.put([object.clone()]);
    }
}

#[test]
fn a_budget_from_a_file_spans_clusters() {
    let one = budget(
        Kind::DisruptionBudget,
        "all",
        Population::Nodes,
        BudgetLimit::MaxUnavailable(Amount::Count(1)),
    );
    let mut bench = fleet(&["a", "b"], vec![deadlock_policy(), one]);
    in_each(&mut bench, &["a", "b"], &deadlocked(1));
    assert_eq!(bench.said(), "replace-machine m1; hold m1 (budget)");
    bench.cluster = "a".into();
    bench.replace(1, 6);
    assert_eq!(bench.pending()[0].cluster, "b");
}

#[test]
fn the_fleet_s_rate_spans_clusters_and_no_cluster_can_lift_it() {
    let rate = |burst| {
        fleet_policy(|policy| policy.limits.fleet_rate = Some(Rate { burst, every: Span::minutes(1) }))
    };
    let mut bench = fleet(&["a", "b"], vec![health_check(percent(40)), rate(1)]);
    let mut own = rate(100);
    own.meta.name = "own".into();
    bench.put([own]);
    in_each(&mut bench, &["a", "b"], &down(1));
    assert_eq!(bench.said(), "replace-machine m1; hold m1 (rate)");
}

#[test]
fn enforce_is_turned_on_for_one_cluster_and_playbook() {
    let rule = |clusters: &[&str], playbooks, mode| ModeRule {
        clusters: clusters.iter().map(|name| (*name).into()).collect(),
        playbooks,
        mode,
    };
    let modes =
        vec![rule(&["a"], vec![Playbook::Machines], Mode::Enforce), rule(&[], Vec::new(), Mode::Observe)];
    let mut bench =
        fleet(&["a", "b"], vec![health_check(percent(40)), fleet_policy(|policy| policy.modes = modes)]);
    in_each(&mut bench, &["a", "b"], &down(1));
    assert_eq!(bench.said(), "replace-machine m1; would replace-machine m1");
}

#[test]
fn one_fault_in_many_clusters_stops_its_repairs_and_pages_once() {
    let mut bench = fleet(&["a", "b", "c"], vec![health_check(percent(40))]);
    in_each(&mut bench, &["a", "b", "c"], &node(1, Status::False, START));
    bench.pass(Span::hours(1));
    let said = bench.said();
    assert_eq!(said.matches("hold m1 (short-circuit)").count(), 3);
    assert_eq!(said.matches("escalate").count(), 1, "{said}");
    bench.ask(Ask::Reset(bench.engine.find("Fleet/node-condition", None).remove(0))).unwrap();
    bench.pass(seconds(60));
    assert_eq!(bench.pending().len(), 3);
}

#[test]
fn faults_that_began_far_apart_are_not_one_fault() {
    let mut bench = fleet(&["a", "b", "c"], vec![health_check(percent(40))]);
    for (cluster, age) in [("a", 60), ("b", 40), ("c", 20)] {
        in_each(&mut bench, &[cluster], &node(1, Status::False, START - Span::minutes(age)));
    }
    assert_eq!(bench.pending().len(), 3);
}

#[test]
fn a_silent_cluster_goes_stale_alone_and_can_be_forgotten() {
    let mut bench = fleet(&["a", "b"], vec![health_check(percent(40))]);
    bench.view(false);
    in_each(&mut bench, &["a", "b"], &down(1));
    bench.done();
    bench.pass(Span::minutes(20));
    assert_eq!(bench.said(), "replace-machine m1; hold m1 (stale-view); escalate b (cluster-stale)");
    bench.ask(Ask::Forget("b".into())).unwrap();
    assert_eq!(bench.said(), "resolve m1; resolve b");
}

#[test]
fn a_hold_names_the_circuit_that_is_still_closed() {
    let mut bench = fleet(&["a", "b", "c"], vec![health_check(percent(20))]);
    bench.put([down(1), down(2)]);
    in_each(&mut bench, &["a", "b"], &down(1));
    bench.cluster = "c".into();
    bench.rulings();
    bench.put([up(2)]);
    assert_eq!(bench.rulings()[0].cause.as_ref().unwrap().to_string(), "Fleet node-condition");
}

#[test]
fn a_real_repair_does_not_queue_behind_dry_runs() {
    let modes = vec![ModeRule { clusters: vec!["a".into()], playbooks: Vec::new(), mode: Mode::Observe }];
    let limits = Limits {
        fleet_rate: Some(Rate { burst: 1, every: Span::minutes(1) }),
        in_flight: Some(Amount::Count(5)),
        ..Limits::default()
    };
    let files = vec![
        health_check(percent(100)),
        fleet_policy(|policy| *policy = FleetPolicy { modes, limits, asks_etcd: false }),
    ];
    let mut bench = fleet(&["b", "a"], files);
    bench.put((1..=5).map(down));
    bench.cluster = "b".into();
    bench.put([down(1), down(2)]);
    bench.pass(Span::minutes(1));
    assert_eq!(bench.pending().len(), 2);
}

#[test]
fn a_faster_rate_applies_at_once() {
    let rate = |every| fleet_policy(|policy| policy.limits.cluster_rate = Some(Rate { burst: 1, every }));
    let mut bench = pool(30, health_check(percent(40)));
    bench.put([rate(Span::hours(1)), down(1), down(2)]);
    bench.put([rate(seconds(10))]);
    bench.pass(seconds(10));
    assert_eq!(bench.said(), "replace-machine m1; hold m2 (rate); replace-machine m2");
}

#[test]
fn going_back_to_observe_cancels_a_queued_command() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([down(1)]);
    bench.configure(Mode::Observe, Vec::new());
    assert!(bench.pending()[0].expires < START);
}
