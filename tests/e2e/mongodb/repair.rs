//! Restarting members.

use salve_lab::mongodb::{ADMIN, NAMESPACE, PASSWORD, Percona, ReplicaSet, Setup, Writer};
use salve_lab::pods::{self, Condition};
use salve_lab::{Cluster, json, wait_until};

use super::{assert_no_credentials, database_policy, enforcing, until_recorded};
use crate::pods::evicted;
use crate::support::Salve;

#[test]
fn members_restart_one_at_a_time_and_the_primary_steps_down_first() {
    let cluster = Cluster::start();
    let set = ReplicaSet::start(Setup { tls: true, ..Setup::default() });
    let percona = Percona::create(&cluster, &set, json!({}));
    percona.add_pods(&set, Condition::CrashingSidecar);
    let primary = Percona::pod_name(&set, set.primary());
    let writer = Writer::start(&set);
    let mut salve = enforcing(&cluster).env("SALVE_LOG", "debug").start();

    for restarted in 1..=3 {
        wait_until("a member is evicted", || evicted(&cluster).len() >= restarted);
        let name = evicted(&cluster).remove(restarted - 1);
        let member = (0..3).find(|member| Percona::pod_name(&set, *member) == name).unwrap();
        assert_ne!(member, set.primary());
        // The new pod is Ready while its mongod is still down.
        until_recorded(&salve, r#""state":"Down""#, || {
            set.process(member).terminate();
            pods::replace(&cluster, &Percona::pod_path(&set, member), &name, Condition::Healthy);
        });
        writer.wait_for_progress();
        assert_eq!(evicted(&cluster).len(), restarted);
        set.restart(member);
    }

    set.wait_for_serving(3);
    assert_eq!(writer.lost_writes(), [0; 0]);
    let decisions = salve.stop_and_replay();
    let mut steps: Vec<_> = decisions.iter().filter(|decision| decision["verdict"] == "act").collect();
    // A command that expired is decided again.
    steps.dedup_by_key(|step| (step["action"].clone(), step["target"].clone()));
    let steps: Vec<_> = steps
        .iter()
        .map(|step| (step["action"].as_str().unwrap(), step["target"]["name"] == *primary))
        .collect();
    assert_eq!(
        steps,
        [("restart-pod", false), ("restart-pod", false), ("step-down", true), ("restart-pod", true)]
    );
    assert_no_credentials(&salve);
}

#[test]
fn a_selector_finds_a_set_whose_arbiter_cannot_stand_in_for_a_secondary() {
    let cluster = Cluster::start();
    let set = ReplicaSet::start(Setup { arbiter: true, ..Setup::default() });
    let objects = Percona::without_object(&cluster);
    objects.create_secret("login", json!({"username": ADMIN, "password": PASSWORD}));
    objects.add_pods(&set, Condition::Healthy);
    let secondary = 1 - set.primary();
    let name = Percona::pod_name(&set, secondary);
    pods::set_condition(&cluster, &Percona::pod_path(&set, secondary), Condition::CrashingSidecar);
    let policy = database_policy(json!({
        "selector": {"matchLabels": {"app": "shop-rs0"}},
        "mongodb": {"credentials": {"secretName": "login"}},
    }));

    let mut salve = Salve::on(&cluster).mode("enforce").secrets_in(NAMESPACE).policy(policy).start();
    let numbers = json!({"voters": 2, "votesNeeded": 2, "writers": 1, "writersNeeded": 2});
    salve.wait_for_decision(json!({"guard": "database", "target": {"name": name}, "numbers": numbers}));
    assert_eq!(evicted(&cluster), [""; 0]);

    // Once it is down, restarting it takes nothing more.
    set.process(secondary).kill();
    let controller = objects.run_controller(&set);
    wait_until("the dead secondary is restarted", || evicted(&cluster) == [name.clone()]);
    set.wait_for_serving(3);
    drop(controller);
    salve.stop_and_replay();
}
