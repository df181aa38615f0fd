//! An agent's gate, with its hub and without.

use salve_lab::kinds::{DEPLOYMENT, Kind};
use salve_lab::objects::name_of;
use salve_lab::{json, wait_until};

use crate::support::drains::install_with_gate;
use crate::support::hub::Bus;
use crate::support::workloads::{object, pods, wait_for_pods, workload};
use crate::support::{Node, Release, cluster};

#[test]
fn unprotected_pods_still_drain_and_kubectl_alone_opens_the_gate() {
    Node::named("node-4").join("apps");
    let mut bus = Bus::start();
    let hub = Release::install("hub", json!({"shape": "hub", "nats": bus.values}));
    let agent = install_with_gate(
        cluster(),
        "agent",
        json!({"shape": "agent", "cluster": "eu-1", "nats": bus.values}),
    );
    let budget = json!({"targets": "Pods", "selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 1});
    cluster().create(&object(Kind::new("salve.dev/v1alpha1", "DisruptionBudget"), "web", budget));
    for (name, replicas) in [("web", 3), ("batch", 2)] {
        cluster().create(&workload(DEPLOYMENT, name, replicas, "apps", json!({})));
    }
    wait_for_pods("app=batch", 2);
    let web = wait_for_pods("app=web", 3);
    wait_for_pods("app.kubernetes.io/component=gate", 2);
    agent.wait_for_gate();
    cluster().kubectl(&["cordon", "node-4"]);
    wait_until("the hub to grant an eviction", || cluster().evict(&name_of(&web[0])).is_success());
    hub.wait_for_decision(json!({"cluster": "eu-1", "verdict": "act", "action": "evict"}));

    bus.server.kill();
    let mut drain = cluster().spawn_kubectl(&["drain", "node-4"]);
    wait_for_pods("app=batch", 0);
    wait_until("kubectl to be told the way out", || drain.stderr().contains("salve.dev/gate=open"));
    wait_for_pods("app=web", 2);

    let name = web[1]["metadata"]["name"].as_str().unwrap();
    cluster().kubectl(&["annotate", "pod", name, "salve.dev/gate=open"]);
    assert_eq!(name_of(&wait_for_pods("app=web", 1)[0]), name_of(&web[2]));
    cluster().apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "agent", "name": "salve"}, "data": {"gate": "open"}}));
    assert!(drain.wait().success());
    assert!(pods("app=web").iter().all(|pod| pod["spec"]["nodeName"].is_null()));
    agent.assert_nothing_was_denied();
}
