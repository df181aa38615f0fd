//! Other tests trust the lab to isolate them and to see what they do.

use std::process::Command;

use crate::kinds::*;
use crate::*;

#[test]
fn a_reused_cluster_is_empty() {
    let first_port = {
        let cluster = Cluster::start();
        let pool = Pool::create(&cluster, Family::ClusterApi, "workers", 2);
        cluster.create(&pool.health_check(json!("40%")));
        cluster.create(&objects::pod("apps", "web", "workers-0"));
        cluster.delete(CAPI_MACHINE, "machines/workers-0");
        assert_eq!(pool.deleted(), ["workers-0"]);

        let patch = Command::new(program("kubectl"))
            .args(["label", "node", "workers-1", "a=b", "--cache-dir=", "--kubeconfig"])
            .arg(cluster.kubeconfig())
            .output();
        assert!(patch.unwrap().status.success());
        let writes = wait_for("the audit log", || Some(cluster.writes()).filter(|writes| !writes.is_empty()));
        assert_eq!(writes.iter().map(|write| &write.name).collect::<Vec<_>>(), ["workers-1"]);
        cluster.port()
    };

    let cluster = Cluster::start();
    assert_eq!(cluster.port(), first_port);
    for kind in [NODE, POD, SECRET, CRD] {
        assert_eq!(cluster.list(kind), Vec::<Value>::new());
    }
    assert_eq!(cluster.writes(), []);
    let pool = Pool::create(&cluster, Family::ClusterApi, "workers", 1);
    assert_eq!(cluster.list(CAPI_MACHINE).len(), 1);

    let _controller = pool.run_controller(Fate::Healthy);
    cluster.delete(CAPI_MACHINE, "machines/workers-0");
    wait_until("a replacement", || cluster.is_ready("workers-1"));
    assert_eq!(pool.deleted(), ["workers-0"]);
}

#[test]
fn a_dropped_process_takes_its_children_along() {
    let mut command = Command::new("sh");
    command.args(["-c", "sleep 600 & echo $!; wait"]);
    let shell = Process::spawn("sh", command);
    let child: u32 = wait_for("the child's id", || shell.stdout().trim().parse().ok());
    let is_asleep = || {
        std::fs::read_to_string(format!("/proc/{child}/stat")).is_ok_and(|stat| stat.contains("(sleep) S"))
    };
    wait_until("the child to start", is_asleep);
    drop(shell);
    wait_until("the child to end", || !is_asleep());
}
