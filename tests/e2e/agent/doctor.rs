use std::path::Path;

use salve_adapters::doctor::{Level, Note, examine};
use salve_lab::kinds::*;
use salve_lab::objects::named;
use salve_lab::*;

use super::connect;
use crate::machines::own;
use crate::support::{chart, salve, text};

fn notes(kubeconfig: &Path, enforce: bool) -> Vec<Note> {
    let api = connect(kubeconfig);
    block_on(examine(&api, chart::NAMESPACE, &[], enforce)).unwrap()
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
    assert_has(
        &notes(&cluster.kubeconfig(), false),
        Level::Warning,
        "machines/workers",
        "run `salve adopt machines/workers`",
    );

    let mark = json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": "salve.dev"}}});
    cluster.patch(MHC, "machines/workers", &mark);
    assert_has(&notes(&cluster.kubeconfig(), true), Level::Ok, "machines/workers", "is adopted");
    assert_has(&notes(&cluster.kubeconfig(), false), Level::Warning, "machines/workers", "nothing repairs");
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

#[test]
fn each_step_says_what_it_lacks_until_that_is_there() {
    let cluster = Cluster::start();
    chart::install_crds(&cluster);
    for name in ["a", "b"] {
        cluster.add_node(name, &[]);
    }
    let steps = json!([
        {"action": "reboot"},
        {"action": "run", "job": {"fromCronJob": "reimage"}},
        {"action": "fence", "redfish": {"secretName": "bmc"}},
    ]);
    cluster.apply(&own(
        "RemediationPolicy",
        "metal",
        json!({"selector": {}, "maxUnhealthy": 1, "steps": steps}),
    ));
    let lacking = notes(&cluster.kubeconfig(), true);
    assert_has(&lacking, Level::Warning, "metal", "no node-agent on 2 of 2 hosts");
    assert_has(&lacking, Level::Error, "metal", "run cannot work: CronJob default/reimage does not exist");
    assert_has(&lacking, Level::Error, "metal", "fence cannot work: Secret default/bmc does not exist");

    cluster.create(&objects::job_template(
        "default/reimage",
        json!({"name": "c", "image": "example.invalid/c"}),
    ));
    cluster.create(&objects::secret("default/bmc", json!({"a.url": "https://a.invalid"})));
    for name in ["a", "b"] {
        let mut agent = objects::pod("default", name, name);
        agent["metadata"]["labels"] =
            json!({"app.kubernetes.io/name": "salve", "app.kubernetes.io/component": "node-agent"});
        cluster.create(&agent);
    }
    assert_has(&notes(&cluster.kubeconfig(), true), Level::Error, "metal", "neither the key b.url nor url");
    cluster.patch(SECRET, "default/bmc", &json!({"stringData": {"b.url": "https://a.invalid"}}));
    assert_has(&notes(&cluster.kubeconfig(), true), Level::Error, "metal", "gives b the url of another node");
    cluster.patch(SECRET, "default/bmc", &json!({"stringData": {"b.url": "https://b.invalid"}}));

    chart::grant(&cluster, json!({"mode": "enforce"}));
    let account = cluster.kubeconfig_for(chart::NAMESPACE, "salve");
    let denied = notes(&account, true);
    assert_has(&denied, Level::Error, "secrets bmc in default", "may not get");
    assert_has(&denied, Level::Error, "jobs.batch in default", "may not create, get");
    chart::grant(
        &cluster,
        json!({"mode": "enforce", "rbac": {"hookSecrets": ["bmc"], "hookCronJobs": ["reimage"]}}),
    );
    wait_until("no complaint", || notes(&account, true).iter().all(|note| note.level == Level::Ok));
}

#[test]
fn the_printed_starter_policies_cover_exactly_what_was_uncovered() {
    let (cluster, folder) = (Cluster::start(), scratch());
    chart::install_crds(&cluster);
    let covered = Pool::create(&cluster, Family::OpenShift, "covered", 1);
    cluster.create(&covered.health_check(json!(1)));
    Pool::create(&cluster, Family::OpenShift, "spare", 2);
    cluster.add_node("cloud-0", &[("karpenter.sh/nodepool", "general")]);
    cluster.add_node("cloud-1", &[("karpenter.sh/nodepool", "gpu")]);
    cluster.add_node("metal", &[]);
    let kubeconfig = cluster.kubeconfig();
    let doctor = ["doctor", "--kubeconfig", text(&kubeconfig)];
    let printed = salve(&doctor).success().stdout;
    let starter = &printed[printed.find("# A starter policy").expect(&printed)..];
    let last_steps: Vec<_> = yaml(starter).iter().map(|policy| policy["spec"]["steps"][1].clone()).collect();
    assert_eq!(
        last_steps,
        [
            json!({"action": "replace", "deleteNode": true}),
            json!({"action": "replace"}),
            json!({"action": "reboot", "timeout": "10m"})
        ]
    );

    cluster.apply_file(write_file(&folder, "starter.yaml", starter));
    let mut left = notes(&kubeconfig, true);
    assert_has(&left, Level::Ok, "nodes", "all 6 are under a policy");
    left.retain(|note| note.level != Level::Ok);
    assert!(matches!(&left[..], [only] if only.message.contains("no node-agent")), "{left:#?}");
}
