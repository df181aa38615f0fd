//! Small stand-ins for other projects' controllers. What they do to nodes is real.

use std::collections::BTreeSet;

use salve_lab::kinds::{MACHINE, NODE, SELF_NODE_REMEDIATION, SELF_NODE_REMEDIATION_TEMPLATE};
use salve_lab::objects::{controlled_by, is_deleting, name_of, named};
use salve_lab::{Kind, Model, Value, json, merge};

use super::workloads::object;
use super::{Node, cluster};

pub const MACHINE_SET: Kind = Kind::new(MACHINE.api_version, "MachineSet");

/// Acts on `salve.dev/reboot`. The node comes back without a KernelDeadlock, as node-problem-detector would say.
pub fn run_rebooter(node: &Node) -> Model {
    let node = node.clone();
    Model::run(move || {
        if node.object()["metadata"]["annotations"]["salve.dev/reboot"].is_string() {
            let boot_id = node.boot_id();
            node.patch(json!({"metadata": {"annotations": {"salve.dev/reboot": null}}}));
            node.reboot();
            node.wait_for_boot_after(&boot_id);
            cluster().set_condition(&node.name, "KernelDeadlock", "False", 0);
        }
    })
}

/// The step that `run_remediator` carries out.
pub fn remediation_step() -> Value {
    let kind = SELF_NODE_REMEDIATION_TEMPLATE;
    cluster().apply(&object(kind, "remediators/power", json!({"template": {"spec": {}}})));
    let template = json!({"apiVersion": kind.api_version, "kind": kind.kind, "namespace": "remediators", "name": "power"});
    json!({"action": "remediate", "template": template})
}

/// Power-cycles the node once for each SelfNodeRemediation in its name.
pub fn run_remediator(node: &Node) -> Model {
    let (node, mut done) = (node.clone(), BTreeSet::new());
    Model::run(move || {
        for request in cluster().list(SELF_NODE_REMEDIATION) {
            if request["metadata"]["name"] == node.name && done.insert(request["metadata"]["uid"].to_string())
            {
                node.power_off();
                node.power_on();
            }
        }
    })
}

/// Gives the node a Machine of the same name, in the namespace `machines`.
pub fn add_machine(pool: &str, node: &Node) {
    let name = format!("machines/{}", node.name);
    node.patch(json!({"metadata": {"annotations": {"machine.openshift.io/machine": name}}}));
    let mut machine = named(MACHINE, &name);
    let mut set = named(MACHINE_SET, &format!("machines/{pool}"));
    set["spec"] = json!({});
    let mut owners = controlled_by(MACHINE.api_version, "MachineSet", pool);
    // The garbage collector deletes what names an owner that does not exist.
    owners[0]["uid"] = cluster().apply(&set)["metadata"]["uid"].take();
    let metadata =
        json!({"labels": {"pool": pool}, "finalizers": ["lab.salve.dev/machine"], "ownerReferences": owners});
    let status = json!({"phase": "Running", "nodeRef": {"name": node.name}});
    merge(&mut machine, json!({"metadata": metadata, "spec": {}, "status": status}));
    cluster().create(&machine);
}

/// Destroys the node of each deleted Machine of the pool, and boots a new one.
pub fn run_machine_controller(pool: &'static str) -> Model {
    let is_condemned =
        move |machine: &Value| machine["metadata"]["labels"]["pool"] == pool && is_deleting(machine);
    Model::run(move || {
        for machine in cluster().list(MACHINE).into_iter().filter(is_condemned) {
            let old = Node::named(machine["status"]["nodeRef"]["name"].as_str().unwrap());
            old.destroy();
            cluster().remove(NODE, &old.name);
            cluster().remove(MACHINE, &name_of(&machine));
            let [new] = Node::pool(pool);
            add_machine(pool, &new);
        }
    })
}
