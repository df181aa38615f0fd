//! The policies in deploy/examples, each on a small cluster of its kind.

use std::path::PathBuf;

use salve_lab::kinds::*;
use salve_lab::objects::{condition, controlled_by, named, node};
use salve_lab::*;

use crate::machines::{acted, enforce_unpaced, wait_for_outcome};
use crate::support::{chart, salve, text};

fn example(name: &str) -> PathBuf {
    repository().join("deploy/examples").join(name)
}

/// Three hosts, of which `w-0` is dead. The labels go on the Machines if there are any, and else on the Nodes.
fn save(folder: &TempDir, machines: Option<Kind>, labels: &Value) -> PathBuf {
    let mut objects = Vec::new();
    for name in ["w-0", "w-1", "w-2"] {
        let mut node = node(name, &[]);
        if name == "w-0" {
            node["status"]["conditions"] = json!([condition("Ready", "Unknown", 600)]);
        }
        match machines {
            None => merge(&mut node["metadata"]["labels"], labels.clone()),
            Some(kind) => {
                let mut machine = named(kind, &format!("machines/{name}"));
                let owners = controlled_by(kind.api_version, "MachineSet", "w");
                let status = json!({"phase": "Running", "nodeRef": {"name": name}});
                merge(
                    &mut machine,
                    json!({"metadata": {"labels": labels, "ownerReferences": owners}, "status": status}),
                );
                objects.push(machine);
            }
        }
        objects.push(node);
    }
    write_file(
        folder,
        "saved.json",
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )
}

#[test]
fn each_example_is_accepted_and_begins_to_repair_its_kind_of_cluster() {
    let (cluster, folder) = (Cluster::start(), scratch());
    chart::install_crds(&cluster);
    let deployment =
        json!({"cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/deployment-name": "w"});
    let examples = [
        ("kubeadm-bare-metal.yaml", None, json!({})),
        ("eks-karpenter.yaml", None, json!({"karpenter.sh/nodepool": "default"})),
        ("openshift.yaml", Some(MACHINE), json!({"machine.openshift.io/cluster-api-machine-role": "worker"})),
        ("cluster-api.yaml", Some(CAPI_MACHINE), deployment),
    ];
    assert_eq!(std::fs::read_dir(example("")).unwrap().count(), examples.len() + 1);
    for (name, machines, labels) in examples {
        let (policy, saved) = (example(name), save(&folder, machines, &labels));
        cluster.apply_file(&policy);
        let checked = salve(&["check", "-f", text(&policy), text(&saved)]).success();
        assert_eq!(checked.stdout, "Checked 1 object: 0 errors, 0 warnings.\n", "{name}");
        let plan = salve(&["plan", "-f", text(&saved), "--policy", text(&policy), "-o", "json"])
            .success()
            .json_lines();
        let [step] = &plan[..] else { panic!("{name}: {plan:?}") };
        assert!(
            contains(step, &json!({"verdict": "act", "action": "cordon", "target": {"name": "w-0"}})),
            "{step}"
        );
    }
}

#[test]
fn the_gpu_example_reboots_for_a_lost_gpu_and_only_cordons_for_a_harmless_error() {
    let cluster = Cluster::start();
    chart::install_crds(&cluster);
    cluster.apply_file(example("gpu.yaml"));
    for index in 0..5 {
        cluster.create(&node(&format!("gpu-{index}"), &[("nvidia.com/gpu.present", "true")]));
    }
    let mut salve = enforce_unpaced(&cluster).start();
    for (name, reason, message) in
        [("gpu-0", "GpuFellOffBus", "Xid 79"), ("gpu-1", "GpuMemoryPageFault", "Xid 31")]
    {
        let mut problem = condition("GpuProblem", "True", 3600);
        merge(&mut problem, json!({"reason": reason, "message": message}));
        cluster.patch_status(NODE, name, &json!({"conditions": [condition("Ready", "True", 3600), problem]}));
    }

    let reboot = salve.wait_for_decision(acted("gpu-0", "reboot-machine"));
    assert_eq!(reboot["policy"], "gpu-lost");
    assert!(reboot["message"].as_str().unwrap().contains("(GpuFellOffBus: Xid 79)"), "{reboot}");
    assert_eq!(wait_for_outcome(&salve, &reboot)["result"], "done");
    assert_eq!(salve.wait_for_decision(acted("gpu-1", "cordon"))["policy"], "gpu-other");
    let decisions = salve.stop_and_replay();
    assert_eq!(decisions.iter().filter(|decision| decision["target"]["name"] == "gpu-1").count(), 1);
}

#[test]
fn check_says_which_step_cannot_work_on_the_saved_hosts() {
    let folder = scratch();
    for (step, machines, cause) in [
        (json!({"action": "replace"}), None, "finds no Machine to delete for 3 of 3 hosts, such as w-0"),
        (json!({"action": "replace", "deleteNode": true}), None, "needs a provisioner"),
        (json!({"action": "replace", "deleteNode": true}), Some(MACHINE), "leave deleteNode out"),
        (
            json!({"action": "reboot", "annotation": {"key": "a", "onMachine": true}}),
            None,
            "no Machine to annotate",
        ),
        (
            json!({"action": "run", "webhook": {"url": "http://fix.example", "secretName": "a"}}),
            None,
            "without TLS",
        ),
    ] {
        let policy = crate::machines::own("RemediationPolicy", "p", json!({"selector": {}, "steps": [step]}));
        let (policy, saved) =
            (write_file(&folder, "p.json", policy.to_string()), save(&folder, machines, &json!({})));
        let checked = salve(&["check", "-f", text(&policy), text(&saved)]).success().stdout;
        assert!(checked.contains(cause) && checked.ends_with("0 errors, 1 warning.\n"), "{checked}");
    }
}
