use salve_proto::wire::machines::{Annotation, CapiCluster, Change, Template};

use super::*;

const WORKLOAD: &str = "machines/east";
const IN_EAST: [(&str, &str); 1] = [("cluster.x-k8s.io/cluster-name", "east")];

pub fn template(kind: &str) -> Template {
    Template {
        api_version: "example.com/v1".into(),
        kind: format!("{kind}Template").into(),
        namespace: "ops".into(),
        name: "default".into(),
    }
}

fn capi(mut machine: Object) -> Object {
    machine.meta.kind = Kind::CapiMachine;
    labelled(machine, &IN_EAST)
}

fn remote(mut node: Object) -> Object {
    node.meta.namespace = WORKLOAD.into();
    node
}

fn capi_cluster(edit: impl FnOnce(&mut CapiCluster)) -> Object {
    let mut cluster = CapiCluster {
        infrastructure_ready: Some(LONG_AGO),
        control_plane_initialized: Some(LONG_AGO),
        ..Default::default()
    };
    edit(&mut cluster);
    object(Kind::CapiCluster, NAMESPACE, "east", Body::CapiCluster(cluster))
}

fn capi_check() -> Object {
    policy(Kind::CapiHealthCheck, |policy| policy.selector = Selector::equals(IN_EAST))
}

fn capi_pool() -> Bench {
    let mut bench = Bench::new(Mode::Enforce);
    bench.list(Feed::within(Kind::Node, WORKLOAD), (1..=3).map(up).map(remote));
    bench.put((1..=3).map(machine).map(capi).chain([capi_cluster(|_| {}), capi_check()]));
    bench
}

fn request(failed: bool) -> Body {
    Body::Remediation {
        failed,
        succeeded: false,
        template: None,
        by_salve: false,
        api_version: "v1".into(),
        trouble: None,
    }
}

#[test]
fn cluster_api_asks_the_owner_and_takes_it_back_on_recovery() {
    let mut bench = capi_pool();
    bench.put([down(2), remote(down(1))]);
    assert_eq!(bench.change(), Change::AskOwner);
    assert_eq!(bench.pool_report().targets, ["m1", "m2", "m3"]);
    bench.done();
    bench.put([remote(up(1))]);
    assert_eq!(bench.change(), Change::Withdraw { templates: Vec::new(), owner_request: true, reboot: None });
    bench.done();
    bench.pass(seconds(30));
    assert_eq!(bench.said(), "replace-machine m1; withdraw m1; resolve m1");
}

#[test]
fn a_skipped_machine_leaves_both_counts_and_is_held() {
    let mut bench = capi_pool();
    bench.put([capi(machine_with(1, |machine| machine.skipped = true)), remote(down(1))]);
    assert_eq!(bench.said(), "hold m1 (paused)");
    let report = bench.pool_report();
    assert_eq!((report.expected, report.healthy), (2, 2));
}

#[test]
fn cluster_api_judges_nothing_before_its_cluster_is_ready_or_while_it_is_paused() {
    let mut bench = capi_pool();
    bench.put([capi_cluster(|cluster| cluster.control_plane_initialized = None), remote(down(1))]);
    assert_eq!(bench.said(), "");
    bench.put([capi_cluster(|cluster| cluster.paused = true)]);
    bench.put([capi_cluster(|_| {})]);
    assert_eq!(bench.said(), "hold m1 (paused); replace-machine m1");
}

#[test]
fn an_unreachable_workload_cluster_is_not_a_set_of_missing_nodes() {
    let mut bench = Bench::new(Mode::Enforce);
    bench.put([capi(machine(1)), capi_check()]);
    let hold = bench.rulings().remove(0);
    assert_eq!((hold.finding.as_str(), hold.guard), ("node-unseen", Some(salve_proto::Guard::StaleView)));
}

#[test]
fn a_machine_and_its_node_share_one_repair_across_clusters() {
    let mut bench = capi_pool();
    bench.put([remote(down(1))]);
    bench.view(false);
    bench.answer(OutcomeKind::Refused);
    bench.join("east");
    let reboot =
        policy(Kind::NodeHealthCheck, |policy| policy.workers = rungs([Remedy::External(template("Fence"))]));
    bench.put([down(1), up(2), up(3), reboot]);
    bench.cluster = "lab".into();
    bench.view(true);
    bench.pass(seconds(5));
    assert_eq!(bench.said(), "replace-machine m1; remediate-externally n1; hold m1 (in-flight)");
}

#[test]
fn two_policies_on_one_host_make_one_repair() {
    let mut bench = Bench::new(Mode::Enforce);
    let fence =
        policy(Kind::NodeHealthCheck, |policy| policy.workers = rungs([Remedy::External(template("Fence"))]));
    bench.put([
        capi_cluster(|cluster| cluster.own_nodes = true),
        capi(machine(1)),
        down(1),
        capi_check(),
        fence,
    ]);
    assert_eq!(bench.said(), "remediate-externally m1");
}

#[test]
fn a_machine_without_an_owner_is_left_to_a_person() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([machine_with(1, |machine| machine.owner = None), down(1)]);
    assert_eq!(bench.said(), "escalate m1 (node-condition)");
    assert!(
        bench
            .orders()
            .iter()
            .any(|order| matches!(order, Order::Notice(notice) if notice.reason == "SkippedNoController"))
    );
}

#[test]
fn bare_metal_is_rebooted_unless_its_machine_has_failed() {
    let annotation =
        Annotation { on_machine: true, key: "host.metal3.io/external-remediation".into(), value: "".into() };
    let mut bench = pool(
        20,
        policy(Kind::OpenShiftHealthCheck, |policy| policy.workers = rungs([Remedy::Reboot(annotation)])),
    );
    bench.put([down(1), machine_with(2, |machine| machine.failed = true)]);
    assert_eq!(bench.said(), "reboot-machine m1; replace-machine m2");
}

#[test]
fn node_health_check_escalates_on_failure_or_timeout_and_cleans_up() {
    let remedies = ["Reboot", "Fence", "Delete"].map(|kind| Remedy::External(template(kind)));
    let mut bench = Bench::new(Mode::Enforce);
    let ladder = remedies.map(|remedy| Rung { remedy, timeout: Some(Span::minutes(2)) });
    bench.put([down(1), up(2), policy(Kind::NodeHealthCheck, |policy| policy.workers = ladder.into())]);
    bench.done();
    bench.put([object(Kind::Remediation, "Reboot", "ops/n1", request(true))]);
    assert_eq!(
        bench.change(),
        Change::Remediate { template: template("Fence"), timed_out: Some(template("Reboot")) }
    );
    bench.done();
    bench.pass(Span::minutes(2));
    bench.done();
    assert_eq!(bench.pool_report().unhealthy_nodes[0].remediations.len(), 3);
    bench.rulings();
    bench.pass(Span::hours(2));
    assert_eq!(bench.said(), "escalate n1 (node-condition)");
    bench.put([up(1)]);
    assert!(matches!(bench.change(), Change::Withdraw { templates, .. } if templates.len() == 3));
}

#[test]
fn a_healthy_delay_keeps_the_request_but_not_the_slot() {
    let mut bench = Bench::new(Mode::Enforce);
    let fence = policy(Kind::NodeHealthCheck, |policy| {
        (policy.workers, policy.healthy_delay) =
            (rungs([Remedy::External(template("Fence"))]), Span::minutes(3));
    });
    bench.put([down(1), down(2), fence]);
    bench.done();
    bench.put([object(Kind::Remediation, "Fence", "ops/n1", request(false)), node(1, Status::True, START)]);
    assert_eq!(bench.said(), "remediate-externally n1; hold n2 (in-flight); remediate-externally n2");
    bench.pass(Span::minutes(3));
    assert_eq!(bench.said(), "withdraw n1");
}

#[test]
fn a_policy_from_a_file_stands_in_for_the_cluster_s_own() {
    let mut bench = pool(5, health_check(percent(100)));
    bench.configure(Mode::Enforce, vec![health_check(percent(0))]);
    bench.put([down(1)]);
    bench.configure(Mode::Enforce, Vec::new());
    bench.pass(seconds(60));
    assert_eq!(bench.said(), "hold m1 (short-circuit); hold m1 (cool-down); replace-machine m1");
}

#[test]
fn a_person_s_confirmation_ends_an_endless_healthy_delay() {
    let mut bench = Bench::new(Mode::Enforce);
    let fence = policy(Kind::NodeHealthCheck, |policy| {
        (policy.workers, policy.healthy_delay) =
            (rungs([Remedy::External(template("Fence"))]), Span::FOREVER);
    });
    bench.put([down(1), fence]);
    bench.done();
    bench.put([object(Kind::Remediation, "Fence", "ops/n1", request(false)), up(1)]);
    bench.pass(Span::hours(48));
    assert_eq!(bench.said(), "remediate-externally n1");
    bench.put([node_with(
        1,
        &[("Ready", Status::True, LONG_AGO), ("ManuallyConfirmedHealthy", Status::True, LONG_AGO)],
        |_| {},
    )]);
    assert_eq!(bench.said(), "withdraw n1");
}

#[test]
fn a_kind_of_request_that_cannot_be_read_holds_only_the_steps_that_need_it() {
    let mut bench = pool(5, health_check(percent(100)));
    let fence =
        policy(Kind::NodeHealthCheck, |policy| policy.workers = rungs([Remedy::External(template("Fence"))]));
    bench.events([Event::Lost { feed: Feed::within(Kind::Remediation, "Fence"), cause: "forbidden".into() }]);
    bench.put([down(1)]);
    bench.put([down(9), fence]);
    assert_eq!(bench.said(), "replace-machine m1; hold n9 (stale-view)");
}

#[test]
fn the_nodes_of_a_workload_cluster_that_is_no_longer_watched_are_dropped() {
    let mut bench = capi_pool();
    bench.restart();
    assert_eq!(bench.engine.overview(START).clusters[0].nodes, 3);
    bench.events([Event::Started]);
    bench.list(Feed::of(Kind::CapiMachine), []);
    bench.view(true);
    assert_eq!(bench.engine.overview(START).clusters[0].nodes, 0);
}

#[test]
fn a_workload_cluster_has_zones_of_its_own_and_both_views_of_one_share_a_page() {
    let in_zone = |zone, node| labelled(node, &[("topology.kubernetes.io/zone", zone)]);
    let mut bench = capi_pool();
    // Counted together with these, the workload cluster's zone would be well.
    bench.put((11..=19).map(|index| in_zone("a", up(index))));
    let outage = || (1..=3).map(|index| in_zone("a", down(index))).chain([in_zone("b", up(4))]);
    bench.put(outage().map(remote));
    let rulings = bench.rulings();
    let holds = rulings.iter().filter_map(|ruling| Some((ruling.guard?, ruling.cause.as_ref()?.to_string())));
    let by_zone = (salve_proto::Guard::ShortCircuit, format!("Zone {WORKLOAD}/a"));
    assert_eq!(Vec::from_iter(holds), vec![by_zone; 3]);
    assert_eq!(rulings.iter().filter(|ruling| ruling.finding == "zone-outage").count(), 1);

    bench.join("workload");
    bench.put(outage());
    bench.pass(Span::minutes(30));
    assert_eq!(bench.said(), "");
}
