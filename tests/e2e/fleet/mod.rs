//! A fleet as it is shipped: the chart's hub and agents, on the NATS configuration of deploy/nats.
//!
//! Two API servers, three NATS nodes with TLS and generated permissions, two planners, and an agent in each
//! cluster. `eu` dials the hub, and `edge` goes through a leaf node.

mod failover;
mod nats;
mod rules;

use salve_lab::kinds::*;
use salve_lab::*;

use self::nats::{Hub, Node};
use crate::machines::workers;
use crate::support::{ChartPod, Server, chart, salve, text};

struct Member {
    watcher: ChartPod,
    executor: ChartPod,
    pool: Pool,
    cluster: Cluster,
}

struct Fleet {
    planners: [ChartPod; 2],
    eu: Member,
    edge: Member,
    _leaf: Node,
    nats: Hub,
}

impl Fleet {
    /// Each cluster has a pool of six that its own MachineHealthCheck never short-circuits.
    fn start(policies: &[Value]) -> Self {
        let nats = Hub::start(&["eu", "edge"]);
        let leaf = nats.leaf("edge");
        let eu = Member::start("eu", &nats, &nats.urls());
        let edge = Member::start("edge", &nats, &leaf.url());

        let values = json!({"shape": "hub", "mode": "enforce", "policies": policies,
            "nats": login(&eu.cluster, &nats, "planner", &nats.urls())});
        chart::install(&eu.cluster, "hub", &values);
        let planners = [(); 2].map(|()| ChartPod::start(&eu.cluster, STATEFUL_SET, "hub"));

        let mut fleet = Self { planners, eu, edge, _leaf: leaf, nats };
        fleet.pods().for_each(|pod| pod.server.wait_ready());
        fleet.wait_for_view("eu", true);
        fleet.wait_for_view("edge", true);
        fleet
    }

    #[track_caller]
    fn leader_index(&self) -> usize {
        wait_for("a leader", || (0..2).find(|index| self.leads(*index)))
    }

    fn leads(&self, planner: usize) -> bool {
        self.planners[planner].server.metric("salve_leader") == Some(1.0)
    }

    #[track_caller]
    fn leader(&self) -> &Server {
        &self.planners[self.leader_index()].server
    }

    fn is_fresh(&self, cluster: &str) -> bool {
        self.leader().metric(&format!("salve_cluster_stale{{cluster=\"{cluster}\"}}")) == Some(0.0)
    }

    #[track_caller]
    fn wait_for_view(&self, cluster: &str, fresh: bool) {
        wait_until(&format!("{cluster} to be fresh: {fresh}"), || self.is_fresh(cluster) == fresh);
    }

    /// Checks that both planners hold the same decisions, that these replay, and that no right was missing.
    #[track_caller]
    fn stop_and_replay(&mut self) -> Vec<Value> {
        wait_until("the planners to agree", || {
            self.planners[0].server.decisions() == self.planners[1].server.decisions()
        });
        let decisions = self.leader().decisions();
        self.pods().for_each(|pod| pod.server.stop());
        for planner in &self.planners {
            salve(&["replay", "--data-dir", text(&planner.data_dir())]).success();
        }
        assert_eq!([self.eu.cluster.denials(), self.edge.cluster.denials()], [[], []]);
        decisions
    }

    fn pods(&mut self) -> impl Iterator<Item = &mut ChartPod> {
        let agents =
            [&mut self.eu, &mut self.edge].into_iter().flat_map(|m| [&mut m.watcher, &mut m.executor]);
        self.planners.iter_mut().chain(agents)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut command = crate::support::command();
            let decisions =
                command.args(["decisions", "--data-dir"]).arg(self.planners[0].data_dir()).output();
            eprintln!(
                "---- decisions ----\n{}",
                String::from_utf8_lossy(&decisions.map(|d| d.stdout).unwrap_or_default())
            );
        }
    }
}

impl Member {
    fn start(name: &str, nats: &Hub, url: &str) -> Self {
        let cluster = Cluster::start();
        let pool = workers(&cluster, 6, "100%");
        let nats = login(&cluster, nats, &format!("agent-{name}"), url);
        chart::install(
            &cluster,
            "salve",
            &json!({"shape": "agent", "mode": "enforce", "cluster": name, "nats": nats}),
        );
        let [watcher, executor] =
            ["salve-watcher", "salve-executor"].map(|pod| ChartPod::start(&cluster, DEPLOYMENT, pod));
        Self { watcher, executor, pool, cluster }
    }
}

/// Stores the user's password and the authority in a Secret, and returns the chart's `nats` values.
fn login(cluster: &Cluster, nats: &Hub, user: &str, url: &str) -> Value {
    let mut secret = objects::named(SECRET, &format!("{}/{user}", chart::NAMESPACE));
    let authority = std::fs::read_to_string(nats.authority.certificate()).unwrap();
    secret["stringData"] = json!({"password": nats::password(user), "ca.crt": authority});
    cluster.create(&secret);
    json!({"url": url, "passwordSecret": user, "caSecret": user})
}
