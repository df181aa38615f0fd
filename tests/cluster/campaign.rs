//! `salve maintain` reboots every node under a real MongoDB set, with policies from a mounted ConfigMap.

use salve_lab::kinds::{CONFIG_MAP, Kind};
use salve_lab::mongodb::{NAMESPACE, PodSet};
use salve_lab::objects::{items, named};
use salve_lab::{Value, contains, json, wait_until};

use crate::support::controllers::{remediation_step, run_remediator};
use crate::support::workloads::{object, spread_over, wait_for_pods};
use crate::support::{Node, Release, cluster, mongodb, policy};

const LABEL: &str = "app.kubernetes.io/instance=shop";

fn push_policies(pool: &str) {
    let own = |kind| Kind::new("salve.dev/v1alpha1", kind);
    let limits = object(own("FleetPolicy"), "limits", json!({"coolDown": "0s", "maxInFlight": 1}));
    let database =
        object(own("DatabasePolicy"), &format!("{NAMESPACE}/shop"), json!({"name": "shop", "mongodb": {}}));
    let mut files = named(CONFIG_MAP, "salve/from-git");
    files["data"] =
        json!({"limits.json": limits.to_string(), "database.json": database.to_string(), "pool.json": pool});
    cluster().apply(&files);
}

/// A kubelet brings a ConfigMap up to date within a minute, or at once when its pod changes.
fn hurry_kubelet(salve: &Release, word: &str) {
    cluster().kubectl(&["annotate", "--namespace", "salve", "pod", "salve-0", &format!("{word}=yes")]);
    assert_eq!(salve.leader()["status"]["containerStatuses"][0]["restartCount"], 0);
}

#[test]
fn every_node_reboots_no_write_is_lost_and_one_that_dies_midway_is_repaired_first() {
    mongodb::prepare();
    let nodes = ["node-2", "node-3", "node-4"].map(Node::named);
    nodes.iter().for_each(|node| node.join("shop"));
    let set = PodSet::create(cluster(), "shop", json!({}), spread_over("shop", LABEL), json!({}));
    wait_for_pods(LABEL, 3);
    let [idle] = Node::pool("shop");
    // No member may move here, so that its death costs the set nothing.
    idle.patch(json!({"spec": {"taints": [{"key": "idle", "effect": "NoSchedule"}]}}));
    set.initiate();
    let writer = set.writer();

    let steps = json!([remediation_step(), {"action": "reboot"}]);
    push_policies(&policy("elsewhere", json!({"steps": steps})).to_string());
    let agents = json!({"enabled": true, "nodeSelector": {"pool": "shop"}});
    let values = json!({"policiesConfigMap": "from-git", "nodeAgent": agents, "rbac": {"secretNamespaces": [NAMESPACE]}});
    let salve = Release::install("salve", values);
    wait_for_pods("app.kubernetes.io/component=node-agent", 4);
    salve.leader();
    push_policies("{\"kind\": ");
    hurry_kubelet(&salve, "wrong");
    let page = salve.wait_for_decision(json!({"verdict": "escalate", "finding": "invalid-policy"}));
    push_policies(&policy("shop", json!({"steps": steps})).to_string());
    hurry_kubelet(&salve, "right");
    salve.wait_for_decision(json!({"verdict": "resolve", "incident": page["incident"]}));

    let status =
        || salve.ask(&["maintain", "status", "patch", "-o", "json"]).success().json_lines().remove(0);
    let boots = Vec::from_iter(nodes.iter().chain([&idle]).map(|node| (node, node.boot_id())));
    salve
        .ask(&["maintain", "start", "patch", "-l", "pool=shop", "--action", "reboot", "--reason", "a test"])
        .success();
    wait_until("the canary and a member to be done", || status()["done"] == 2);
    let (_remediator, boot_id) = (run_remediator(&idle), idle.boot_id());
    idle.power_off();
    idle.wait_for_boot_after(&boot_id);
    for done in 3..=4 {
        wait_until("the next node to be done", || status()["done"].as_u64() >= Some(done));
    }
    salve.ask(&["maintain", "status", "patch", "--wait"]).success();

    let ended = status();
    for (node, before) in boots {
        let proof = items(&ended["nodes"]).iter().find(|it| it["node"] == node.name).unwrap();
        assert_eq!(proof["before"]["bootId"], before);
        assert!(
            proof["after"]["bootId"] != before && node.boot_id() != before && !node.is_cordoned(),
            "{proof}"
        );
    }
    let decisions = salve.decisions();
    let place = |pattern: Value| decisions.iter().rposition(|decision| contains(decision, &pattern)).unwrap();
    let repair =
        place(json!({"verdict": "act", "action": "remediate-externally", "target": {"name": idle.name}}));
    assert!(repair < place(json!({"verdict": "act", "action": "cordon", "finding": "maintenance"})));
    assert!(
        place(json!({"verdict": "act", "action": "step-down"}))
            < place(json!({"verdict": "act", "action": "drain"}))
    );
    set.wait_for_serving(3);
    writer.wait_for_progress();
    assert_eq!(writer.lost_writes(), [0; 0]);
    salve.replay();
}
