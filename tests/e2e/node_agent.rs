//! `salve node-agent` under the chart's role and admission policy. Its reboot command only writes a line to a file.

use std::path::PathBuf;
use std::process::Command;

use salve_lab::kinds::*;
use salve_lab::*;

use crate::machines::{annotate, annotation};
use crate::support::{chart, command, run, salve, text};

const REBOOT: &str = "salve.dev/reboot";
const REBOOTING: &str = "salve.dev/rebooting";

/// The Nodes `own` and `other`, and the credentials of the agent's pod on `own`.
fn install(cluster: &Cluster, folder: &TempDir) -> PathBuf {
    chart::install(cluster, "salve", &json!({"mode": "enforce", "nodeAgent": {"enabled": true}}));
    cluster.add_node("own", &[]);
    cluster.add_node("other", &[]);
    let mut pod = objects::pod(chart::NAMESPACE, "agent", "own");
    pod["spec"]["serviceAccountName"] = "salve-node-agent".into();
    cluster.create(&pod);
    let token =
        ["create", "token", "salve-node-agent", "--bound-object-kind=Pod", "--bound-object-name=agent"];
    let token = cluster.kubectl(&[&["--namespace", chart::NAMESPACE], &token[..]].concat());
    let mut kubeconfig = yaml(&std::fs::read_to_string(cluster.kubeconfig()).unwrap()).remove(0);
    kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
    write_file(folder, "kubeconfig", kubeconfig.to_string())
}

#[test]
fn each_request_runs_the_command_once_and_stands_until_the_boot_id_changes() {
    let (cluster, folder) = (Cluster::start(), scratch());
    let (kubeconfig, record) = (install(&cluster, &folder), write_file(&folder, "reboots", ""));
    let stand_in = format!("sh -c 'echo asked >>$0' {}", text(&record));
    let mut agent = command();
    agent.args([
        "node-agent",
        "--node=own",
        "--kubeconfig",
        text(&kubeconfig),
        "--reboot-command",
        &stand_in,
    ]);
    let mut agent = Process::spawn("node-agent", agent);
    let reboots = || std::fs::read_to_string(&record).unwrap().lines().count();
    let has = |node, key| annotation(&cluster, NODE, node, key).is_some();

    for node in ["other", "own"] {
        annotate(&cluster, NODE, node, REBOOT, json!(""));
    }
    agent.wait_until("the command", || reboots() == 1);
    // An agent that has started again finds the request still standing. It has looked by the time it watches.
    let lists = || {
        cluster
            .kubectl(&["get", "--raw", "/metrics"])
            .lines()
            .filter(|line| is_node_list(line))
            .collect::<String>()
    };
    let before = lists();
    agent.restart();
    agent.wait_until("its first look", || lists() != before);
    assert!(has("own", REBOOT));
    cluster.reboot_node("own");
    agent.wait_until("the request to be met", || !has("own", REBOOT) && !has("own", REBOOTING));
    assert_eq!(reboots(), 1);

    annotate(&cluster, NODE, "own", REBOOT, json!(""));
    agent.wait_until("the second command", || reboots() == 2);
    annotate(&cluster, NODE, "own", REBOOT, Value::Null);
    agent.wait_until("the withdrawal to be seen", || !has("own", REBOOTING));

    // The host was down when it was asked, and has booted since.
    let late = json!({REBOOT: "", "salve.dev/reboot-from": "an-earlier-boot"});
    cluster.patch(NODE, "own", &json!({"metadata": {"annotations": late}}));
    agent.wait_until("the late request to be met", || !has("own", REBOOT));
    assert!(agent.terminate().success());
    assert_eq!((reboots(), has("other", REBOOT), has("other", REBOOTING)), (2, true, false));
}

fn is_node_list(metric: &str) -> bool {
    ["apiserver_request_total", r#"resource="nodes""#, r#"verb="LIST""#]
        .iter()
        .all(|part| metric.contains(part))
}

#[test]
fn its_token_can_change_only_the_reboot_annotations_of_its_own_node() {
    let (cluster, folder) = (Cluster::start(), scratch());
    let kubeconfig = install(&cluster, &folder);
    let patch = |node: &str, patch: &Value| {
        let mut kubectl = Command::new(program("kubectl"));
        kubectl.env_clear().env("HOME", folder.path()).args(["--kubeconfig", text(&kubeconfig)]);
        let mut live = cluster.object(NODE, node);
        merge(&mut live, patch.clone());
        kubectl.args([
            "patch",
            "--dry-run=server",
            "--type=merge",
            "--patch",
            &patch.to_string(),
            "--filename",
        ]);
        kubectl.arg(write_file(&folder, "node.json", live.to_string()));
        run(kubectl)
    };
    let mark = json!({"metadata": {"annotations": {REBOOTING: "1"}}});
    wait_until("the policy to apply", || patch("other", &mark).stderr.contains("only its own Node"));
    patch("own", &mark).success();
    annotate(&cluster, NODE, "own", "salve.dev/paused", json!("true"));
    for change in [
        json!({"spec": {"unschedulable": true}}),
        json!({"metadata": {"labels": {"pool": "x"}}}),
        json!({"metadata": {"annotations": {REBOOT: ""}}}),
        json!({"metadata": {"annotations": {"salve.dev/paused": null}}}),
    ] {
        let refusal = patch("own", &change);
        assert!(refusal.stderr.contains("only the annotations of a reboot"), "{change}: {refusal:?}");
    }
}

#[test]
fn a_command_that_cannot_be_meant_is_refused_at_the_start() {
    for (reboot, cause) in [("", "names no program"), ("echo 'a", "not closed")] {
        let output =
            salve(&["node-agent", "--node=own", "--kubeconfig=/nonexistent", "--reboot-command", reboot]);
        assert!(output.code == 2 && output.stderr.contains(cause), "{output:?}");
    }
}
