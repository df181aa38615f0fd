//! The subjects that more than one part of the engine names.

use salve_proto::Name;
use salve_proto::wire::{FLEET, Key, Kind, Playbook, Subject};

use super::planned::is_planned;

pub const POD: &str = Kind::Pod.as_str();
/// One that has never been readable is not known to be off.
pub const BRAKES: [Kind; 6] = [
    Kind::DisruptionBudget,
    Kind::MachineDisruptionBudget,
    Kind::FreezeWindow,
    Kind::FleetPolicy,
    Kind::SafetyCheck,
    Kind::ClusterSafetyCheck,
];
const CLUSTER: &str = "Cluster";
const FAULT: &str = "Fleet";
const ZONE: &str = "Zone";

pub fn cluster_subject(cluster: &Name) -> Subject {
    Subject::new(Playbook::Fleet, cluster, CLUSTER, "", cluster)
}

pub fn policy_files_subject() -> Subject {
    Subject::new(Playbook::Fleet, &FLEET, "Policies", "", "files")
}

pub fn invalid_subject(cluster: &Name, key: &Key) -> Subject {
    Subject::new(Playbook::Fleet, cluster, key.kind.as_str(), &key.namespace, &key.name)
}

/// The fleet's circuit for a finding. Databases have none, since one of them may span many clusters.
pub fn fault_subject(playbook: Playbook, finding: &Name) -> Option<Subject> {
    let has_circuit = matches!(playbook, Playbook::Machines | Playbook::Pods) && !is_planned(finding);
    has_circuit.then(|| Subject::new(Playbook::Fleet, &FLEET, FAULT, "", finding))
}

pub fn is_fleet_fault(subject: &Subject) -> bool {
    subject.kind == FAULT
}

/// `scope` is the `Meta::namespace` of its Nodes.
pub fn zone_subject(cluster: &Name, scope: &str, zone: &str) -> Subject {
    Subject::new(Playbook::Fleet, cluster, ZONE, scope, zone)
}

pub const ALERT_SOURCE: &str = "AlertSource";

pub fn is_zone(subject: &Subject) -> bool {
    subject.kind == ZONE
}

/// The playbooks that take steps.
pub const REPAIRING: [Playbook; 4] = [Playbook::Machines, Playbook::Pods, Playbook::Mongodb, Playbook::Fdb];

/// The subject under which a long hold for this cause escalates.
pub fn stuck_subject(cause: &Subject) -> Subject {
    Subject { playbook: Playbook::Stuck, ..cause.clone() }
}
