//! Commands that need no server.

use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;

use salve_lab::{TempDir, Value, contains, json, merge, scratch, write_file};

use super::assert_shows;
use crate::support::{command, run, salve, text};

const AT: &str = "2026-03-01T10:06:00Z";

fn health_check() -> Value {
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineHealthCheck",
        "metadata": {"namespace": "machines", "name": "workers"},
        "spec": {"selector": {}, "unhealthyConditions": [{"type": "Ready", "status": "False", "timeout": "300s"}]},
    })
}

/// What kubectl would save of one machine whose node failed at 10:00, and its health check.
fn saved(name: &str) -> (TempDir, PathBuf) {
    let created = "2026-01-01T00:00:00Z";
    let owner = json!({"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "name": "w", "controller": true});
    let machine = json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine",
        "metadata": {"namespace": "machines", "name": name, "creationTimestamp": created, "ownerReferences": [owner]},
        "status": {"phase": "Running", "nodeRef": {"name": "node-1"}},
    });
    let node = json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1", "creationTimestamp": created},
        "status": {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "2026-03-01T10:00:00Z"}]},
    });
    let folder = scratch();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [health_check(), machine, node]});
    let file = write_file(&folder, "saved.json", list.to_string());
    (folder, file)
}

fn misspelt_policy(folder: &TempDir) -> PathBuf {
    let mut policy = health_check();
    policy["spec"]["maxUnhealty"] = json!("40%");
    write_file(folder, "policy.json", format!("{policy:#}"))
}

#[test]
fn plan_prints_a_table_or_json_for_the_time_given() {
    let (_folder, file) = saved("worker-1");
    let table = salve(&["plan", "-f", text(&file), "--at", AT]).success().stdout;
    assert_shows(&table, &["VERDICT", "Machine machines/worker-1", "act (dry run)", "replace-machine"]);
    let decisions = salve(&["plan", "-f", text(&file), "--at", AT, "-o", "json"]).success().json_lines();
    assert_eq!(decisions.len(), 1);
    assert!(contains(&decisions[0], &json!({"time": AT, "verdict": "act", "dryRun": true})), "{decisions:?}");
    let earlier = salve(&["plan", "-f", text(&file), "--at", "2026-03-01T10:04:00Z", "-o", "json"]).success();
    assert!(earlier.json_lines().iter().all(|decision| decision["verdict"] != "act"), "{earlier:?}");
}

#[test]
fn check_tells_a_wrong_policy_from_an_unusable_file() {
    let (folder, good) = saved("worker-1");
    assert_shows(&salve(&["check", "-f", text(&good)]).success().stdout, &["0 errors"]);
    let wrong = salve(&["check", "-f", text(&misspelt_policy(&folder))]);
    assert_eq!(wrong.code, 1);
    assert_shows(&wrong.stdout, &["policy.json:", "maxUnhealty", "maxUnhealthy"]);
    let unusable = salve(&["check", "-f", text(&write_file(&folder, "cut.yaml", "kind: [\n"))]);
    assert_eq!(unusable.code, 2);
    assert_shows(&unusable.stderr, &["cut.yaml"]);
}

#[test]
fn check_does_not_pass_a_file_in_which_it_found_nothing() {
    let (folder, good) = saved("worker-1");
    let other = write_file(&folder, "other.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}");
    let alone = salve(&["check", "-f", text(&other)]);
    assert_eq!(alone.code, 2);
    assert_shows(&alone.stderr, &["other.yaml", "no policy"]);
    let beside = salve(&["check", "-f", text(&good), text(&other)]).success();
    assert_shows(&beside.stdout, &["other.yaml: there is no policy", "1 warning"]);
}

#[test]
fn plan_warns_of_a_condition_that_never_matches() {
    let folder = scratch();
    let file = write_file(&folder, "policy.json", health_check().to_string().replace("Ready", "READY"));
    assert_shows(&salve(&["plan", "-f", text(&file)]).success().stderr, &["`READY` never matches"]);
}

#[test]
fn a_cluster_manifest_says_nothing_of_the_clusters_health() {
    let (folder, file) = saved("worker-1");
    let mut list: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let (version, labels) = ("cluster.x-k8s.io/v1beta1", json!({"cluster.x-k8s.io/cluster-name": "demo"}));
    let spec = json!({"clusterName": "demo", "selector": {"matchLabels": labels}});
    merge(&mut list["items"][0], json!({"apiVersion": version, "spec": spec}));
    merge(&mut list["items"][1], json!({"apiVersion": version, "metadata": {"labels": labels}}));
    let hosts = write_file(&folder, "hosts.json", list.to_string());
    let mut cluster = json!({"apiVersion": version, "kind": "Cluster", "metadata": {"namespace": "machines", "name": "demo"}});
    let manifest = write_file(&folder, "manifest.json", cluster.to_string());
    merge(
        &mut cluster,
        json!({"spec": {"paused": true}, "status": {"phase": "Provisioned", "conditions": [
            {"type": "InfrastructureReady", "status": "True"}, {"type": "ControlPlaneInitialized", "status": "True"},
        ]}}),
    );
    let paused = write_file(&folder, "paused.json", cluster.to_string());
    let verdict = |files: &[&str]| {
        let plan = salve(&[&["plan", "--at", AT, "-o", "json", "-f", text(&hosts)], files].concat());
        plan.success().json_lines()[0]["verdict"].clone()
    };
    assert_eq!(verdict(&[text(&manifest)]), "act");
    assert_eq!(verdict(&[text(&paused), text(&manifest)]), "hold");
}

#[test]
fn unusable_flags_exit_with_2_and_name_the_cause() {
    let folder = scratch();
    let (policy, tokens) = (misspelt_policy(&folder), write_file(&folder, "tokens", "on-call write short\n"));
    let (other, data) = (
        write_file(&folder, "other.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"),
        folder.path().join("data"),
    );
    let absent = folder.path().join("absent");
    let serve = ["run", "--listen", "127.0.0.1:0", "--kubeconfig", text(&absent), "--data-dir", text(&data)];
    let cases: [(&[&str], &str); 12] = [
        (&serve, "absent"),
        (&[&serve[..], &["--policy", text(&policy)]].concat(), "maxUnhealty"),
        (&[&serve[..], &["--policy", text(&other)]].concat(), "other.yaml"),
        (&[&serve[..], &["--tokens", text(&tokens)]].concat(), "tokens:1"),
        (&[&serve[..], &["--mode", "force"]].concat(), "enforce"),
        (&[&serve[..], &["--allow", "rebot"]].concat(), "reboot-machine"),
        (&[&serve[..], &["--fleet", "a.b"]].concat(), "letters"),
        (&["watcher", "--cluster", "lab", "--kubeconfig", text(&absent)], "--nats"),
        (&["status"], "--data-dir"),
        (&["replay", "--data-dir", text(&absent)], "no journal"),
        (&["journal", "verify", "-f", text(&folder)], "directory"),
        (&["pause", "--reason", "no scope"], "--all"),
    ];
    for (arguments, cause) in cases {
        let output = salve(arguments);
        assert_eq!(output.code, 2, "{arguments:?}: {output:?}");
        assert_shows(&output.stderr, &[cause]);
    }
    assert!(!data.exists() && !absent.exists());
}

#[test]
fn listening_beyond_loopback_without_tokens_is_refused_before_any_bind() {
    // The port is taken, so an attempt to bind would fail with another message, and nothing could listen.
    let (taken, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), scratch());
    let (port, absent) = (taken.local_addr().unwrap().port(), folder.path().join("absent"));
    let nats = format!("nats://127.0.0.1:{port}");
    let services = [["run", "--kubeconfig", text(&absent)], ["planner", "--nats", &nats]];
    for (service, address) in services.iter().zip([format!("0.0.0.0:{port}"), format!(":{port}")]) {
        let output = salve(&[&service[..], &["--listen", &address, "--data-dir", text(&absent)]].concat());
        assert_eq!(output.code, 2, "{output:?}");
        assert_shows(&output.stderr, &["beyond loopback", "--tokens"]);
    }
    assert!(!absent.exists());
}

#[test]
fn text_from_a_cluster_cannot_steer_the_terminal() {
    let name = "w\u{1b}[2J\u{9b}\n\u{202e}";
    let (_folder, file) = saved(name);
    let table = salve(&["plan", "-f", text(&file), "--at", AT]).success();
    let json = salve(&["plan", "-f", text(&file), "--at", AT, "-o", "json"]).success();
    assert_eq!(table.stdout.lines().count(), 2);
    assert!(table.stdout.is_ascii() && json.stdout.is_ascii() && !table.stdout.contains('\u{1b}'));
    assert_eq!(json.json_lines()[0]["target"]["name"], name);
}

#[test]
fn no_color_wins_over_forced_colour() {
    let (_folder, file) = saved("worker-1");
    let is_coloured = |variables: &[&str]| {
        let mut plan = command();
        plan.args(["plan", "-f", text(&file), "--at", AT]).envs(variables.iter().map(|name| (name, "1")));
        run(plan).success().stdout.contains('\u{1b}')
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
    assert!(!is_coloured(&[]));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let (folder, file) = saved("worker-1");
    let policy = misspelt_policy(&folder);
    let cases: [(&[&str], i32); 3] = [
        (&["plan", "-f", text(&file)], 0),
        (&["completions", "bash"], 0),
        (&["check", "-f", text(&policy)], 1),
    ];
    for (arguments, code) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command().args(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(code), &b""[..]), "{arguments:?}");
    }
}

#[test]
fn output_that_is_lost_is_a_failure() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = command().args(["token", "on-call"]).stdout(full).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_shows(&String::from_utf8_lossy(&output.stderr), &["standard output"]);
}

#[test]
fn bash_completes_a_flags_values() {
    let folder = scratch();
    let script = write_file(&folder, "salve.bash", salve(&["completions", "bash"]).success().stdout);
    let typing = r#"source "$1"; COMP_WORDS=(salve run --mode en); COMP_CWORD=3; _salve salve en --mode; echo "$COMPREPLY""#;
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", typing, "bash", text(&script)]);
    assert_eq!(run(bash).success().stdout, "enforce\n");
}
