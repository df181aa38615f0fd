//! Salve, installed by its Helm chart.

use std::process::Command;
use std::sync::LazyLock;

use salve_lab::kinds::SECRET;
use salve_lab::objects::{decode, name_of};
use salve_lab::{
    Cluster, Kind, Value, contains, http, json, merge, program, repository, scratch, wait_for, write_file,
};

use super::cli::{Output, command, run};
use super::cluster;
use super::workloads::{is_ready, object, pods_in};

/// A kept connection would hang once its node has lost power.
const ONE_USE: (&str, &str) = ("connection", "close");

/// A release in a namespace of its own name. A lab has room for one executor: a second would undo its cordons.
pub struct Release {
    name: String,
    cluster: &'static Cluster,
}

/// A RemediationPolicy for a pool's Nodes, which are unhealthy 2 s after going silent or reporting a KernelDeadlock.
pub fn policy(pool: &str, spec: Value) -> Value {
    let mut complete = json!({
        "selector": {"matchLabels": {"pool": pool}},
        "maxUnhealthy": "100%",
        "unhealthyConditions": [
            {"type": "Ready", "status": "Unknown", "timeout": "2s"},
            {"type": "KernelDeadlock", "status": "True", "timeout": "2s"},
        ],
    });
    merge(&mut complete, spec);
    object(Kind::new("salve.dev/v1alpha1", "RemediationPolicy"), pool, complete)
}

impl Release {
    /// The single shape, for all the tests of a module. Give it policies as objects in the cluster.
    pub fn shared() -> Self {
        static INSTALLED: LazyLock<()> = LazyLock::new(|| {
            let unpaced = json!({"clusterRate": {"burst": 1, "every": "0s"}});
            let limits = object(Kind::new("salve.dev/v1alpha1", "FleetPolicy"), "limits", unpaced);
            Release::install("salve", json!({"policies": [limits]}));
        });
        LazyLock::force(&INSTALLED);
        Self::installed("salve")
    }

    /// One that another test of the module has installed.
    pub fn installed(name: &str) -> Self {
        Self { name: name.into(), cluster: cluster() }
    }

    /// In enforce mode and on the pool `stable`, unless the values say otherwise. It does not wait for the pods.
    #[track_caller]
    pub fn install(name: &str, values: Value) -> Self {
        Self::install_in(cluster(), name, values)
    }

    #[track_caller]
    pub fn install_in(cluster: &'static Cluster, name: &str, values: Value) -> Self {
        let mut complete = json!({
            "mode": "enforce",
            "image": {"repository": "lab.test/salve", "tag": "dev"},
            "nodeSelector": {"pool": "stable"},
        });
        merge(&mut complete, values);
        let home = scratch();
        let mut helm = Command::new(program("helm"));
        helm.env_clear().env("HOME", home.path());
        helm.args(["upgrade", "--install", name]).arg(repository().join("deploy/chart"));
        helm.args(["--namespace", name, "--create-namespace", "--skip-crds"]);
        helm.arg("--kubeconfig").arg(cluster.kubeconfig());
        helm.arg("--values").arg(write_file(&home, "values.json", complete.to_string()));
        run(helm).success();
        Self { name: name.into(), cluster }
    }

    /// Until a pod is Ready behind its Service, the API server admits evictions without the gate.
    pub fn wait_for_gate(&self) {
        wait_for("the API server to reach the gate", || {
            self.cluster.evict("default/no-such-pod");
            self.metrics().contains("salve_gate_reviews_total{").then_some(())
        });
    }

    pub fn pods(&self) -> Vec<Value> {
        pods_in(self.cluster, &format!("app.kubernetes.io/instance={}", self.name))
    }

    /// Waits for a Ready pod whose planner leads.
    #[track_caller]
    pub fn leader(&self) -> Value {
        let leads = |pod: &Value| {
            let metrics = http::send("GET", &format!("{}/metrics", url(pod)), &[ONE_USE], "");
            metrics.is_some_and(|page| page.body.lines().any(|line| line == "salve_leader 1"))
        };
        let plans = |pod: &Value| {
            let component = &pod["metadata"]["labels"]["app.kubernetes.io/component"];
            component == "run" || component == "planner"
        };
        wait_for(&format!("a leader of {}", self.name), || {
            self.pods().into_iter().filter(|pod| is_ready(pod) && plans(pod)).find(leads)
        })
    }

    /// Those of all its Ready pods.
    pub fn metrics(&self) -> String {
        let page = |pod: Value| {
            let address = format!(
                "{}:{}",
                pod["status"]["podIP"].as_str()?,
                pod["spec"]["containers"][0]["ports"][0]["containerPort"]
            );
            Some(http::send("GET", &format!("http://{address}/metrics"), &[ONE_USE], "")?.body)
        };
        self.pods().into_iter().filter(is_ready).filter_map(page).collect()
    }

    /// Runs a command against the leader.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Output {
        let mut command = command();
        command.args(arguments).args(["--server", &url(&self.leader())]).env("SALVE_TOKEN", self.token());
        run(command)
    }

    /// Empty while the leader does not answer.
    #[track_caller]
    pub fn decisions(&self) -> Vec<Value> {
        let (url, bearer) = (url(&self.leader()), format!("Bearer {}", self.token()));
        let reply =
            http::send("GET", &format!("{url}/api/v1/decisions"), &[ONE_USE, ("authorization", &bearer)], "");
        let body = reply.filter(http::Reply::is_success).map(|reply| reply.body).unwrap_or_default();
        body.lines().map(|line| line.parse().expect("a JSON line")).collect()
    }

    /// Waits for a decision that has every field of the pattern.
    #[track_caller]
    pub fn wait_for_decision(&self, pattern: Value) -> Value {
        wait_for(&format!("a decision like {pattern}"), || {
            self.decisions().into_iter().find(|decision| contains(decision, &pattern))
        })
    }

    /// Checks that replay agrees and that the chart's roles sufficed.
    #[track_caller]
    pub fn replay(&self) {
        self.ask(&["replay"]).success();
        self.assert_nothing_was_denied();
    }

    #[track_caller]
    pub fn assert_nothing_was_denied(&self) {
        let account = format!("system:serviceaccount:{}:", self.name);
        let mut denials = self.cluster.denials();
        denials.retain(|request| request.user.starts_with(&account));
        assert_eq!(denials, []);
    }

    /// The actions on a target, without their retries.
    #[track_caller]
    pub fn actions(&self, target: &str) -> Vec<String> {
        let pattern = json!({"verdict": "act", "target": {"name": target}});
        let acts = self.decisions().into_iter().filter(|decision| contains(decision, &pattern));
        let mut actions: Vec<_> = acts.map(|act| act["action"].as_str().unwrap().to_owned()).collect();
        actions.dedup();
        actions
    }

    fn token(&self) -> String {
        let secret = self.cluster.object(SECRET, &format!("{0}/{0}-tokens", self.name));
        decode(secret["data"]["tokens"].as_str().unwrap()).split_whitespace().last().unwrap().to_owned()
    }
}

fn url(pod: &Value) -> String {
    format!("http://{}:7258", pod["status"]["podIP"].as_str().expect("a Ready pod has an address"))
}

impl Drop for Release {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for pod in self.pods() {
            let mut kubectl = Command::new(program("kubectl"));
            kubectl.arg("--kubeconfig").arg(self.cluster.kubeconfig());
            kubectl.args(["logs", "--tail=40", "--request-timeout=5s", "--namespace", &self.name]);
            let logs = kubectl.arg(pod["metadata"]["name"].as_str().unwrap_or_default()).output();
            let logs = logs.map(|output| output.stdout).unwrap_or_default();
            eprintln!("---- {}: {} ----\n{}", name_of(&pod), pod["status"], String::from_utf8_lossy(&logs));
        }
    }
}
