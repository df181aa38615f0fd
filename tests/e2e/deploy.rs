//! The chart, alert rules and dashboard. The fleet tests run the hub and agent shapes.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use salve_lab::kinds::*;
use salve_lab::objects::{items, name_of};
use salve_lab::*;

use crate::machines::*;
use crate::support::{ChartPod, chart, run};

fn every_option(shape: &str) -> Value {
    json!({
           "shape": shape,
           "mode": "enforce",
           "cluster": "eu-1",
           "image": {"tag": "1", "pullSecrets": ["registry"]},
           "policies": [unpaced(json!({}))],
           "nats": {"url": "tls://127.0.0.1:4222", "passwordSecret": "a", "credentialsSecret": "b", "caSecret": "c",
               "certificateSecret": "d"},
           "planner": {"storageClass": "fast", "seedStream": true,
    "alertmanagers": ["http://127.0.0.1:9093"], "externalUrl": "http://localhost",
               "alertmanagerTokenSecret": "e", "alertmanagerCaSecret": "f"},
           "executor": {"allow": ["cordon", "drain"], "maxActionsPerMinute": 5},
           "rbac": {"secretNamespaces": ["default"], "execNamespaces": ["default"]},
           "env": {"SALVE_LOG": "debug"},
           "nodeSelector": {"role": "infra"},
           "tolerations": [{"operator": "Exists"}],
           "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
           "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}],
           "priorityClassName": "system-cluster-critical", "gate": {"enabled": shape != "hub"},
       })
}

#[test]
fn each_shape_lints_installs_and_meets_the_restricted_pod_standard() {
    let help = |subcommand| crate::support::salve(&[subcommand, "--help"]).success().stdout;
    for (shape, expected) in [
        ("single", &["run"][..]),
        ("replicated", &["run"]),
        ("hub", &["planner"]),
        ("agent", &["executor", "gate", "watcher"]),
    ] {
        let cluster = Cluster::start();
        chart::helm(&["lint", "--strict"], &every_option(shape)).success();
        chart::install(&cluster, "salve", &every_option(shape));

        let mut restricted = objects::named(NAMESPACE, "restricted");
        restricted["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster.create(&restricted);
        let workloads = [cluster.list(STATEFUL_SET), cluster.list(DEPLOYMENT)].concat();
        assert_eq!(workloads.len(), expected.len());
        for (workload, subcommand) in workloads.iter().zip(expected) {
            let mut spec = workload["spec"]["template"]["spec"].clone();
            let arguments = items(&spec["containers"][0]["args"]).to_vec();
            assert_eq!(arguments[0], *subcommand);
            let help = help(subcommand);
            for flag in
                arguments[1..].iter().map(|argument| argument.as_str().unwrap().split('=').next().unwrap())
            {
                assert!(help.split_whitespace().any(|word| word == flag), "salve {subcommand} has no {flag}");
            }
            let claim = json!({"name": "journal", "persistentVolumeClaim": {"claimName": "journal"}});
            spec["volumes"].as_array_mut().unwrap().push(claim);
            cluster.create(&object(POD, &format!("restricted/{subcommand}"), spec));
        }
    }
}

#[test]
fn placement_reaches_every_pod_and_replicas_keep_apart() {
    let render = |values: &Value| yaml(&chart::helm(&["template", "salve"], values).success().stdout);
    for (shape, workloads, budgets) in
        [("single", 1, 0), ("replicated", 2, 2), ("hub", 1, 1), ("agent", 3, 1)]
    {
        let mut values = every_option(shape);
        if shape == "replicated" {
            values["nats"] = json!({});
        }
        let objects = render(&values);
        let pods: Vec<_> = objects.iter().filter_map(|object| object.pointer("/spec/template")).collect();
        assert_eq!(pods.len(), workloads, "{shape}");
        assert_eq!(objects.iter().filter(|object| object["kind"] == PDB.kind).count(), budgets, "{shape}");
        for pod in pods {
            let (spec, labels) = (&pod["spec"], &pod["metadata"]["labels"]);
            for field in ["/nodeSelector", "/priorityClassName", "/tolerations/0", "/affinity/nodeAffinity"] {
                assert_eq!(spec.pointer(field), values.pointer(field), "{shape} {field}");
            }
            let spread = json!({"topologyKey": "rack", "labelSelector": {"matchLabels": labels}});
            assert!(contains(&spec["topologySpreadConstraints"][0], &spread), "{shape}: {spec}");
            let apart =
                &spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            assert_eq!(apart[0]["labelSelector"]["matchLabels"] == *labels, shape == "replicated", "{shape}");
        }
    }
}

#[test]
fn the_gate_is_off_until_enabled_then_observes_and_an_upgrade_keeps_its_keys() {
    let cluster = Cluster::start();
    let observes = || cluster.object(STATEFUL_SET, "default/salve").to_string().contains("--gate-observe");
    chart::install(&cluster, "salve", &json!({}));
    assert_eq!(cluster.get(gate::WEBHOOK, "salve-gate"), None);

    chart::install(&cluster, "salve", &json!({"gate": {"enabled": true}}));
    let webhooks = cluster.object(gate::WEBHOOK, "salve-gate")["webhooks"].take();
    assert!(observes() && webhooks[0]["failurePolicy"] == "Ignore");
    assert_eq!(webhooks[0]["namespaceSelector"]["matchExpressions"][0]["values"], json!([chart::NAMESPACE]));

    chart::install(&cluster, "salve", &json!({"gate": {"enabled": true, "mode": "enforce"}}));
    assert!(!observes());
    assert_eq!(cluster.object(gate::WEBHOOK, "salve-gate")["webhooks"], webhooks);
}

#[test]
fn misspelt_and_missing_values_are_refused() {
    for (values, cause) in [
        (json!({"executor": {"alow": ["cordon"]}}), "alow"),
        (json!({"mode": "enforced"}), "mode"),
        (json!({"shape": "replicated", "nats": {"caSecret": "ca"}}), "take only a password"),
        (json!({"shape": "replicated", "nats": {"replicas": 1}}), "nats.replicas must be 3"),
        (json!({"shape": "hub"}), "nats.url is required"),
        (json!({"gate": {"enabled": true, "certificateSecret": "own"}}), "needs gate.caBundle"),
        (json!({"shape": "agent", "nats": {"url": "tls://127.0.0.1"}}), "cluster is required"),
    ] {
        let output = chart::helm(&["template", "salve"], &values);
        assert!(output.code != 0 && output.stderr.contains(cause), "{values}: {output:?}");
    }
}

#[test]
fn observe_mode_may_only_read_and_secrets_and_exec_are_opt_in() {
    let rules = |values: Value| -> Vec<(String, Value)> {
        let objects = yaml(&chart::helm(&["template", "salve"], &values).success().stdout);
        objects
            .iter()
            .flat_map(|role| items(&role["rules"]).iter().map(|rule| (name_of(role), rule.clone())))
            .collect()
    };
    for shape in ["single", "agent"] {
        let mut values = json!({"shape": shape, "cluster": "eu-1", "nats": {"url": "tls://127.0.0.1"}});
        let observing = rules(values.clone());
        let verbs: BTreeSet<_> =
            observing.iter().flat_map(|(_, rule)| items(&rule["verbs"])).flat_map(Value::as_str).collect();
        assert_eq!(verbs, ["get", "list", "watch"].into());

        let sensitive = |values: Value| -> Vec<String> {
            let names = |rule: &Value| {
                items(&rule["resources"]).iter().any(|name| name == "secrets" || name == "pods/exec")
            };
            rules(values).into_iter().filter(|(_, rule)| names(rule)).map(|(role, _)| role).collect()
        };
        values["mode"] = json!("enforce");
        assert_eq!(sensitive(values.clone()), [""; 0]);
        values["rbac"] = json!({"secretNamespaces": ["mongo"], "execNamespaces": ["fdb"]});
        assert_eq!(sensitive(values), ["mongo/salve-secrets", "fdb/salve-exec"]);
    }
}

#[test]
fn the_single_shape_observes_and_after_an_upgrade_enforces() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    cluster.break_node("workers-0");

    chart::install(&cluster, "salve", &json!({}));
    let mut observing = ChartPod::start(&cluster, STATEFUL_SET, "salve");
    observing.server.wait_ready();
    observing.server.wait_for_decision(json!({"cluster": "local", "verdict": "act", "dryRun": true}));
    observing.server.stop();
    wait_for_deleted(&pool, &[]);

    chart::install(&cluster, "salve", &json!({"mode": "enforce"}));
    let mut enforcing = ChartPod::start(&cluster, STATEFUL_SET, "salve");
    assert_eq!(enforcing.server.token, observing.server.token, "an upgrade keeps the token");
    wait_for_deleted(&pool, &["workers-0"]);
    enforcing.server.stop();
    assert_eq!(cluster.denials(), []);
}

#[test]
fn the_charts_crds_are_those_of_the_code() {
    let path = chart::folder().join("crds/salve.dev.json");
    let generated: String = salve_proto::kinds::crds().iter().map(|crd| format!("---\n{crd:#}\n")).collect();
    if std::env::var_os("SALVE_UPDATE").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == generated,
        "run this test with SALVE_UPDATE=1 to update {path:?}"
    );
}

fn promtool(arguments: &[&str]) {
    let mut command = Command::new(program("promtool"));
    command.current_dir(repository().join("deploy/monitoring")).args(arguments);
    run(command).success();
}

#[test]
fn alert_rules_pass_their_tests_and_dashboard_queries_parse() {
    promtool(&["check", "rules", "alerts.yaml"]);
    promtool(&["test", "rules", "alerts.test.yaml"]);

    let dashboard: Value =
        monitoring_file("dashboard.json").replace("$__rate_interval", "5m").parse().unwrap();
    let queries = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let rules: Vec<_> = queries
        .enumerate()
        .map(|(index, query)| json!({"record": format!("panel:{index}"), "expr": query["expr"]}))
        .collect();
    assert!(!rules.is_empty());
    let folder = scratch();
    let file = write_file(
        &folder,
        "rules.yaml",
        json!({"groups": [{"name": "panels", "rules": rules}]}).to_string(),
    );
    promtool(&["check", "rules", crate::support::text(&file)]);
}

#[test]
fn alerts_and_the_dashboard_name_only_metrics_that_exist() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    cluster.break_node("workers-0");
    cluster.break_node("workers-1");
    let salve = enforce(&cluster).split().start();
    wait_until("a repair", || !pool.deleted().is_empty());

    let files = monitoring_file("alerts.yaml") + &monitoring_file("dashboard.json");
    let words = files.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let mut missing: BTreeSet<_> = words.filter(|word| word.starts_with("salve_")).collect();
    // It has no sample, and so no line, until a bad message arrives.
    assert!(missing.remove("salve_messages_set_aside_total"));
    wait_until(&format!("each of {missing:?} in /metrics"), || {
        let page = http::get(&format!("{}/metrics", salve.url())).unwrap().body;
        let served: BTreeSet<_> = page.lines().filter_map(|line| line.split(['{', ' ']).next()).collect();
        missing.is_subset(&served)
    });
}

fn monitoring_file(name: &str) -> String {
    fs::read_to_string(repository().join("deploy/monitoring").join(name)).unwrap()
}
