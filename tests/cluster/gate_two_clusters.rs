//! One real MongoDB set in two clusters, each with its own agent and gate, drained in both at once.

use salve_lab::json;
use salve_lab::mongodb::{NAMESPACE, PodSet, Site};

use crate::support::drains::{Members, install_with_gate};
use crate::support::hub::Bus;
use crate::support::{Release, cluster, mongodb, neighbour};

#[test]
fn a_set_that_is_drained_in_two_clusters_at_once_keeps_its_majority() {
    mongodb::prepare();
    mongodb::prepare_kinds(neighbour());
    let members = Members::in_two_clusters("app.kubernetes.io/instance=shop");
    let sites = [
        Site { cluster: cluster(), dns_suffix: "svc.first.local", members: 2 },
        Site { cluster: neighbour(), dns_suffix: "svc.second.local", members: 1 },
    ];
    let set = PodSet::spread("shop", &sites, &members.placement());
    members.wait_for_hosts();
    set.initiate();
    let writer = set.writer();

    let bus = Bus::start_with_neighbour();
    let hub = Release::install("hub", json!({"shape": "hub", "nats": bus.values}));
    let agents = [(cluster(), "eu-1"), (neighbour(), "eu-2")].map(|(cluster, name)| {
        let rbac = json!({"secretNamespaces": [NAMESPACE]});
        let values = json!({"shape": "agent", "cluster": name, "nats": bus.values, "rbac": rbac});
        install_with_gate(cluster, "agent", values)
    });

    let printed = members.drain_through_gate(&hub);
    assert!(printed.contains("shop/rs0"), "{printed}");
    for cluster in ["eu-1", "eu-2"] {
        hub.wait_for_decision(json!({"cluster": cluster, "verdict": "act", "action": "evict"}));
    }
    set.wait_for_serving(3);
    writer.wait_for_progress();
    assert_eq!(writer.lost_writes(), [0; 0]);
    agents.iter().for_each(Release::assert_nothing_was_denied);
}
