//! Three real etcd members that require client certificates, as kubeadm's do.

use std::fs;
use std::process::Command;

use salve_lab::objects::secret;
use salve_lab::{Authority, Cluster, Process, free_port, program, scratch};

use super::*;
use crate::gate::wait_for_answer;
use crate::support::Salve;

#[test]
fn a_ready_node_whose_member_is_dead_does_not_count_toward_the_majority() {
    let (cluster, authority, folder) = (Cluster::start(), Authority::new(), scratch());
    let (identity, ports) = (authority.issue("etcd"), [(); 3].map(|()| [free_port(), free_port()]));
    let client = |index: usize| format!("https://127.0.0.1:{}", ports[index][0]);
    // A Node is told by its name here, so none may have the peers' address.
    let peer = |index: usize| format!("http://127.0.0.1:{}", ports[index][1]);
    let peers = [0, 1, 2].map(|index| format!("control-{index}={}", peer(index))).join(",");
    let mut members = [0, 1, 2].map(|index| {
        let name = format!("control-{index}");
        let mut node = salve_lab::objects::node(&name, &[("node-role.kubernetes.io/control-plane", "")]);
        node["status"]["addresses"] = json!([]);
        cluster.create(&node);
        let mut command = Command::new(program("etcd"));
        command.args([
            "--name",
            &name,
            "--initial-cluster",
            &peers,
            "--unsafe-no-fsync",
            "--client-cert-auth",
        ]);
        command.args(["--listen-client-urls", &client(index), "--advertise-client-urls", &client(index)]);
        command.args(["--listen-peer-urls", &peer(index), "--initial-advertise-peer-urls", &peer(index)]);
        command.arg("--cert-file").arg(&identity.certificate).arg("--key-file").arg(&identity.key);
        command
            .arg("--trusted-ca-file")
            .arg(authority.certificate())
            .arg("--data-dir")
            .arg(folder.path().join(&name));
        Process::spawn(&name, command)
    });
    for (member, [port, _]) in members.iter_mut().zip(ports) {
        member.wait_for_port(port);
    }
    let etcd = json!({"endpoints": ([0, 1, 2].map(client)), "secretName": "etcd"});
    let policy = json!({"apiVersion": "salve.dev/v1alpha1", "kind": "FleetPolicy", "metadata": {"name": "fleet"}, "spec": {"etcd": etcd}});
    let mut salve = Salve::on(&cluster).tokens().secrets_in("default").policy(policy).start();
    wait_for_answer(&salve, "control-0", "cannot be asked");

    let [ca, certificate, key] = [authority.certificate(), identity.certificate, identity.key]
        .map(|path| fs::read_to_string(path).unwrap());
    cluster.create(&secret("default/etcd", json!({"ca.crt": ca, "tls.crt": certificate, "tls.key": key})));
    wait_for_answer(&salve, "control-0", "Yes.");

    members[1].kill();
    wait_for_answer(
        &salve,
        "control-0",
        "1 of etcd's 3 voting members would be healthy, and it needs 2. control-1 does not answer",
    );
    wait_for_answer(&salve, "control-1", "Yes.");
    members[1].restart();
    wait_for_answer(&salve, "control-0", "Yes.");
    salve.ask(&["reserve", "control-2", "--for", "1h", "--reason", "an upgrade"]).success();
    wait_for_answer(&salve, "control-0", "1 of etcd's 3 voting members");
    salve.stop_and_replay();
}
