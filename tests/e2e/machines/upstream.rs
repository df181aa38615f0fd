//! The projects' own CRDs and samples, unchanged. Their schemas check and prune what Salve writes.

use salve_lab::kinds::*;
use salve_lab::objects::find_condition;

use super::*;

fn cluster_with(crds: &[&str]) -> Cluster {
    let cluster = Cluster::start();
    for crd in crds {
        cluster.apply_file(corpus(&format!("machines/crds/{crd}.yaml")));
    }
    cluster
}

fn sample(file: &str, namespace: Option<&str>) -> Value {
    let text = std::fs::read_to_string(corpus(&format!("machines/samples/{file}.yaml"))).unwrap();
    let mut sample = yaml(&text.replace("${CLUSTER_NAME}", "workload")).remove(0);
    merge(&mut sample, json!({"metadata": {"namespace": namespace}}));
    sample
}

#[track_caller]
fn assert_no_write_was_rejected(cluster: &Cluster) {
    let rejected = |write: &Write| matches!(write.code, 400 | 403 | 422);
    assert_eq!(cluster.writes().into_iter().filter(rejected).collect::<Vec<_>>(), []);
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn openshifts_termination_handler_deletes_a_reclaimed_spot_machine() {
    let cluster = cluster_with(&["openshift-machine", "openshift-machinehealthcheck"]);
    let pool = Pool::create(&cluster, Family::OpenShift, "spot", 2);
    label(&cluster, MACHINE, "machines/spot-0", "machine.openshift.io/interruptible-instance", "");
    cluster.create(&sample("openshift-mhc-termination-handler", Some("machines")));
    let check = "machines/machine-api-termination-handler";
    let mut salve = enforce(&cluster).start();
    wait_for_status(&cluster, MHC, check, json!({"expectedMachines": 1, "currentHealthy": 1}));

    cluster.set_condition("spot-1", "Terminating", "True", 1);
    cluster.set_condition("spot-0", "Terminating", "True", 1);
    wait_for_deleted(&pool, &["spot-0"]);
    wait_for_status(&cluster, MHC, check, json!({"currentHealthy": 0}));
    salve.stop_and_replay();
    assert_no_write_was_rejected(&cluster);
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn cluster_apis_worker_sample_marks_a_machine_for_its_owner() {
    let cluster = cluster_with(&["capi-machine", "capi-machinehealthcheck"]);
    let pool = Pool::create(&cluster, Family::ClusterApi, "workers", 2);
    label(&cluster, CAPI_MACHINE, "machines/workers-0", "e2e.remediation.label", "");
    cluster.create(&sample("capi-v1beta2-mhc-workers", Some("machines")));
    let mut salve = enforce(&cluster).secrets_in("machines").start();

    cluster.set_condition("workers-0", "e2e.remediation.condition", "False", 60);
    wait_for_deleted(&pool, &["workers-0"]);
    let counts = json!({"expectedMachines": 1, "currentHealthy": 0, "targets": ["workers-0"]});
    let status = wait_for_status(&cluster, CAPI_MHC, "machines/workload-mhc-0", counts);
    assert_eq!(find_condition(&status["conditions"], "RemediationAllowed")["status"], "True");
    salve.stop_and_replay();
    assert_no_write_was_rejected(&cluster);
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn the_node_health_check_sample_asks_self_node_remediation() {
    let cluster = cluster_with(&["nodehealthcheck", "selfnoderemediation", "selfnoderemediationtemplate"]);
    for node in ["a", "b", "c"] {
        cluster.add_node(node, &[("node-role.kubernetes.io/worker", "")]);
    }
    let check = cluster.create(&sample("nodehealthcheck", None));
    let mut template = sample("selfnoderemediationtemplate", Some("openshift-operators"));
    template["metadata"]["name"] = check["spec"]["remediationTemplate"]["name"].clone();
    cluster.create(&template);
    let mut salve = enforce(&cluster).start();

    cluster.break_node("a");
    let request = wait_for("the request", || cluster.get(SELF_NODE_REMEDIATION, "openshift-operators/a"));
    assert_eq!(request["spec"]["remediationStrategy"], "Automatic");
    let counts = json!({"observedNodes": 3, "healthyNodes": 2, "phase": "Remediating"});
    assert_eq!(
        wait_for_status(&cluster, NHC, "nodehealthcheck-sample", counts)["unhealthyNodes"][0]["name"],
        "a"
    );
    salve.stop_and_replay();
    assert_no_write_was_rejected(&cluster);
}
