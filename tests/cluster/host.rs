//! A lab leaves its host as it found it. These tests run outside the shared lab.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use salve_lab::{Process, scratch, wait_until};

use crate::support::cli::run;
use crate::support::script;

const WATCHED: &[&str] = &[
    // What a kubelet sets by default.
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/panic_on_oom",
    "/proc/sys/kernel/panic",
    "/proc/sys/kernel/panic_on_oops",
    "/proc/sys/kernel/keys/root_maxkeys",
    "/proc/sys/kernel/keys/root_maxbytes",
    // What the lab sets in its own namespaces.
    "/proc/sys/net/ipv4/ip_forward",
    "/proc/sys/kernel/hostname",
    "/proc/sys/kernel/random/boot_id",
    "/proc/net/route",
    "/proc/net/fib_trie",
    "/proc/self/mountinfo",
];

fn host() -> BTreeMap<&'static str, String> {
    let mut host: BTreeMap<_, _> =
        WATCHED.iter().map(|file| (*file, fs::read_to_string(file).unwrap())).collect();
    let devices = fs::read_to_string("/proc/net/dev").unwrap();
    host.insert("interfaces", devices.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect());
    host
}

#[test]
fn a_lab_changes_nothing_on_the_host_and_leaves_nothing_after_kill_9() {
    let before = host();
    let parent = scratch();
    let folder = parent.path().join("lab");
    let by_hand = |arguments: &[&str]| {
        let mut command = script(arguments);
        command.env("SALVE_CLUSTER_LAB", &folder).env("SALVE_BINARY", env!("CARGO_BIN_EXE_salve"));
        command
    };
    let ask = |arguments: &[&str]| run(by_hand(arguments)).success().stdout;
    let mut lab = Process::spawn("cluster-lab", by_hand(&["up"]));
    wait_until("the lab's greeting", || {
        assert!(lab.is_running(), "the lab has ended");
        lab.stdout().contains("Four nodes are Ready")
    });

    let boot_id = || run(by_hand(&["on", "node-1", "cat", "/proc/sys/kernel/random/boot_id"])).stdout;
    let first = boot_id();
    ask(&["reboot", "node-1"]);
    wait_until("a new boot id", || ![first.as_str(), ""].contains(&boot_id().as_str()));
    ask(&["power", "node-2", "off"]);
    assert_eq!([ask(&["power", "node-1"]), ask(&["power", "node-2"])], ["On\n", "Off\n"]);
    assert_eq!(host(), before);

    let listed = fs::read_to_string(folder.join("cgroups")).unwrap();
    let cgroups: Vec<PathBuf> = listed.lines().map(|line| line.split_once(' ').unwrap().1.into()).collect();
    assert!(!cgroups.is_empty() && cgroups.iter().all(|cgroup| cgroup.join("node-1").exists()));

    lab.kill();
    wait_until("the lab's folder to go", || !folder.exists());
    // Every process of the lab was in them, and a cgroup that holds one cannot be removed.
    assert!(!cgroups.iter().any(|cgroup| cgroup.exists()));
    assert_eq!(host(), before);
}
