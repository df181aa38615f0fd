//! One fault domain at a time: for machine repairs, and across Kubernetes clusters.

use salve_adapters::json::Json;
use salve_lab::kinds::PV;
use salve_lab::*;

use super::world::*;
use super::{act, assert_says};
use crate::machines::unpaced;
use crate::support::*;

#[test]
fn a_machine_under_a_live_process_waits_for_the_other_zone_and_a_dead_one_does_not() {
    let world = World::empty(2, 0);
    let pool = Pool::create(&world.cluster, Family::OpenShift, "host", 5);
    (0..5).for_each(|index| world.stand_ins.serve(&world.cluster, &pool.name(index)));
    world.cluster.create(&manifest(
        json!({"faultDomain": {"key": "kubernetes.io/hostname", "valueFrom": "spec.nodeName"}}),
    ));
    world.wait_until_healthy();
    let mut check = pool.health_check(Value::Null);
    let disk_fault = json!({"type": "ReadonlyFilesystem", "status": "True", "timeout": "1s"});
    check["spec"]["unhealthyConditions"].as_array_mut().unwrap().push(disk_fault);
    world.cluster.create(&check);

    // No policy names the database, and its veto still counts.
    let salve = Salve::on(&world.cluster).mode("enforce").exec_in("db").policy(unpaced(json!({}))).start();

    world.state().parts[0].site.broken.insert("storage-4".into());
    world.cluster.set_condition("host-4", "Ready", "Unknown", 0);
    world.cluster.set_condition("host-2", "ReadonlyFilesystem", "True", 600);
    let held = salve
        .wait_for_decision(json!({"verdict": "hold", "guard": "database", "target": {"name": "host-2"}}));
    assert_says(&held, &["one fault domain", "host-4"]);

    world.cluster.break_node("host-4");
    wait_until("the dead machine to be deleted", || !pool.deleted().is_empty());
    assert_eq!(pool.deleted(), ["host-4"]);
    world.finish(salve);
}

#[test]
fn two_clusters_share_one_fault_domain_before_and_after_the_coordinators_change() {
    let world = World::operated(json!({}));
    let (other, seed) = (Cluster::start(), world.object().text("status.connectionString").to_owned());
    world.add_part(&other, "far", 3);
    let counts = json!({"storage": 2, "log": 0, "stateless": 0});
    other.create(&manifest(
        json!({"seedConnectionString": seed, "processGroupIDPrefix": "far", "processCounts": counts}),
    ));
    wait_until("the other cluster's processes", || world.state().database.servers().len() == 10);

    let folder = scratch();
    let mut run = command();
    run.args(["run", "--mode", "enforce", "--context", "near", "--context", "far"]);
    run.arg("--kubeconfig").arg(write_file(
        &folder,
        "kubeconfig",
        kubeconfig([("near", &world.cluster), ("far", &other)]),
    ));
    run.arg("--policy").arg(write_file(&folder, "policy.json", policy(json!({})).to_string()));
    run.arg("--data-dir").arg(folder.path().join("data"));
    let mut server = Server::start("salve", run);
    server.wait_ready();
    world.wait_until_volumes_are_retained();

    // log-1 is a coordinator, so its removal changes the connection string that the seed was copied from.
    let disk = world.disk("log-1").unwrap();
    world.state().parts[1].site.broken.insert("far-storage-1".into());
    world.state().database.move_ms = None;
    world.edit(json!({"processGroupsToRemove": ["log-1"]}));
    world.wait_until_blocked(1);
    world.state().database.move_ms = Some(0);
    let held = wait_for("the removal to be held for the other cluster", || {
        let holds =
            server.matching(json!({"cluster": "near", "guard": "database", "action": "remove-group"}));
        holds.into_iter().find(|hold| hold.text("message").contains("one fault domain"))
    });
    assert_says(&held, &["far-storage-1"]);
    wait_until("new coordinators", || world.state().database.connection_string().as_ref() != Some(&seed));
    assert_eq!(server.matching(act("remove-group", "log-1")), [] as [Value; 0]);

    world.state().parts[1].site.broken.clear();
    wait_until("the old volume to be reclaimed", || world.cluster.get(PV, &disk).is_none());
    server.stop();
    salve(&["replay", "--data-dir", text(&folder.path().join("data"))]).success();
    assert_eq!(world.state().database.lost_ranges(), 0);
}

/// One context for each of the lab's clusters.
fn kubeconfig(clusters: [(&str, &Cluster); 2]) -> String {
    let mut merged =
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
    for (name, cluster) in clusters {
        let own =
            std::fs::read_to_string(cluster.kubeconfig()).unwrap().replace("\"lab\"", &format!("{name:?}"));
        for list in ["clusters", "users", "contexts"] {
            merged[list].as_array_mut().unwrap().push(yaml(&own)[0][list][0].clone());
        }
    }
    merged.to_string()
}
