//! Faults that no restart mends.

use salve_lab::kinds::POD;
use salve_lab::mongodb::{NAMESPACE, Percona, ReplicaSet, Setup};
use salve_lab::pods::Condition;
use salve_lab::{Cluster, corpus, json, scratch, write_file};

use super::{assert_mentions, assert_no_credentials, enforcing, until_recorded};
use crate::pods::{evicted, workload_policy};
use crate::support::{Service, salve, text};

#[test]
fn members_that_never_joined_are_escalated_once_and_never_restarted() {
    let cluster = Cluster::start();
    let set = ReplicaSet::uninitiated(Setup::default());
    Percona::create(&cluster, &set, json!({"unmanaged": true})).add_pods(&set, Condition::RestartLoop);

    let mut salve = enforcing(&cluster).policy(workload_policy(NAMESPACE)).start();
    let escalation = salve.wait_for_decision(json!({"verdict": "escalate", "finding": "never-joined"}));
    assert_mentions(
        &escalation,
        &[
            "shop/rs0",
            "liveness probe",
            "primary",
            "will not help",
            "not enough",
            "replication",
            "externalNodes",
        ],
    );

    // The liveness probe stops all three at once, and Salve itself restarts meanwhile.
    until_recorded(&salve, "shop-rs0-0, shop-rs0-1, shop-rs0-2: the connection was refused", || {
        (0..3).for_each(|member| set.process(member).kill());
    });
    salve.process(Service::Planner).restart();
    salve.wait_ready();
    until_recorded(&salve, "shop-rs0-0, shop-rs0-1, shop-rs0-2: it has not joined", || {
        for member in 0..3 {
            set.restart(member);
            let mut status = Condition::RestartLoop.status();
            status["containerStatuses"][0]["restartCount"] = 21.into();
            cluster.patch_status(POD, &Percona::pod_path(&set, member), &status);
        }
    });

    assert_eq!(salve.stop_and_replay(), [escalation]);
    assert!(cluster.writes().iter().all(|write| write.resource != "pods"));
}

#[test]
fn never_joined_is_found_without_a_policy_or_access_to_secrets() {
    let cluster = Cluster::start();
    let set = ReplicaSet::uninitiated(Setup { members: 1, ..Setup::default() });
    Percona::create(&cluster, &set, json!({"unmanaged": true})).add_pods(&set, Condition::RestartLoop);
    let mut salve = crate::support::Salve::on(&cluster).start();
    let escalation = salve.wait_for_decision(json!({"verdict": "escalate", "finding": "never-joined"}));
    assert_eq!(salve.stop_and_replay(), [escalation]);
}

#[test]
fn a_joiner_with_another_key_is_explained_and_a_lost_majority_is_left_alone() {
    let cluster = Cluster::start();
    let set = ReplicaSet::uninitiated(Setup::default());
    set.restart_with_key(2, false);
    set.initiate(2);
    set.add(2);
    // The third member runs at another site.
    let percona = Percona::create(&cluster, &set, json!({"replsets": [{"name": "rs0", "size": 2}]}));
    (0..2).for_each(|member| percona.add_pod(&set, member, Condition::Healthy));

    let mut salve = enforcing(&cluster).start();
    let escalation = salve.wait_for_decision(json!({"verdict": "escalate", "finding": "member-auth"}));
    assert_mentions(&escalation, &[&set.host(2), "key file", "x509"]);
    let joiner =
        |refused: bool| format!(r#""auth_failed":{refused},"electable":true,"host":"{}""#, set.host(2));
    until_recorded(&salve, &joiner(false), || set.process(2).kill());
    until_recorded(&salve, &joiner(true), || set.restart(2));
    assert_eq!(salve.decisions(), [escalation]);

    set.restart_with_key(2, true);
    set.wait_for_serving(3);
    let secondary = (0..2).find(|member| *member != set.primary()).unwrap();
    set.process(secondary).kill();
    set.process(2).kill();
    salve.wait_for_decision(json!({"verdict": "escalate", "finding": "majority-lost"}));
    until_recorded(&salve, "BackingOff", || {
        salve_lab::pods::set_condition(&cluster, &Percona::pod_path(&set, secondary), Condition::CrashLoop);
    });

    let decisions = salve.stop_and_replay();
    assert!(decisions.iter().all(|decision| decision["verdict"] != "act"), "{decisions:?}");
    assert_eq!(evicted(&cluster), [""; 0]);
    assert_no_credentials(&salve);
}

#[test]
fn check_warns_of_an_unmanaged_manifest() {
    let folder = scratch();
    let manifest = "apiVersion: psmdb.percona.com/v1\nkind: PerconaServerMongoDB\nmetadata: {name: shop}\n\
                    spec:\n  unmanaged: true\n  replsets: [{name: rs0, size: 3}]\n";
    let output = salve(&["check", "-f", text(&write_file(&folder, "cr.yaml", manifest))]).success();
    let printed = output.stdout + &output.stderr;
    assert!(printed.contains("cr.yaml:5") && printed.contains("liveness probe"), "{printed}");
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn plan_reads_the_operator_s_manifest_and_real_replies() {
    let folder = scratch();
    let manifest = std::fs::read_to_string(corpus("mongodb/cr/cr-minimal-v1.22.0.yaml")).unwrap();
    let manifest = manifest.replacen("metadata:\n", "metadata:\n  namespace: db\n", 1);
    let manifest = write_file(&folder, "cr.yaml", manifest);
    salve(&["check", "-f", text(&manifest)]).success();
    for (reply, expected) in [
        ("healthy/primary", None),
        ("recovering/primary", None),
        ("majority-down/still-primary", Some("majority-lost")),
        ("majority-down/survivor", Some("majority-lost")),
        ("keyfile-mismatch/primary", Some("member-auth")),
        ("x509-joiner-keyfile-set/primary", Some("member-auth")),
        ("uninitiated-noauth/member", Some("never-joined")),
    ] {
        let reply = corpus(&format!("mongodb/{reply}.replSetGetStatus.json"));
        let status = format!("db/minimal-cluster-rs0={}", text(&reply));
        let decisions =
            salve(&["plan", "-f", text(&manifest), "--status", &status, "-o", "json"]).success().json_lines();
        let findings: Vec<_> =
            decisions.iter().map(|decision| decision["finding"].as_str().unwrap()).collect();
        assert_eq!(findings, Vec::from_iter(expected), "{status}");
    }
}
