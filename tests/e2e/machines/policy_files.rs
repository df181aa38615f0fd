//! Policy files that change under a running Salve.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::support::{Service, text};

/// As a kubelet updates a mounted ConfigMap: a new hidden folder, and then the swap of one link.
fn mount(folder: &TempDir, version: &str, content: impl ToString) {
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at(version)).unwrap();
    fs::write(at(version).join("pool.yaml"), content.to_string()).unwrap();
    symlink(version, at("..next")).unwrap();
    fs::rename(at("..next"), at("..data")).unwrap();
    let _exists = symlink("..data/pool.yaml", at("pool.yaml"));
}

#[test]
fn a_change_is_taken_up_and_a_mistake_leaves_the_last_good_set_even_over_a_restart() {
    for is_split in [false, true] {
        let (cluster, folder) = (Cluster::start(), scratch());
        let pool = Pool::create(&cluster, Family::OpenShift, "workers", 5);
        mount(&folder, "..1", pool.health_check(json!(0)));
        let mut salve = enforce_unpaced(&cluster).split_if(is_split);
        salve = salve.planner_arg("--policy").planner_arg(text(&folder));
        let mut salve = salve.start();
        cluster.break_node("workers-0");
        salve.wait_for_decision(held("workers-0", "short-circuit"));
        mount(&folder, "..2", pool.health_check(json!("100%")));
        wait_for_deleted(&pool, &["workers-0"]);

        let mut wrong = pool.health_check(json!(0));
        wrong["spec"]["maxUnhealty"] = wrong["spec"]["maxUnhealthy"].take();
        mount(&folder, "..3", wrong);
        let page = salve.wait_for_decision(json!({"verdict": "escalate", "finding": "invalid-policy"}));
        assert!(page["message"].as_str().unwrap().contains("pool.yaml"), "{page}");
        salve.process(Service::Planner).kill();
        salve.process(Service::Planner).restart();
        salve.wait_ready();
        wait_until("the metric", || salve.metric("salve_policy_files_wrong") == Some(1.0));
        cluster.break_node("workers-1");
        wait_for_deleted(&pool, &["workers-0", "workers-1"]);

        mount(&folder, "..4", pool.health_check(json!(0)));
        salve.wait_for_decision(json!({"verdict": "resolve", "incident": page["incident"]}));
        cluster.break_node("workers-2");
        salve.wait_for_decision(held("workers-2", "short-circuit"));
        let pages = salve
            .stop_and_replay()
            .into_iter()
            .filter(|it| it["verdict"] == "escalate" && it["finding"] == "invalid-policy");
        assert_eq!(pages.count(), 1);
    }
}

#[test]
fn an_agent_sends_its_changed_files() {
    let (cluster, folder) = (Cluster::start(), scratch());
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 3);
    mount(&folder, "..1", pool.health_check(json!(0)));
    let salve = enforce_unpaced(&cluster).split().watcher_arg("--policy").watcher_arg(text(&folder)).start();
    cluster.break_node("workers-0");
    salve.wait_for_decision(held("workers-0", "short-circuit"));
    mount(&folder, "..2", pool.health_check(json!("100%")));
    wait_for_deleted(&pool, &["workers-0"]);
}
