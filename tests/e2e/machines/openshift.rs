//! OpenShift's MachineHealthCheck, today's and that of 2019.

use salve_lab::kinds::*;
use salve_lab::objects::find_condition;

use super::*;
use crate::support::Service;

const CHECK: &str = "machines/workers";

fn repairs_an_unhealthy_machine(split: bool) {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    let mut salve = enforce(&cluster).split_if(split).start();
    let healthy = json!({"expectedMachines": 5, "currentHealthy": 5, "remediationsAllowed": 2});
    wait_for_status(&cluster, MHC, CHECK, healthy.clone());
    let uid = pool.machine("workers-3")["metadata"]["uid"].take();

    cluster.break_node("workers-3");
    wait_for_deleted(&pool, &["workers-3"]);
    let act = salve.wait_for_decision(json!({"verdict": "act"}));
    let expected = json!({
        "cluster": "lab",
        "target": {"kind": "Machine", "namespace": "machines", "name": "workers-3", "uid": uid},
        "finding": "node-condition",
        "action": "replace-machine",
        "policy": CHECK,
        "dryRun": false,
    });
    assert!(contains(&act, &expected), "{act}");
    assert_eq!(wait_for_outcome(&salve, &act)["result"], "done");
    wait_for_status(&cluster, MHC, CHECK, json!({"currentHealthy": 4, "remediationsAllowed": 1}));
    let event = json!({"reason": "MachineDeleted", "involvedObject": {"name": "workers-3"}});
    wait_until("an Event", || cluster.list(EVENT).iter().any(|posted| contains(posted, &event)));

    let _controller = pool.run_controller(Fate::Healthy);
    wait_for_status(&cluster, MHC, CHECK, healthy);
    let decisions = salve.stop_and_replay();
    assert_eq!(with_verdict(&decisions, "act"), [&act]);
    assert_eq!(deletions(&cluster), ["workers-3"]);
    assert_eq!(cluster.denials(), []);
}

#[test]
fn one_process_repairs_an_unhealthy_machine() {
    repairs_an_unhealthy_machine(false);
}

#[test]
fn three_processes_repair_an_unhealthy_machine() {
    repairs_an_unhealthy_machine(true);
}

#[test]
fn the_default_mode_writes_nothing_even_with_every_right() {
    let cluster = Cluster::start();
    workers(&cluster, 5, "40%");
    cluster.break_node("workers-0");
    let mut salve = Salve::on(&cluster).admin().start();
    assert_eq!(salve.wait_for_decision(acted("workers-0", "replace-machine"))["dryRun"], true);
    salve.stop_and_replay();
    assert_eq!(cluster.writes(), []);
}

#[test]
fn a_policy_file_applies_to_a_crd_that_is_installed_later() {
    let cluster = Cluster::start();
    let rule = json!({"type": "Ready", "status": "Unknown", "timeout": "5m"});
    let check = object(MHC, CHECK, json!({"selector": {}, "unhealthyConditions": [rule]}));
    let mut salve = enforce(&cluster).policy(check).start();

    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 3);
    cluster.break_node("workers-1");
    wait_for_deleted(&pool, &["workers-1"]);
    salve.stop_and_replay();
}

#[test]
fn status_is_written_only_when_it_changes() {
    let cluster = Cluster::start();
    workers(&cluster, 5, "40%");
    let mut salve = enforce(&cluster).start();
    wait_for_status(&cluster, MHC, CHECK, json!({"currentHealthy": 5}));

    for beat in 0..20 {
        annotate(&cluster, NODE, "workers-0", "heartbeat", json!(beat.to_string()));
    }
    salve.process(Service::Planner).restart();
    salve.wait_ready();
    cluster.set_condition("workers-0", "Ready", "False", 0);
    wait_for_status(&cluster, MHC, CHECK, json!({"currentHealthy": 4}));
    salve.stop_and_replay();

    let writes: Vec<_> = cluster.writes().into_iter().filter(|write| write.subresource == "status").collect();
    assert_eq!(writes.len(), 2, "{writes:?}");
}

#[test]
fn bare_metal_is_annotated_or_handed_to_a_template() {
    let cluster = Cluster::start();
    cluster.install(Crds::Remediation);
    let annotated = workers(&cluster, 2, "100%");
    annotate(&cluster, MHC, CHECK, "machine.openshift.io/remediation-strategy", json!("external-baremetal"));

    let templated = Pool::create(&cluster, Family::OpenShift, "metal", 2);
    let request = json!({"strategy": {"type": "Reboot", "retryLimit": 2}});
    cluster.create(&object(
        METAL3_REMEDIATION_TEMPLATE,
        "machines/reboot",
        json!({"template": {"spec": request}}),
    ));
    let mut check = templated.health_check(Value::Null);
    let Kind { api_version, kind } = METAL3_REMEDIATION_TEMPLATE;
    check["spec"]["remediationTemplate"] = json!({"apiVersion": api_version, "kind": kind, "name": "reboot"});
    cluster.create(&check);

    let mut salve = enforce(&cluster).start();
    cluster.break_node("workers-0");
    cluster.break_node("metal-0");
    wait_for("the annotation", || {
        annotation(&cluster, MACHINE, "machines/workers-0", "host.metal3.io/external-remediation")
    });
    let created = wait_for("the request", || cluster.get(METAL3_REMEDIATION, "machines/metal-0"));
    assert_eq!(created["spec"], request);
    assert_eq!(
        created["metadata"]["ownerReferences"][0]["uid"],
        templated.machine("metal-0")["metadata"]["uid"]
    );
    assert_eq!(created["metadata"]["annotations"]["machine.openshift.io/cloned-from-name"], "reboot");

    cluster.heal_node("metal-0");
    wait_until("the request's withdrawal", || cluster.is_deleted(METAL3_REMEDIATION, "machines/metal-0"));
    salve.stop_and_replay();
    wait_for_deleted(&annotated, &[]);
    wait_for_deleted(&templated, &[]);
}

#[test]
fn a_closed_gate_shows_in_the_status_and_as_an_event() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 1, "40%");
    for _ in 0..4 {
        pool.grow(Fate::Provisioning);
    }
    let mut salve = enforce(&cluster).start();
    let status = wait_for_status(&cluster, MHC, CHECK, json!({"expectedMachines": 5, "currentHealthy": 1}));
    let allowed = find_condition(&status["conditions"], "RemediationAllowed");
    let closed = json!({"status": "False", "severity": "Warning", "reason": "TooManyUnhealthy"});
    assert!(contains(allowed, &closed), "{status}");

    cluster.break_node("workers-0");
    let hold = salve.wait_for_decision(held("workers-0", "short-circuit"));
    assert!(contains(&hold["numbers"], &json!({"unhealthy": 5, "total": 5, "limit": 2})), "{hold}");
    let event = json!({"reason": "RemediationRestricted", "involvedObject": {"name": "workers"}});
    wait_until("an Event", || cluster.list(EVENT).iter().any(|posted| contains(posted, &event)));
    salve.stop_and_replay();
    wait_for_deleted(&pool, &[]);
}

fn legacy_pool(cluster: &Cluster, name: &str, size: usize, extra: Value) -> Pool {
    cluster.install(Crds::OpenShiftLegacy);
    let pool = Pool::create(cluster, Family::OpenShift, name, size);
    let mut check = pool.health_check(Value::Null);
    merge(&mut check, json!({"apiVersion": LEGACY_MHC.api_version, "spec": extra}));
    cluster.create(&check);
    pool
}

#[test]
fn the_check_of_2019_reboots_on_request_and_spares_masters() {
    let cluster = Cluster::start();
    let deleting = legacy_pool(&cluster, "workers", 3, json!({}));
    let rebooting = legacy_pool(&cluster, "metal", 2, json!({"remediationStrategy": "reboot"}));
    label(&cluster, NODE, "workers-0", "node-role.kubernetes.io/master", "");
    for node in ["workers-0", "workers-1", "metal-0"] {
        cluster.break_node(node);
    }

    let mut salve = enforce_unpaced(&cluster).start();
    wait_for("the reboot annotation", || {
        annotation(&cluster, NODE, "metal-0", "healthchecking.openshift.io/machine-remediation-reboot")
    });
    wait_for_deleted(&deleting, &["workers-1"]);
    wait_for_status(&cluster, LEGACY_MHC, CHECK, json!({"expectedMachines": 3, "currentHealthy": 1}));
    assert_eq!(with_verdict(&salve.stop_and_replay(), "act").len(), 2);
    wait_for_deleted(&rebooting, &[]);
}

#[test]
fn the_strictest_machine_disruption_budget_wins() {
    let cluster = Cluster::start();
    let pool = legacy_pool(&cluster, "workers", 5, json!({}));
    let selector = json!({"matchLabels": {"pool": "workers"}});
    cluster.create(&object(MDB, "machines/lax", json!({"selector": selector, "maxUnavailable": 4})));
    cluster.create(&object(MDB, "machines/strict", json!({"selector": selector, "minAvailable": 5})));
    let mut salve = enforce_unpaced(&cluster).start();
    let counts =
        json!({"expectedMachines": 5, "currentHealthy": 5, "desiredHealthy": 1, "disruptionsAllowed": 4});
    wait_for_status(&cluster, MDB, "machines/lax", counts);

    // Its node is Ready, so replacing it takes a serving machine away.
    cluster.patch_status(MACHINE, "machines/workers-0", &json!({"phase": "Failed"}));
    let hold = salve.wait_for_decision(held("workers-0", "budget"));
    assert!(hold["message"].as_str().unwrap().contains("strict"), "{hold}");
    wait_for_deleted(&pool, &[]);

    cluster.patch(MDB, "machines/strict", &json!({"spec": {"minAvailable": 3}}));
    wait_for_deleted(&pool, &["workers-0"]);
    salve.stop_and_replay();
}

#[test]
fn a_command_spares_a_new_machine_of_the_same_name() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    let mut salve = enforce(&cluster).split().start();
    wait_for_status(&cluster, MHC, CHECK, json!({"currentHealthy": 5}));

    salve.process(Service::Executor).freeze();
    cluster.break_node("workers-0");
    let act = salve.wait_for_decision(acted("workers-0", "replace-machine"));
    // The planner hears nothing of the swap, and the node is still down: only the UID tells them apart.
    salve.process(Service::Watcher).freeze();
    cluster.remove(MACHINE, "machines/workers-0");
    pool.add("workers-0", Fate::Provisioning);
    cluster.patch_status(MACHINE, "machines/workers-0", &json!({"nodeRef": {"name": "workers-0"}}));
    salve.process(Service::Executor).thaw();

    wait_for_outcome(&salve, &act);
    wait_for_deleted(&pool, &[]);
    cluster.heal_node("workers-0");
    salve.process(Service::Watcher).thaw();
    salve.stop_and_replay();
}
