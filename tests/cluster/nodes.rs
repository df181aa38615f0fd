//! The lab's nodes behave as machines do, and cannot reach the host.

use salve_lab::kinds::POD;
use salve_lab::{json, wait_until};

use crate::support::workloads::{idle_container, object, wait_for_pods};
use crate::support::{Node, cluster};

/// Starts a pod with every privilege on the node, and returns a way to run a shell command in it.
fn privileged_pod(node: &Node) -> impl Fn(&str) -> String {
    let mut container = idle_container();
    container["securityContext"] = json!({"privileged": true});
    let spec = json!({"nodeName": node.name, "hostPID": true, "containers": [container]});
    let mut pod = object(POD, &node.name, spec);
    pod["metadata"]["labels"] = json!({"app": node.name});
    cluster().create(&pod);
    wait_for_pods(&format!("app={}", node.name), 1);
    |script| cluster().kubectl(&["exec", &node.name, "--", "sh", "-c", script]).trim().to_owned()
}

#[test]
fn a_node_that_a_pod_reboots_boots_again_and_one_that_it_halts_stays_off() {
    let [node] = Node::pool("power");
    let shell = privileged_pod(&node);
    let first = node.boot_id();
    assert_eq!(shell("cat /proc/sys/kernel/random/boot_id"), first);

    shell("nsenter -t 1 -m /usr/local/bin/systemctl reboot");
    let second = node.wait_for_boot_after(&first);
    wait_until("the container to restart", || {
        let status = &cluster().object(POD, &node.name)["status"]["containerStatuses"][0];
        status["restartCount"] == 1 && status["ready"] == true
    });

    shell("nsenter -t 1 -m /usr/local/bin/systemctl poweroff");
    node.wait_for_ready("Unknown");
    assert!(!node.is_on());
    node.power_on();
    node.wait_for_boot_after(&second);
}

#[test]
fn a_privileged_pod_has_no_right_to_the_hosts_kernel_or_devices() {
    let [node] = Node::pool("privileged");
    let shell = privileged_pod(&node);

    // The kernel shows an owner as 65534 where it is none of the pod's users, root included.
    let files =
        "/proc/sys/vm/overcommit_memory /proc/sys/kernel/panic $(find /proc/sysrq-trigger 2>/dev/null)";
    let owners = shell(&format!("stat -c '%u %a' {files}"));
    assert!(owners.lines().all(|line| ["65534 644", "65534 200"].contains(&line)), "{owners}");
    assert_eq!(shell("find /dev /proc/1/root/dev -type b"), "");
}

#[test]
fn pods_outlive_a_stopped_kubelet() {
    let [node] = Node::pool("kubelet");
    let shell = privileged_pod(&node);
    let boot_id = node.boot_id();

    node.stop_kubelet();
    node.wait_for_ready("Unknown");
    node.start_kubelet();
    node.wait_for_ready("True");

    let pod = &wait_for_pods(&format!("app={}", node.name), 1)[0];
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    assert_eq!(shell("cat /proc/sys/kernel/random/boot_id"), boot_id);
}
