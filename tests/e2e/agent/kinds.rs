//! Salve's own kinds on the API server, and policies that go bad there.

use salve_adapters::input::Document;
use salve_lab::kinds::*;
use salve_lab::objects::name_of;
use salve_lab::*;
use salve_proto::wire::Body;

use crate::support::Salve;

fn body(object: &Value) -> Body {
    let mut object = object.clone();
    merge(&mut object, json!({"metadata": {"generation": null}}));
    salve_adapters::policies(&[Document::live(object)]).unwrap().remove(0).body
}

#[test]
fn the_manuals_examples_mean_the_same_after_the_api_server_has_stored_them() {
    let cluster = Cluster::start();
    salve_proto::kinds::crds().iter().for_each(|crd| drop(cluster.apply(crd)));
    let mut stored = Vec::new();
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|page| page.extension() == Some("md".as_ref())) {
        let manual = std::fs::read_to_string(page).unwrap();
        let examples =
            manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).flat_map(yaml);
        for example in examples.filter(|example| example["apiVersion"] == "salve.dev/v1alpha1") {
            assert_eq!(body(&cluster.apply(&example)), body(&example), "{}", name_of(&example));
            stored.push(example);
        }
    }
    assert!(stored.len() >= 4);

    let path = "/apis/salve.dev/v1alpha1/remediationpolicies?dryRun=All&fieldValidation=Strict";
    for mistake in
        [json!({"maxUnhealty": 1}), json!({"maxUnhealthy": "140%"}), json!({"steps": [{"action": "rebot"}]})]
    {
        let mut policy =
            stored.iter().find(|example| example["kind"] == "RemediationPolicy").unwrap().clone();
        merge(&mut policy, json!({"metadata": {"name": "mistaken"}, "spec": mistake}));
        assert!([400, 422].contains(&cluster.request("POST", path, Some(&policy)).status), "{mistake}");
    }
}

#[test]
fn a_policy_that_goes_bad_is_reported_and_its_last_good_limit_holds() {
    let cluster = Cluster::start();
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 3);
    cluster.create(&pool.health_check(json!(0)));
    let mut salve = Salve::on(&cluster).mode("enforce").start();
    wait_until("the first status", || {
        cluster.object(MHC, "machines/workers")["status"]["expectedMachines"] == 3
    });

    cluster.patch(MHC, "machines/workers", &json!({"spec": {"maxUnhealthy": null, "maxUnhealty": 0}}));
    let report = salve.wait_for_decision(json!({"verdict": "escalate", "target": {"name": "workers"}}));
    assert!(report["message"].as_str().unwrap().contains("`maxUnhealthy`"), "{report}");
    cluster.break_node("workers-0");
    salve.wait_for_decision(json!({"verdict": "hold", "guard": "short-circuit", "numbers": {"limit": 0}}));

    cluster.patch(MHC, "machines/workers", &json!({"spec": {"maxUnhealthy": 0, "maxUnhealty": null}}));
    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": "workers"}}));
    salve.stop_and_replay();
    assert_eq!(pool.deleted(), [] as [&str; 0]);
}

#[test]
fn a_check_moved_to_a_file_repairs_once_kubectl_resumes_the_cluster() {
    let cluster = Cluster::start();
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 3);
    cluster.create(&pool.health_check(json!(1)));
    let saved = cluster.kubectl(&["get", "machinehealthchecks.machine.openshift.io", "-A", "-o", "yaml"]);
    cluster.remove(MHC, "machines/workers");
    cluster.kubectl(&["-n", "default", "create", "configmap", "salve", "--from-literal=paused=true"]);
    cluster.break_node("workers-0");
    let mut salve = Salve::on(&cluster).mode("enforce").policy(saved).start();
    salve.wait_for_decision(json!({"verdict": "hold", "guard": "paused"}));
    assert_eq!(pool.deleted(), [] as [&str; 0]);

    cluster.kubectl(&["-n", "default", "delete", "configmap", "salve"]);
    wait_until("the repair", || pool.deleted() == ["workers-0"]);
    salve.stop_and_replay();
}
