//! Pod repairs on the real API server. The lab plays the kubelet and the workload's controller.

use salve_lab::kinds::{PDB, POD};
use salve_lab::pods::{self, Condition, owned_pod};
use salve_lab::{Cluster, Value, json, wait_until};

use crate::support::Salve;

pub fn workload_policy(namespace: &str) -> Value {
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": "WorkloadPolicy",
           "metadata": {"namespace": namespace, "name": "all"}, "spec": {"selector": {}, "timeout": "10s"}})
}

/// The pods that the API server evicted for Salve, in order.
pub fn evicted(cluster: &Cluster) -> Vec<String> {
    let writes = cluster.writes().into_iter();
    writes
        .filter(|write| write.subresource == "eviction" && write.code < 300)
        .map(|write| write.name)
        .collect()
}

fn add_web_pods(cluster: &Cluster, conditions: &[Condition]) {
    for (index, condition) in conditions.iter().enumerate() {
        cluster.create(&owned_pod(
            "shop",
            &format!("web-{index}"),
            "web",
            &format!("workers-{index}"),
            *condition,
        ));
    }
}

#[test]
fn a_restart_loop_is_evicted_once_its_disruption_budget_allows_and_a_bare_pod_never() {
    let cluster = Cluster::start();
    add_web_pods(&cluster, &[Condition::RestartLoop, Condition::Healthy]);
    let mut bare = owned_pod("shop", "bare", "bare", "workers-0", Condition::CrashLoop);
    bare["metadata"]["ownerReferences"] = json!([]);
    cluster.create(&bare);
    cluster.create(&owned_pod("other", "unselected", "job", "workers-0", Condition::CrashLoop));
    let budget = |allowed: u32| json!({"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 2, "desiredHealthy": 2 - allowed, "expectedPods": 2});
    cluster.create(&json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": "shop", "name": "web"},
        "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}, "status": budget(0),
    }));

    let mut salve = Salve::on(&cluster).mode("enforce").policy(workload_policy("shop")).start();
    salve.wait_for_decision(json!({"verdict": "act", "action": "restart-pod", "finding": "restart-loop"}));
    salve.wait_for_decision(
        json!({"verdict": "escalate", "finding": "crash-loop", "target": {"name": "bare"}}),
    );
    salve.wait_for_decision(json!({"verdict": "hold", "target": {"name": "unselected"}}));
    wait_until("the budget refuses the eviction", || cluster.writes().iter().any(|write| write.code == 429));
    assert_eq!(pods::terminating(&cluster), [""; 0]);

    cluster.patch_status(PDB, "shop/web", &budget(1));
    wait_until("the pod is evicted", || cluster.is_deleted(POD, "shop/web-0"));
    salve.stop_and_replay();
    assert_eq!(evicted(&cluster), ["web-0"]);
    assert!(cluster.writes().iter().all(|write| write.verb != "delete"));
}

#[test]
fn pods_with_huge_image_names_are_escalated_and_published_like_any_other() {
    let cluster = Cluster::start();
    for (name, image) in [
        ("long", "x".repeat(400_000)),
        ("longer", "y".repeat(600_000)),
        ("unprintable", "\u{1}".repeat(95_000)),
    ] {
        let mut pod = owned_pod("shop", name, name, "workers-0", Condition::CrashLoop);
        pod["spec"]["containers"][0]["image"] = image.into();
        pod["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "InvalidImageName"}});
        cluster.create(&pod);
    }
    let mut salve = Salve::on(&cluster).split().mode("enforce").policy(workload_policy("shop")).start();
    let escalations = || salve.matching(json!({"verdict": "escalate", "finding": "image-pull"}));
    wait_until("three escalations", || escalations().len() == 3);
    assert!(escalations().iter().all(|it| it["message"].as_str().unwrap().len() < 1000));
    wait_until("the feed to be published", || salve.metric("salve_feed_lag_records") == Some(0.0));
    salve.stop_and_replay();
}
