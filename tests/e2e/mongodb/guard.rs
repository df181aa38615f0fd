//! Machine repairs answer to the replica sets on the machines.

use salve_lab::kinds::POD;
use salve_lab::mongodb::{NAMESPACE, PASSWORD, Percona, ReplicaSet, Setup, Writer};
use salve_lab::pods::Condition;
use salve_lab::{Cluster, Family, Fate, Pool, Value, json, wait_until};

use super::{assert_mentions, assert_no_credentials, until_recorded};
use crate::support::{Salve, text};

fn workers(cluster: &Cluster) -> Pool {
    let pool = Pool::create(cluster, Family::OpenShift, "workers", 4);
    cluster.create(&pool.health_check(Value::Null));
    pool
}

/// No policy names the database: its veto counts all the same.
fn repairing_machines(cluster: &Cluster) -> Salve {
    Salve::on(cluster).mode("enforce").secrets_in(NAMESPACE).start()
}

#[test]
fn the_machine_under_a_second_member_waits_for_the_first_and_no_write_is_lost() {
    let cluster = Cluster::start();
    let pool = workers(&cluster);
    let set = ReplicaSet::start(Setup::default());
    let percona = Percona::create(&cluster, &set, json!({}));
    percona.add_pods(&set, Condition::Healthy);
    let writer = Writer::start(&set);
    let second = set.primary();
    let first = (second + 1) % 3;
    let mut salve = repairing_machines(&cluster);

    until_recorded(&salve, r#""state":"Down""#, || set.process(first).kill());
    cluster.break_node(&pool.name(second));
    let hold = json!({"verdict": "hold", "guard": "database", "target": {"name": pool.name(second)}});
    assert_mentions(&salve.wait_for_decision(hold), &["shop/rs0", &Percona::pod_name(&set, first)]);

    let _machines = pool.run_controller(Fate::Healthy);
    cluster.break_node(&pool.name(first));
    wait_until("the dead member's machine is replaced", || pool.deleted() == [pool.name(first)]);
    until_recorded(&salve, r#""node":"workers-3""#, || {
        cluster.remove(POD, &Percona::pod_path(&set, first));
        percona.add_pod_on("workers-3", &set, first, Condition::Healthy);
    });
    writer.wait_for_progress();
    assert_eq!(pool.deleted(), [pool.name(first)]);

    set.restart(first);
    wait_until("the held machine is replaced", || pool.deleted().contains(&pool.name(second)));
    set.process(second).kill();
    writer.wait_for_progress();
    assert_eq!(writer.lost_writes(), [0; 0]);
    salve.stop_and_replay();
    assert_no_credentials(&salve);
}

#[test]
fn a_sharded_cluster_is_a_stale_view_under_a_wrong_password_and_then_each_set_is_asked() {
    let cluster = Cluster::start();
    let pool = workers(&cluster);
    let shard = ReplicaSet::start(Setup { role: Some("--shardsvr"), ..Setup::default() });
    let config =
        ReplicaSet::start(Setup { name: "cfg", members: 1, role: Some("--configsvr"), ..Setup::default() });
    let sharding = json!({"sharding": {"enabled": true, "configsvrReplSet": {"size": 1}}});
    let percona = Percona::create(&cluster, &shard, sharding);
    percona.add_pods(&shard, Condition::Healthy);
    percona.add_pods(&config, Condition::Healthy);
    percona.set_monitor_password("not-the-password");
    cluster.break_node("workers-0");

    let mut salve = repairing_machines(&cluster);
    let held = |guard, name| json!({"verdict": "hold", "guard": guard, "target": {"name": name}});
    let unread =
        json!({"finding": "status-unreadable", "guard": "stale-view", "target": {"name": "shop-rs0"}});
    assert_mentions(&salve.wait_for_decision(unread), &["authentication failed"]);
    salve.wait_for_decision(held("stale-view", "workers-0"));

    let doctor = || crate::support::salve(&["doctor", "--kubeconfig", text(&cluster.kubeconfig())]).stdout;
    let examined = doctor();
    assert!(examined.contains("authentication failed"), "{examined}");

    percona.set_monitor_password(PASSWORD);
    assert!(!doctor().contains("authentication failed"));
    assert_mentions(&salve.wait_for_decision(held("database", "workers-0")), &["shop/cfg"]);
    cluster.break_node("workers-1");
    wait_until("the machine with only a shard's member is replaced", || pool.deleted() == ["workers-1"]);
    salve.stop_and_replay();
    assert_no_credentials(&salve);
    assert!(!(super::journal(&salve) + &salve.log()).contains("not-the-password"));
}
