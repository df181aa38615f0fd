//! A real database on local disks, under a real API server. Models run its pods, volumes and Machines.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use salve_adapters::json::Json;
use salve_lab::fdb::{Ended, StandIns};
use salve_lab::kinds::{NAMESPACE, PV};
use salve_lab::*;
use salve_proto::Timestamp;
use salve_sim::fdb::{Kind as Listed, Objects, Servers, Site};

use crate::api::Api;
use crate::fdbcli::Fdbcli;
use crate::processes::Processes;
use crate::support::*;

const HOSTS: usize = 7;
const SETS: [(&str, u32); 3] = [("storage", 4), ("log", 3), ("stateless", 2)];
/// Each pod's first host. The last two begin empty.
const PLACES: [(&str, usize); 9] = [
    ("main-storage-0", 0),
    ("main-stateless-0", 0),
    ("main-storage-1", 1),
    ("main-storage-2", 2),
    ("main-log-1", 2),
    ("main-storage-3", 3),
    ("main-log-2", 3),
    ("main-log-0", 4),
    ("main-stateless-1", 4),
];
/// The addresses that the model gives to the log pods.
const COORDINATORS: [&str; 3] = ["127.1.3.1", "127.1.3.2", "127.1.3.3"];

pub struct State {
    pub processes: Processes,
    pub site: Site,
    /// The pods in which Salve killed fdbserver.
    pub killed_in: Vec<String>,
    first_places: BTreeMap<&'static str, usize>,
    api: Api,
    pool: Pool,
}

pub struct World {
    _models: [Model; 2],
    _stand_ins: StandIns,
    pub fdbcli: Fdbcli,
    pub pool: Pool,
    pub cluster: Cluster,
    state: Arc<Mutex<State>>,
}

impl World {
    /// `double ssd`, healthy, with its keys written and spread.
    pub fn start() -> Self {
        let cluster = Cluster::start();
        cluster.apply(&objects::named(NAMESPACE, "db"));
        let pool = Pool::create(&cluster, Family::OpenShift, "host", HOSTS);
        let processes = Processes::new(&COORDINATORS);
        let fdbcli = Fdbcli { cluster_file: processes.cluster_file() };
        let state = Arc::new(Mutex::new(State {
            processes,
            site: Site::new("db", "main", 0),
            killed_in: Vec::new(),
            first_places: BTreeMap::from(PLACES),
            api: Api::new(&cluster),
            pool: pool.clone(),
        }));
        let (for_commands, for_steps, in_pods) = (Arc::clone(&state), Arc::clone(&state), fdbcli.clone());
        let stand_ins = StandIns::start(move |pod, command| exec(&for_commands, &in_pods, pod, command));
        (0..HOSTS).for_each(|index| stand_ins.serve(&cluster, &pool.name(index)));
        let models =
            [Model::run(move || for_steps.lock().unwrap().step()), pool.run_controller(Fate::Healthy)];
        let world = Self { _models: models, _stand_ins: stand_ins, fdbcli, pool, cluster, state };
        world.create_database();
        world
    }

    fn create_database(&self) {
        wait_until("every process to run", || self.state().processes.count() == PLACES.len());
        wait_until("the database to be created", || {
            let (_, stdout, stderr) = self.fdbcli.run("60", "configure new double ssd logs=2");
            stdout.contains("Database created") || (stdout + &stderr).contains("already exists")
        });
        self.wait_until_healthy();
        self.fdbcli.write_keys();
        self.fdbcli.wait_for_status("the keys to be spread", |status| {
            status.int("data.partitions_count") > Some(20)
                && status.int("data.moving_data.in_queue_bytes") == Some(0)
        });
        self.wait_until_healthy();
    }

    pub fn wait_until_healthy(&self) -> Value {
        self.fdbcli.wait_for_status("a healthy database", |status| {
            calls_data_whole(status) && processes(status).count() == PLACES.len()
        })
    }

    /// The models stand still while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Enforces with the direct driver, and may replace every Machine at once. `changes` is merged into the
    /// DatabasePolicy's spec.
    pub fn salve(&self, changes: Value) -> Salve {
        let mut spec = json!({
            "mode": "enforce",
            "selector": {"matchLabels": {"foundationdb.org/fdb-cluster-name": "main"}},
            "foundationdb": {"direct": {"unattended": ["remove-group", "change-coordinators"]}},
        });
        merge(&mut spec, changes);
        let is_enforced = spec["mode"] == "enforce";
        let lifted = json!({"burst": 1, "every": "0s"});
        let limits =
            json!({"clusterRate": lifted, "fleetRate": lifted, "maxInFlight": "100%", "coolDown": "0s"});
        self.cluster.apply(&self.pool.health_check(Value::Null));
        let salve = Salve::on(&self.cluster).mode("enforce").exec_in("db").tokens();
        let salve = salve.policy(policy("DatabasePolicy", "db/main", spec));
        let salve = salve.policy(policy("FleetPolicy", "limits", limits)).start();
        wait_until("Salve to have read status", || {
            salve
                .ask(&["explain", "ProcessGroup/db/main-stateless-0"])
                .stdout
                .contains("status lists its process")
        });
        wait_until("Salve to have protected every volume", || {
            let protections = salve.matching(json!({"verdict": "act", "action": "protect-volume"}));
            !is_enforced || protections.len() >= self.cluster.list(PV).len()
        });
        salve
    }

    /// The volume that a group's running process has mounted.
    pub fn disk(&self, group: &str) -> Option<String> {
        self.state().processes.server(group)?.disk.clone()
    }

    /// Reads every key back, stops Salve, replays its journal, and returns the decisions.
    pub fn finish(&self, mut salve: Salve) -> Vec<Value> {
        self.fdbcli.assert_every_key_is_there();
        salve.stop_and_replay()
    }
}

impl State {
    fn step(&mut self) {
        self.api.begin_step();
        let deleted = self.pool.deleted();
        for volume in self.api.list(Listed::Volume) {
            if Site::host_of(&volume).is_some_and(|host| deleted.iter().any(|it| it == host)) {
                self.processes.destroy_disk(volume.text("metadata.name"));
            }
        }
        for (class, replicas) in SETS {
            self.site.run_stateful_set(&mut self.api, class, replicas);
        }
        self.place_pods();
        self.site.step(&mut self.api, &mut self.processes, Timestamp::now().millis());
        Site::pin_volumes(&mut self.api);
        self.processes.restart_exited();
    }

    /// As the scheduler and the pod garbage collector do.
    fn place_pods(&mut self) {
        let ready = |node: &&Value| {
            objects::find_condition(&node["status"]["conditions"], "Ready")["status"] == "True"
        };
        let nodes = self.api.list(Listed::Node);
        for pod in self.api.list(Listed::Pod) {
            if let Some(host) = pod.opt_text("spec.nodeName") {
                if nodes.iter().all(|node| node.text("metadata.name") != host) {
                    self.api.remove(Listed::Pod, &pod);
                }
                continue;
            }
            let (pods, volume) = (self.api.list(Listed::Pod), Site::volume_of(&pod, &self.api));
            let host = match self.first_places.remove(pod.text("metadata.name")) {
                Some(index) => Some(self.pool.name(index)),
                None => (nodes.iter().filter(ready).map(|node| node.text("metadata.name")))
                    .filter(|host| volume.as_ref().and_then(Site::host_of).is_none_or(|it| it == *host))
                    .min_by_key(|host| pods.iter().filter(|it| it.text("spec.nodeName") == *host).count())
                    .map(str::to_owned),
            };
            if let Some(host) = host {
                self.api.patch(Listed::Pod, &pod, json!({"spec": {"nodeName": host}}));
            }
        }
    }
}

fn exec(state: &Mutex<State>, fdbcli: &Fdbcli, pod: &str, command: &[String]) -> Ended {
    match command.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [.., "fdbcli", "-C", _, "--timeout", timeout, "--exec", script] => fdbcli.run(timeout, script),
        ["pkill", "fdbserver"] => {
            let mut state = state.lock().unwrap();
            state.killed_in.push(pod.to_owned());
            state.processes.restart(pod);
            (0, String::new(), String::new())
        }
        _ => (127, String::new(), format!("{command:?}: not found")),
    }
}

fn policy(kind: &'static str, name: &str, spec: Value) -> Value {
    let mut policy = objects::named(Kind::new("salve.dev/v1alpha1", kind), name);
    policy["spec"] = spec;
    policy
}

pub fn processes(status: &Value) -> impl Iterator<Item = &Value> {
    status["processes"].as_object().into_iter().flat_map(|processes| processes.values())
}

pub fn calls_data_whole(status: &Value) -> bool {
    status.flag("data.state.healthy") && status.int("data.state.min_replicas_remaining") == Some(2)
}
