//! `salve maintain` on a real API server. The test plays the rebooter.

use salve_lab::kinds::NODE;
use salve_lab::objects::node;

use super::*;
use crate::support::{Service, chart};

const START: [&str; 9] =
    ["maintain", "start", "patch", "-l", "pool in (web)", "--action", "reboot", "--reason", "a new kernel"];

fn four_nodes(reboot_timeout: &str) -> Cluster {
    let cluster = Cluster::start();
    chart::install_crds(&cluster);
    for name in ["web-0", "web-1", "web-2", "web-3"] {
        cluster.create(&node(name, &[("pool", "web")]));
        cluster.patch_status(
            NODE,
            name,
            &json!({"nodeInfo": {"bootID": format!("old-{name}"), "kernelVersion": "6.1"}}),
        );
    }
    let steps = json!([{"action": "reboot-machine", "timeout": reboot_timeout}]);
    cluster.apply(&own(
        "RemediationPolicy",
        "web",
        json!({"selector": {}, "maxUnhealthy": "100%", "steps": steps}),
    ));
    cluster
}

fn reboot(cluster: &Cluster, name: &str) {
    wait_until("the request", || annotation(cluster, NODE, name, "salve.dev/reboot").is_some());
    cluster.patch_status(
        NODE,
        name,
        &json!({"nodeInfo": {"bootID": format!("new-{name}"), "kernelVersion": "6.2"}}),
    );
}

fn cordoned(cluster: &Cluster) -> usize {
    cluster.list(NODE).iter().filter(|node| node["spec"]["unschedulable"] == true).count()
}

#[test]
fn a_campaign_is_previewed_outlives_its_planner_and_proves_each_reboot() {
    let cluster = four_nodes("10m");
    let mut salve = enforce_unpaced(&cluster).tokens().split().start();
    let preview = |format| salve.ask(&[&START[..], &["--dry-run", "-o", format]].concat());
    wait_until("the cluster to be seen", || preview("table").stdout.contains("4 Nodes: 4 in 2 rounds"));
    let rounds: Vec<_> =
        preview("json").success().json_lines().iter().map(|node| node["round"].clone()).collect();
    assert_eq!(rounds, [1, 2, 2, 2]);
    assert_eq!(salve.ask(&["maintain", "status"]).success().stdout, "");

    salve.ask(&START).success();
    salve.wait_for_decision(acted("web-0", "reboot-machine"));
    let status = salve.ask(&["status"]).success().stdout;
    assert!(status.contains("Node web-0 in lab, the canary, is not done"), "{status}");
    salve.process(Service::Planner).kill();
    salve.process(Service::Planner).restart();
    salve.wait_ready();
    for name in ["web-0", "web-1", "web-2", "web-3"] {
        reboot(&cluster, name);
    }

    let ended =
        salve.ask(&["maintain", "status", "patch", "--wait", "-o", "json"]).success().json_lines().remove(0);
    let proof = json!({"state": "done", "before": {"bootId": "old-web-0", "kernel": "6.1"}, "after": {"bootId": "new-web-0", "kernel": "6.2"}});
    assert!(
        contains(&ended, &json!({"state": "finished", "done": 4, "actor": "on-call"}))
            && contains(&ended["nodes"][0], &proof),
        "{ended}"
    );
    assert_eq!(cordoned(&cluster), 0);
    let decisions = salve.stop_and_replay();
    let is_end = |decision: &Value| {
        contains(
            decision,
            &json!({"target": {"kind": "Campaign"}, "verdict": "resolve", "numbers": {"done": 4}}),
        )
    };
    assert!(decisions.iter().any(is_end));
    assert!(
        salve.read(&["maintain", "status", "patch"]).success().stdout.contains("its kernel from 6.1 to 6.2")
    );
}

#[test]
fn a_failure_stops_it_with_exit_code_1_and_cancelling_leaves_no_cordon() {
    let cluster = four_nodes("1s");
    let mut salve = enforce_unpaced(&cluster).tokens().start();
    for (flag, value, words) in [
        ("-l", "pool=none", "no Node has"),
        ("-l", "pool=", "no Node has"),
        ("-l", "a b", "not a term"),
        ("--action", "fence", "can reboot"),
    ] {
        let mut arguments = START;
        arguments[START.iter().position(|it| *it == flag).unwrap() + 1] = value;
        let refused = salve.ask(&arguments);
        assert!(refused.code == 2 && refused.stderr.contains(words), "{}", refused.stderr);
    }
    wait_until("the cluster to be seen", || salve.ask(&[&START[..], &["--dry-run"]].concat()).code == 0);

    let waited = salve.ask(&[&START[..], &["--wait"]].concat());
    assert!(waited.code == 1 && waited.stdout.contains("No reboot was seen in 1s"), "{}", waited.stdout);
    assert_eq!((cordoned(&cluster), annotation(&cluster, NODE, "web-0", "salve.dev/reboot")), (0, None));

    // Without a kubelet it never stops.
    let mut pod = objects::pod("apps", "slow", "web-1");
    pod["metadata"]["ownerReferences"] = objects::controlled_by("apps/v1", "ReplicaSet", "slow");
    cluster.create(&pod);
    salve.ask(&["maintain", "resume", "patch", "--reason", "the agent is installed"]).success();
    salve.wait_for_decision(acted("web-1", "drain"));
    salve.ask(&["maintain", "cancel", "patch", "--reason", "not today"]).success();
    let waited = salve.ask(&["maintain", "status", "patch", "--wait"]);
    assert!(waited.code == 1 && waited.stdout.contains("is cancelled"), "{}", waited.stdout);
    assert_eq!(cordoned(&cluster), 0);
    assert_eq!(with_verdict(&salve.stop_and_replay(), "escalate").len(), 1);
}

#[test]
fn both_spellings_of_an_action_mean_the_same() {
    let cluster = four_nodes("10m");
    let salve = enforce_unpaced(&cluster).tokens().executor_arg("--allow=reboot,withdraw").start();
    for (name, action) in [("web-0", "reboot"), ("web-1", "reboot-machine")] {
        wait_until("the request to be taken", || {
            salve.ask(&["request", name, "--action", action, "--reason", "a test"]).code == 0
        });
        reboot(&cluster, name);
    }
}
