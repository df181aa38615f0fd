//! NodeHealthCheck and its external remediations.

use salve_lab::kinds::*;

use super::*;

fn template(cluster: &Cluster, kind: Kind) -> Value {
    cluster.create(&object(kind, "remediators/default", json!({"template": {"spec": {"from": kind.kind}}})));
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "namespace": "remediators", "name": "default"})
}

/// Selects the pool `workers` with the default conditions and, unless the spec says otherwise, one template.
fn create_check(cluster: &Cluster, spec: Value) -> Value {
    cluster.install(Crds::NodeHealthCheck);
    cluster.install(Crds::Remediation);
    let mut complete = json!({
        "selector": {"matchLabels": {"pool": "workers"}},
        "remediationTemplate": template(cluster, SELF_NODE_REMEDIATION_TEMPLATE),
    });
    merge(&mut complete, spec);
    cluster.create(&object(NHC, "workers", complete))
}

fn add_nodes(cluster: &Cluster, count: usize) {
    for index in 0..count {
        cluster.add_node(&format!("workers-{index}"), &[("pool", "workers")]);
    }
}

#[track_caller]
fn wait_for_request(cluster: &Cluster, kind: Kind, node: &str) -> Value {
    wait_for(&format!("a {} for {node}", kind.kind), || cluster.get(kind, &format!("remediators/{node}")))
}

#[test]
fn a_percentage_rounds_up_and_requests_end_with_the_fault() {
    let cluster = Cluster::start();
    add_nodes(&cluster, 6);
    let check = create_check(&cluster, json!({"maxUnhealthy": "40%"}));
    let broken = ["workers-0", "workers-1", "workers-2"];
    broken.iter().for_each(|node| cluster.break_node(node));

    let mut salve = enforce_unpaced(&cluster).start();
    for node in broken {
        let request = wait_for_request(&cluster, SELF_NODE_REMEDIATION, node);
        assert_eq!(request["spec"], json!({"from": "SelfNodeRemediationTemplate"}));
        assert_eq!(request["metadata"]["ownerReferences"][0]["uid"], check["metadata"]["uid"]);
        assert_eq!(request["metadata"]["annotations"]["remediation.medik8s.io/node-name"], node);
    }
    wait_for_status(
        &cluster,
        NHC,
        "workers",
        json!({"observedNodes": 6, "healthyNodes": 3, "phase": "Remediating"}),
    );
    cluster.break_node("workers-3");
    salve.wait_for_decision(held("workers-3", "short-circuit"));

    cluster.heal_node("workers-3");
    broken.iter().for_each(|node| cluster.heal_node(node));
    wait_until("every request to go", || cluster.list(SELF_NODE_REMEDIATION).is_empty());
    wait_for_status(&cluster, NHC, "workers", json!({"healthyNodes": 6, "phase": "Enabled"}));
    salve.stop_and_replay();
    assert_eq!(cluster.denials(), []);
}

#[test]
fn a_failed_remediation_climbs_the_ladder_and_then_asks_a_person() {
    let cluster = Cluster::start();
    add_nodes(&cluster, 3);
    create_check(&cluster, json!({"minHealthy": 1}));
    let first = cluster.object(NHC, "workers")["spec"]["remediationTemplate"].take();
    let ladder = json!([
        {"order": 20, "timeout": "1h", "remediationTemplate": template(&cluster, METAL3_REMEDIATION_TEMPLATE)},
        {"order": 10, "timeout": "1h", "remediationTemplate": first},
    ]);
    cluster.patch(
        NHC,
        "workers",
        &json!({"spec": {"remediationTemplate": null, "escalatingRemediations": ladder}}),
    );
    let failed = json!({"conditions": [objects::condition("Succeeded", "False", 0)]});
    let request = "remediators/workers-0";

    let mut salve = enforce_unpaced(&cluster).start();
    cluster.break_node("workers-0");
    wait_for_request(&cluster, SELF_NODE_REMEDIATION, "workers-0");
    assert_eq!(cluster.get(METAL3_REMEDIATION, request), None);

    cluster.patch_status(SELF_NODE_REMEDIATION, request, &failed);
    wait_for_request(&cluster, METAL3_REMEDIATION, "workers-0");
    assert!(
        annotation(&cluster, SELF_NODE_REMEDIATION, request, "remediation.medik8s.io/nhc-timed-out")
            .is_some()
    );

    cluster.patch_status(METAL3_REMEDIATION, request, &failed);
    salve.wait_for_decision(json!({"target": {"name": "workers-0"}, "verdict": "escalate"}));
    cluster.heal_node("workers-0");
    for kind in [SELF_NODE_REMEDIATION, METAL3_REMEDIATION] {
        wait_until("both requests to go", || cluster.is_deleted(kind, request));
    }
    salve.stop_and_replay();
}

#[test]
fn a_second_attempt_gets_its_request_once_the_remediator_lets_go_of_the_first() {
    let cluster = Cluster::start();
    add_nodes(&cluster, 3);
    create_check(&cluster, json!({"minHealthy": 1}));
    let (kind, name) = (SELF_NODE_REMEDIATION, "remediators/workers-0");
    let mut earlier = object(kind, name, json!({}));
    let marks =
        json!({"annotations": {"salve.dev/request": "1"}, "finalizers": ["lab.salve.dev/remediator"]});
    merge(&mut earlier["metadata"], marks);
    cluster.create(&earlier);
    cluster.patch_status(kind, name, &json!({"conditions": [objects::condition("Succeeded", "False", 0)]}));
    cluster.break_node("workers-0");

    let mut salve = enforce_unpaced(&cluster).start();
    wait_until("the deletion", || cluster.is_deleted(kind, name));
    salve.wait_for_decision(held("workers-0", "futile"));
    cluster.patch(kind, name, &json!({"metadata": {"finalizers": null}}));
    assert_eq!(wait_for_request(&cluster, kind, "workers-0")["spec"]["from"], "SelfNodeRemediationTemplate");
    salve.stop_and_replay();
    assert_eq!(cluster.denials(), []);
}

#[test]
fn pause_requests_and_the_exclusion_label_hold() {
    let cluster = Cluster::start();
    add_nodes(&cluster, 5);
    create_check(&cluster, json!({"minHealthy": "51%", "pauseRequests": ["upgrade"]}));
    label(&cluster, NODE, "workers-1", "remediation.medik8s.io/exclude-from-remediation", "true");
    cluster.break_node("workers-0");
    cluster.break_node("workers-1");

    let mut salve = enforce_unpaced(&cluster).start();
    salve.wait_for_decision(held("workers-0", "paused"));
    wait_for_status(&cluster, NHC, "workers", json!({"phase": "Paused"}));
    cluster.patch(NHC, "workers", &json!({"spec": {"pauseRequests": null}}));
    wait_for_request(&cluster, SELF_NODE_REMEDIATION, "workers-0");
    wait_for_status(&cluster, NHC, "workers", json!({"observedNodes": 5, "healthyNodes": 3}));
    assert_eq!(with_verdict(&salve.stop_and_replay(), "act").len(), 1);
}

#[test]
fn the_status_names_a_request_by_its_real_name_and_leaves_a_disabled_check_alone() {
    let cluster = Cluster::start();
    add_nodes(&cluster, 3);
    create_check(&cluster, json!({"minHealthy": 1, "pauseRequests": ["salve.dev"]}));
    let several = "remediation.medik8s.io/multiple-templates-support";
    annotate(&cluster, SELF_NODE_REMEDIATION_TEMPLATE, "remediators/default", several, json!("true"));
    let mut salve = enforce_unpaced(&cluster).start();

    cluster.break_node("workers-0");
    let status = wait_for_status(&cluster, NHC, "workers", json!({"phase": "Remediating"}));
    let request = cluster.list(SELF_NODE_REMEDIATION).remove(0)["metadata"].take();
    let named = &status["unhealthyNodes"][0]["remediations"][0]["resource"];
    assert_ne!(request["name"], "workers-0");
    assert_eq!((&named["name"], &named["uid"]), (&request["name"], &request["uid"]));

    cluster.patch_status(NHC, "workers", &json!({"phase": "Disabled"}));
    cluster.heal_node("workers-0");
    wait_until("the request to go", || cluster.list(SELF_NODE_REMEDIATION).is_empty());
    salve.stop_and_replay();
    assert_eq!(cluster.object(NHC, "workers")["status"]["phase"], "Disabled");
    assert_eq!(cluster.denials(), []);
}
