//! Three drains at once under a real MongoDB set.

use salve_lab::json;
use salve_lab::mongodb::{NAMESPACE, PodSet};

use crate::support::drains::{Members, install_with_gate};
use crate::support::workloads::wait_for_pods;
use crate::support::{cluster, mongodb};

const LABEL: &str = "app.kubernetes.io/instance=shop";

#[test]
fn three_drains_cost_the_majority_without_the_gate_and_take_turns_with_it() {
    mongodb::prepare();
    let members = Members::with_label(LABEL);
    let set = PodSet::create(cluster(), "shop", json!({}), members.placement(), json!({}));
    wait_for_pods(LABEL, 3);
    set.initiate();
    let writer = set.writer();

    members.drain_without_gate("the majority to be lost", || (0..2).all(|index| set.status(index).is_null()));
    wait_for_pods(LABEL, 3);
    set.wait_for_serving(3);
    writer.wait_for_progress();

    let salve = install_with_gate(cluster(), "salve", json!({"rbac": {"secretNamespaces": [NAMESPACE]}}));
    let printed = members.drain_through_gate(&salve);
    assert!(printed.contains("shop/rs0"), "{printed}");
    set.wait_for_serving(3);
    writer.wait_for_progress();
    assert_eq!(writer.lost_writes(), [0; 0]);
}
