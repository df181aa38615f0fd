use std::path::Path;

use salve_adapters::doctor::{Level, Note, examine};
use salve_lab::kinds::*;
use salve_lab::objects::named;
use salve_lab::*;

use super::connect;
use crate::support::chart;

fn notes(kubeconfig: &Path, enforce: bool) -> Vec<Note> {
    let api = connect(kubeconfig);
    block_on(examine(&api, &[], enforce)).unwrap()
}

#[track_caller]
fn assert_has(notes: &[Note], level: Level, subject: &str, text: &str) {
    let is_it =
        |note: &Note| note.level == level && note.subject.contains(subject) && note.message.contains(text);
    assert!(notes.iter().any(is_it), "{notes:#?}");
}

#[test]
fn a_covered_cluster_gets_no_complaint_and_each_gap_gets_its_own() {
    let cluster = Cluster::start();
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 2);
    cluster.create(&pool.health_check(json!("50%")));
    let clean = notes(&cluster.kubeconfig(), true);
    assert_has(&clean, Level::Ok, "machines/workers", "selects 2 Machines");
    assert!(clean.iter().all(|note| note.level == Level::Ok), "{clean:#?}");

    let template = json!({"apiVersion": "example.com/v1", "kind": "FenceTemplate", "name": "t"});
    cluster.patch(
        MHC,
        "machines/workers",
        &json!({"spec": {"maxUnhealthy": "40%", "remediationTemplate": template}}),
    );
    for (name, spec) in [
        ("idle", json!({"selector": {"matchLabels": {"pool": "wrkers"}}})),
        ("bad", json!({"maxUnhealty": 1})),
    ] {
        let mut check = pool.health_check(Value::Null);
        merge(&mut check, json!({"metadata": {"name": name}, "spec": spec}));
        cluster.create(&check);
    }
    cluster.add_node("stray", &[]);
    let operated = Kind::new("apps.foundationdb.org/v1beta2", "FoundationDBCluster");
    cluster.install_kind(operated, Scope::Namespaced);
    let mut database = named(operated, "db/ledger");
    database["spec"] = json!({"automationOptions": {"killProcesses": false}});
    cluster.create(&database);
    cluster.patch_status(MHC, "machines/idle", &json!({"currentHealthy": 0}));
    let gaps = notes(&cluster.kubeconfig(), true);
    assert_has(&gaps, Level::Warning, "machines/workers", "maxUnhealthy 40% of 2 rounds to 0");
    assert_has(&gaps, Level::Error, "machines/workers", "FenceTemplate, which the cluster does not serve");
    assert_has(&gaps, Level::Warning, "machines/idle", "matches no Machine");
    assert_has(&gaps, Level::Warning, "machines/idle", "its status was written by");
    assert_has(&gaps, Level::Error, "machines/bad", "`maxUnhealthy`");
    assert_has(&gaps, Level::Warning, "nodes", "1 of 3 are under no policy, such as stray");
    assert_has(&gaps, Level::Warning, "db/ledger", "is under no DatabasePolicy");
    assert_has(&gaps, Level::Warning, "db/ledger", "replacements.enabled is false");
    assert!(gaps.iter().all(|note| !note.message.contains("killProcesses")));

    let (mut stock, labels) =
        (named(DEPLOYMENT, "machines/machine-api-controllers"), json!({"app": "stock"}));
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "example.invalid/c"}]}});
    stock["spec"] = json!({"selector": {"matchLabels": labels}, "template": pod});
    cluster.create(&stock);
    assert_has(
        &notes(&cluster.kubeconfig(), true),
        Level::Error,
        "machines/workers",
        "machine-api-controllers acts on it too",
    );
    assert_has(&notes(&cluster.kubeconfig(), false), Level::Warning, "machines/workers", "acts on it too");
}

#[test]
fn the_charts_roles_suffice_for_their_own_mode_only() {
    let cluster = Cluster::start();
    cluster.create(&Pool::create(&cluster, Family::OpenShift, "workers", 1).health_check(Value::Null));
    chart::grant(&cluster, json!({"shape": "single", "mode": "observe"}));
    let account = cluster.kubeconfig_for(chart::NAMESPACE, "salve");
    let suffice = |enforce| {
        notes(&account, enforce).iter().any(|note| (note.check, note.level) == ("permission", Level::Ok))
    };
    wait_until("the roles to apply", || suffice(false));
    assert_has(&notes(&account, true), Level::Error, "machines.machine.openshift.io", "may not delete");

    chart::grant(&cluster, json!({"shape": "single", "mode": "enforce"}));
    wait_until("the wider roles to apply", || suffice(true));
}
