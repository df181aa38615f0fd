//! A pool whose policy drains and reboots, and the cluster's side of those repairs.

use salve_lab::kinds::{NODE, PDB, POD};
use salve_lab::objects::{self, named};
use salve_lab::{Cluster, Family, Kind, Model, Pool, Value, json, wait_until};

use crate::support::chart;

const REBOOT: &str = "salve.dev/reboot";
const FAULT: &str = "KernelDeadlock";

pub struct Ladder {
    _kubelets: Model,
    _pool: Pool,
    pub cluster: Cluster,
}

fn object(kind: Kind, name: &str, spec: Value) -> Value {
    let mut object = named(kind, name);
    object["spec"] = spec;
    object
}

impl Ladder {
    /// `shape` is the chart's, for its roles.
    pub fn create(shape: &str) -> Self {
        let cluster = Cluster::start();
        chart::install_crds(&cluster);
        chart::grant(&cluster, json!({"shape": shape, "mode": "enforce"}));
        let policy = json!({
            "targets": "Machines",
            "selector": {"matchLabels": {"pool": "workers"}},
            "maxUnhealthy": "100%",
            "unhealthyConditions": [{"type": FAULT, "status": "True", "timeout": "1m"}],
            "steps": [{"action": "cordon"}, {"action": "drain"}, {"action": "reboot"}],
        });
        cluster.apply(&object(Kind::new("salve.dev/v1alpha1", "RemediationPolicy"), "workers", policy));
        let pool = Pool::create(&cluster, Family::OpenShift, "workers", 6);
        Self { _kubelets: cluster.run_kubelets(), _pool: pool, cluster }
    }

    /// Returns once the node is cordoned, and its drain is held up by a PodDisruptionBudget.
    #[track_caller]
    pub fn begin(&self, node: &str) {
        let mut pod = objects::pod("apps", node, node);
        pod["metadata"]["labels"] = json!({"app": node});
        pod["metadata"]["ownerReferences"] = objects::controlled_by("apps/v1", "ReplicaSet", node);
        self.cluster.create(&pod);
        let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": node}}});
        self.cluster.create(&object(PDB, &format!("apps/{node}"), budget));
        self.allow_evictions(node, 0);
        self.cluster.set_condition(node, FAULT, "True", 120);
        wait_until("a refused eviction", || self.evictions(node, 429) > 0);
        assert!(self.is_cordoned(node));
    }

    /// Lets the drain through, and returns once a reboot has been asked for.
    #[track_caller]
    pub fn drain(&self, node: &str) {
        self.allow_evictions(node, 1);
        wait_until("the reboot request", || {
            self.cluster.object(NODE, node)["metadata"]["annotations"][REBOOT].is_string()
        });
        assert_eq!(self.cluster.get(POD, &format!("apps/{node}")), None);
    }

    /// Reboots the node, and returns once it is back in service.
    #[track_caller]
    pub fn finish(&self, node: &str) {
        self.cluster.patch(NODE, node, &json!({"metadata": {"annotations": {REBOOT: null}}}));
        self.cluster.reboot_node(node);
        self.cluster.set_condition(node, FAULT, "False", 0);
        wait_until("the uncordon", || !self.is_cordoned(node));
    }

    #[track_caller]
    pub fn repair(&self, node: &str) {
        self.begin(node);
        self.drain(node);
        self.finish(node);
    }

    /// By the API server's audit log, and by the decisions. A drain takes as many commands as it needs.
    #[track_caller]
    pub fn assert_nothing_was_done_twice(&self, node: &str, decisions: &[Value]) {
        assert_eq!(self.evictions(node, 201), 1, "{node}");
        let writes = self.cluster.writes();
        let patches = writes.iter().filter(|it| it.resource == "nodes" && it.name == node && it.code == 200);
        let acts = decisions.iter().filter(|it| it["verdict"] == "act" && it["target"]["name"] == node);
        let once = acts.filter_map(|it| it["action"].as_str()).filter(|action| *action != "drain");
        let mut once = Vec::from_iter(once);
        assert_eq!(patches.count(), once.len(), "{node}: {once:?}");
        once.retain(|action| *action != "withdraw");
        assert_eq!(once, ["cordon", "reboot-machine", "uncordon"], "{node}");
        assert_eq!(self.cluster.denials(), []);
    }

    fn allow_evictions(&self, node: &str, count: u32) {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1 + count,
            "desiredHealthy": 1, "expectedPods": 2});
        self.cluster.patch_status(PDB, &format!("apps/{node}"), &status);
    }

    fn evictions(&self, pod: &str, code: u16) -> usize {
        let writes = self.cluster.writes();
        writes.iter().filter(|it| it.subresource == "eviction" && it.name == pod && it.code == code).count()
    }

    fn is_cordoned(&self, node: &str) -> bool {
        self.cluster.object(NODE, node)["spec"]["unschedulable"] == true
    }
}
