//! Manifests, before they reach the operator.

use salve_lab::*;

use super::world::*;
use super::{count, escalation};
use crate::support::*;

const MONITOR_ONLY: [&str; 9] = [
    "command",
    "restart_delay",
    "initial_restart_delay",
    "restart_backoff",
    "restart_delay_reset_interval",
    "disable_lifecycle_logging",
    "delete_envvars",
    "kill_on_configuration_change",
    "envvars",
];

fn parameters(entries: &[&str]) -> Value {
    json!({"processes": {"general": {"customParameters": entries}, "log": {}}})
}

#[test]
fn check_rejects_a_monitor_only_parameter() {
    let folder = scratch();
    let check = |entry| {
        salve(&[
            "check",
            "-f",
            text(&write_file(&folder, "db.json", format!("{:#}", manifest(parameters(&[entry]))))),
        ])
    };
    check("knob_restart_delay=15").success();
    let refused = check("restart_delay=15");
    assert!(refused.code == 1 && [refused.stdout, refused.stderr].concat().contains("customParameters[0]"));
}

#[test]
fn the_admission_policy_refuses_new_monitor_only_parameters_and_nothing_else() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    cluster.create(&manifest(parameters(&["restart_backoff=2"])));
    cluster.apply_file(repository().join("deploy/admission/foundationdb.yaml"));
    let collection = "/apis/apps.foundationdb.org/v1beta2/namespaces/db/foundationdbclusters";
    let create = |changes| {
        let mut object = manifest(changes);
        object["metadata"]["name"] = json!("other");
        cluster.request("POST", &format!("{collection}?dryRun=All"), Some(&object))
    };
    let update = |spec| {
        cluster.request("PATCH", &format!("{collection}/main?dryRun=All"), Some(&json!({"spec": spec})))
    };
    wait_until("the policy to be in force", || {
        create(parameters(&["restart_delay=15"])).body.contains("fdbmonitor keeps")
    });

    for key in MONITOR_ONLY.iter().flat_map(|key| [(*key).to_owned(), key.replace('_', "-")]) {
        let reply = create(parameters(&["knob_a=1", &format!(" {key} = 15")]));
        assert!(reply.status == 422 && reply.body.contains(&key), "{key}: {}", reply.body);
    }
    assert!(!update(parameters(&["restart_backoff=2", "restart_delay=15"])).is_success());
    for reply in [
        create(json!({})),
        create(parameters(&["memory=8GiB", "knob_restart_delay=1"])),
        update(json!({"skip": true})),
    ] {
        assert!(reply.is_success(), "{}", reply.body);
    }
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn the_operators_sample_passes_check_and_plans_with_every_real_status() {
    let sample = corpus("foundationdb/operator/cluster.yaml");
    salve(&["check", "-f", text(&sample)]).success();
    let sources = std::fs::read_to_string(corpus("foundationdb/SOURCES.md")).unwrap().replace('*', "");
    let rows = sources.lines().map(|line| line.split('|').skip(1).collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| row.first().is_some_and(|file| file.ends_with(".json"))).collect();
    assert_eq!(rows.len(), 17);
    for row in rows {
        let status =
            format!("default/test-cluster={}", corpus(&format!("foundationdb/{}", row[0])).display());
        let planned =
            salve(&["plan", "-f", text(&sample), "--status", &status, "-o", "json"]).success().json_lines();
        assert_eq!(
            count(&planned, escalation("database-unavailable")),
            usize::from(row[1] == "no"),
            "{}",
            row[0]
        );
        assert_eq!(count(&planned, json!({"verdict": "act"})), 0, "{}: {planned:?}", row[0]);
    }
}
