//! Three drains at once under real Patroni, with the SafetyCheck that is shipped for it.

use salve_lab::{json, repository};

use crate::support::cluster;
use crate::support::drains::{Members, install_with_gate};
use crate::support::patroni::{self, LABEL, Writer};
use crate::support::workloads::wait_for_pods;

#[test]
fn three_drains_stop_the_database_without_the_gate_and_take_turns_with_it() {
    let members = Members::with_label(LABEL);
    patroni::create(members.placement());
    wait_for_pods(LABEL, 3);
    let writer = Writer::start();
    writer.wait_for_progress();

    members.drain_without_gate("no primary to be left", || patroni::query("select 1").is_none());
    wait_for_pods(LABEL, 3);
    writer.wait_for_progress();

    cluster().apply_file(repository().join("deploy/checks/patroni.yaml"));
    let salve = install_with_gate(cluster(), "salve", json!({}));
    let printed = members.drain_through_gate(&salve);
    assert!(printed.contains("SafetyCheck db/main"), "{printed}");
    writer.wait_for_progress();
    assert_eq!(writer.lost_writes(), [0; 0]);
}
