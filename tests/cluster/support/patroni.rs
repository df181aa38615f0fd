//! Three pods of real Patroni and PostgreSQL in synchronous mode, with the labels of Zalando's operator.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use salve_lab::kinds::{Kind, SERVICE, STATEFUL_SET};
use salve_lab::objects::named;
use salve_lab::{Model, Value, json, merge, program, wait_for, wait_until};

use super::cli::run;
use super::workloads::object;
use super::{cluster, cluster_lab};

pub const LABEL: &str = "cluster-name=main";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// PostgreSQL refuses to run as root, and `initdb` needs a shell and its user's name.
const START: &str = "busybox mkdir -p /bin && busybox --install -s /bin
echo postgres:x:1000:1000::/data:/bin/sh >/etc/passwd && chown 1000 /data
exec start-stop-daemon --start --pidfile /none --chuid 1000 --exec \"$PROGRAMS/python3\" -- -m patroni";

fn installation() -> PathBuf {
    program("patroni").canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// `placement` is merged into the pods' spec.
pub fn create(placement: Value) {
    let folder = installation();
    let programs = [program("busybox"), folder.join("bin/python3"), folder.join("bin/postgres")];
    let [shell, python, postgres] = programs.each_ref().map(|path| path.to_str().unwrap());
    cluster_lab(&["image", "patroni:4", shell, python, postgres]);
    // Too large for every node to import, so pods mount it from shared storage, at the path that is built into it.
    let mut copy = Command::new("cp");
    copy.arg("-a").arg(&folder).arg("/run/lab/volumes/patroni");
    run(copy).success();

    let mut role = named(Kind::new(RBAC, "Role"), "db/patroni");
    role["rules"] = json!([{"apiGroups": [""], "resources": ["pods", "configmaps"], "verbs": ["*"]}]);
    let mut binding = named(Kind::new(RBAC, "RoleBinding"), "db/patroni");
    binding["roleRef"] = json!({"kind": "Role", "name": "patroni"});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "default", "namespace": "db"}]);
    let labels = json!({"application": "spilo", "cluster-name": "main"});
    let service = object(SERVICE, "db/main", json!({"clusterIP": "None", "selector": labels}));
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let spec = json!({
        "replicas": 3,
        "serviceName": "main",
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod(placement)},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    });
    for object in [role, binding, service, object(STATEFUL_SET, "db/main", spec)] {
        cluster().create(&object);
    }
}

fn pod(placement: Value) -> Value {
    let postgresql = json!({
        "parameters": {"shared_buffers": "16MB", "dynamic_shared_memory_type": "mmap", "unix_socket_directories": "/tmp"},
        "pg_hba": ["local all all trust", "host all all all trust", "host replication all all trust"],
    });
    let configuration = json!({
        "scope": "main",
        "name": "$(NAME)",
        "kubernetes": {"namespace": "db", "labels": {"application": "spilo"}, "pod_ip": "$(ADDRESS)"},
        "restapi": {"listen": "0.0.0.0:8008", "connect_address": "$(ADDRESS):8008"},
        "bootstrap": {
            "dcs": {"loop_wait": 2, "synchronous_mode": true, "synchronous_mode_strict": true, "postgresql": postgresql},
            "initdb": ["no-sync", {"locale": "C"}],
        },
        "postgresql": {
            "listen": "0.0.0.0:5432", "connect_address": "$(ADDRESS):5432", "data_dir": "/data/pg", "bin_dir": "$(PROGRAMS)",
            "authentication": {"superuser": {"username": "postgres"}, "replication": {"username": "standby", "password": "lab"}},
        },
    });
    let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let container = json!({
        "name": "postgres",
        "image": "lab.test/patroni:4",
        "args": ["sh", "-c", START],
        "env": [
            field("NAME", "metadata.name"),
            field("ADDRESS", "status.podIP"),
            {"name": "PROGRAMS", "value": installation().join("bin")},
            {"name": "HOME", "value": "/data"},
            {"name": "PATRONI_CONFIGURATION", "value": configuration.to_string()},
        ],
        "readinessProbe": {"httpGet": {"port": 8008, "path": "/readiness"}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 8},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "programs", "mountPath": installation(), "readOnly": true}],
    });
    let mut pod = json!({"containers": [container], "volumes": [{"name": "programs", "hostPath": {"path": "/mnt/volumes/patroni"}}]});
    merge(&mut pod, placement);
    pod
}

/// What the primary answers, if there is one and it commits.
pub fn query(sql: &str) -> Option<String> {
    let hosts = [0, 1, 2].map(|index| format!("main-{index}.main.db.svc.cluster.local")).join(",");
    let database = format!("host={hosts} user=postgres target_session_attrs=read-write connect_timeout=2");
    let mut psql = Command::new("timeout");
    psql.arg("10").arg(installation().join("bin/psql"));
    let output = psql
        .args(["--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, &database])
        .output()
        .unwrap();
    // A commit whose wait for the standby is cut short succeeds with a warning, and promises nothing.
    (output.status.success() && output.stderr.is_empty())
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

pub struct Writer {
    acknowledged: Arc<Mutex<BTreeSet<u32>>>,
    model: Model,
}

impl Writer {
    pub fn start() -> Self {
        wait_for("a table", || query("create table if not exists orders (id int)"));
        let (acknowledged, mut id) = (Arc::new(Mutex::new(BTreeSet::new())), 0);
        let record = acknowledged.clone();
        let model = Model::run(move || {
            id += 1;
            if query(&format!("insert into orders values ({id})")).is_some() {
                record.lock().unwrap().insert(id);
            }
        });
        Self { acknowledged, model }
    }

    pub fn wait_for_progress(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let goal = count() + 5;
        wait_until("writes to be acknowledged", || count() >= goal);
    }

    pub fn lost_writes(self) -> Vec<u32> {
        drop(self.model);
        let stored = wait_for("the stored orders", || query("select id from orders"));
        let stored: BTreeSet<u32> = stored.lines().map(|id| id.parse().unwrap()).collect();
        self.acknowledged.lock().unwrap().difference(&stored).copied().collect()
    }
}
