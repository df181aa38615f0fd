//! The model of FoundationDB and its operator, run against real API servers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use salve_adapters::json::Json;
use salve_lab::fdb::{Ended, StandIns};
use salve_lab::kinds::PV;
use salve_lab::*;
use salve_proto::Timestamp;
use salve_sim::fdb::{Database, Operator, Site, ZONE_LABEL};

use super::api::Api;
pub use super::api::FDB;
use crate::support::*;

/// The cluster object, and the policy of the direct driver.
pub const NAME: &str = "db/main";
const UPSTREAM_CRD: &str = "foundationdb/operator/apps.foundationdb.org_foundationdbclusters.yaml";

/// The operator's own CRD where the corpus is at hand, and otherwise one without a schema.
pub fn install_crd(cluster: &Cluster) {
    match std::env::var_os("SALVE_CORPUS") {
        Some(_) => cluster.apply_file(corpus(UPSTREAM_CRD)),
        None => cluster.install_kind(FDB, Scope::Namespaced),
    }
}

/// Double redundancy. `changes` is merged into its spec.
pub fn manifest(changes: Value) -> Value {
    let mut spec = json!({
        "version": "7.3.69",
        "databaseConfiguration": {"redundancy_mode": "double"},
        "faultDomain": {"key": ZONE_LABEL, "valueFrom": "$ZONE"},
        "processCounts": {"storage": 4, "log": 3, "stateless": 1},
        "automationOptions": {"killProcesses": false, "replacements": {"enabled": false}},
    });
    merge(&mut spec, changes);
    json!({"apiVersion": FDB.api_version, "kind": FDB.kind, "metadata": {"namespace": "db", "name": "main"}, "spec": spec})
}

/// Enforces, with waits of seconds. `changes` is merged into its spec.
pub fn policy(changes: Value) -> Value {
    let mut spec =
        json!({"mode": "enforce", "foundationdb": {"statusLag": "3s", "waitBetweenRemovals": "3s"}});
    merge(&mut spec, changes);
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": "DatabasePolicy", "metadata": {"namespace": "db", "name": "main"}, "spec": spec})
}

/// One Kubernetes cluster's share of the database.
pub struct Part {
    pub site: Site,
    pub operator: Operator,
    /// Replicas by class, for a database that has no operator.
    pub stateful_sets: BTreeMap<&'static str, u32>,
    api: Api,
}

pub struct State {
    pub database: Database,
    pub parts: Vec<Part>,
    /// The pods in which fdbserver was killed.
    pub killed_in: Vec<String>,
    /// The most ranges that were ever without a running replica.
    pub worst_outage: usize,
}

pub struct World {
    _model: Model,
    pub stand_ins: StandIns,
    pub cluster: Cluster,
    state: Arc<Mutex<State>>,
}

impl World {
    /// A database without pods. Each zone has one node, named as the zone is.
    pub fn empty(replicas: usize, zones: usize) -> Self {
        let database = Database::new("main", replicas, now_ms());
        let state = Arc::new(Mutex::new(State {
            database,
            parts: Vec::new(),
            killed_in: Vec::new(),
            worst_outage: 0,
        }));
        let (for_commands, for_steps) = (Arc::clone(&state), Arc::clone(&state));
        let world = Self {
            _model: Model::run(move || for_steps.lock().unwrap().step()),
            stand_ins: StandIns::start(move |pod, command| for_commands.lock().unwrap().run(pod, command)),
            cluster: Cluster::start(),
            state,
        };
        world.add_part(&world.cluster, "zone", zones);
        world
    }

    /// Beside the operator, on five zones, and healthy for an hour.
    pub fn operated(changes: Value) -> Self {
        let world = Self::empty(2, 5);
        world.cluster.create(&manifest(changes));
        world.wait_until_healthy();
        world
    }

    pub fn add_part(&self, cluster: &Cluster, zone_prefix: &str, zones: usize) {
        install_crd(cluster);
        cluster.apply(&objects::named(kinds::NAMESPACE, "db"));
        for zone in (0..zones).map(|index| format!("{zone_prefix}-{index}")) {
            cluster.add_node(&zone, &[(ZONE_LABEL, &zone)]);
            self.stand_ins.serve(cluster, &zone);
        }
        let mut state = self.state();
        let mut site = Site::new("db", "main", state.parts.len() as u8);
        site.backdate_ms = 3_600_000;
        state.parts.push(Part {
            site,
            operator: Operator::default(),
            stateful_sets: BTreeMap::new(),
            api: Api::new(cluster),
        });
    }

    pub fn wait_until_healthy(&self) {
        wait_until("the database to be created", || self.state().database.is_available());
        if self.state().parts[0].stateful_sets.is_empty() {
            wait_until("the connection string", || {
                self.object().opt_text("status.connectionString").is_some()
            });
        }
        self.state().parts[0].site.backdate_ms = 0;
    }

    /// The model stands still while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn salve(&self, policy_changes: Value) -> Setup {
        Salve::on(&self.cluster).mode("enforce").exec_in("db").tokens().policy(policy(policy_changes))
    }

    pub fn object(&self) -> Value {
        self.cluster.object(FDB, NAME)
    }

    pub fn edit(&self, spec: Value) {
        self.cluster.patch(FDB, NAME, &json!({"spec": spec}));
    }

    /// Its entry in the cluster object's status.
    pub fn group(&self, id: &str) -> Option<Value> {
        self.object()
            .items("status.processGroups")
            .iter()
            .find(|group| group["processGroupID"] == id)
            .cloned()
    }

    /// The volume that a group's running process has mounted.
    pub fn disk(&self, group: &str) -> Option<String> {
        self.state().database.servers().get(group)?.disk.clone()
    }

    pub fn wait_until_volumes_are_retained(&self) {
        let is_retained = |volume: &Value| volume.text("spec.persistentVolumeReclaimPolicy") == "Retain";
        wait_until("every volume to be at Retain", || self.cluster.list(PV).iter().all(is_retained));
    }

    /// Data moves at once in the model, so a test holds it still until Salve has seen the marks.
    pub fn wait_until_blocked(&self, groups: usize) {
        wait_until("teardown to be blocked", || {
            self.object().items("spec.buggify.blockRemoval").len() == groups
        });
    }

    /// What Salve has said to fdbcli, `status` aside, that starts with this word.
    pub fn commands(&self, word: &str) -> Vec<String> {
        self.state().database.commands().iter().filter(|command| command.starts_with(word)).cloned().collect()
    }

    /// Stops Salve, replays its journal, asks the model whether data was lost, and returns the decisions.
    pub fn finish(&self, mut salve: Salve) -> Vec<Value> {
        let decisions = salve.stop_and_replay();
        assert_eq!(self.state().database.lost_ranges(), 0, "data was lost");
        decisions
    }
}

impl State {
    pub fn step(&mut self) {
        let now_ms = now_ms();
        for Part { site, operator, stateful_sets, api } in &mut self.parts {
            api.begin_step();
            if stateful_sets.is_empty() {
                operator.step(site, api, &mut self.database, now_ms);
            }
            stateful_sets.iter().for_each(|(class, replicas)| site.run_stateful_set(api, class, *replicas));
            site.step(api, &mut self.database, now_ms);
        }
        self.database.advance(now_ms);
        self.worst_outage = self.worst_outage.max(self.database.unreachable_ranges());
    }

    fn run(&mut self, pod: &str, command: &[String]) -> Ended {
        self.database.advance(now_ms());
        match command.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            // Beside Salve there is no pod. In one, fdbcli must not be left to write trace files.
            ["fdbcli", ..] if !pod.is_empty() => (1, String::new(), "it would leave a trace file".to_owned()),
            ["fdbcli", "-C", _, "--timeout", _, "--exec", script]
            | [
                "env",
                "-u",
                "FDB_NETWORK_OPTION_TRACE_ENABLE",
                "fdbcli",
                "-C",
                _,
                "--timeout",
                _,
                "--exec",
                script,
            ] => {
                let reply = self.database.fdbcli(script);
                (reply.code, reply.stdout, reply.stderr)
            }
            ["pkill", "fdbserver"] => {
                self.killed_in.push(pod.to_owned());
                self.database.restart(pod.trim_start_matches("main-"));
                (0, String::new(), String::new())
            }
            _ => (127, String::new(), format!("{command:?}: not found")),
        }
    }
}

fn now_ms() -> i64 {
    Timestamp::now().millis()
}
