//! A machine policy in force, and its family's rules on what it selects and skips.

use salve_proto::Name;
use salve_proto::wire::machines::{Gate, OwnerKind, Policy, Remedy, Rung};
use salve_proto::wire::{Body, Kind, Object, Playbook, Population, Subject};

use super::host::Host;
use crate::model::lists;
use crate::state::world::hosts::{CAPI_CLUSTER_LABEL, MACHINE_KINDS};
use crate::state::world::{Seen, World};

/// When several policies find a host unhealthy, the first of these decides what is done.
pub const KINDS: [Kind; 5] = [
    Kind::RemediationPolicy,
    Kind::NodeHealthCheck,
    Kind::OpenShiftHealthCheck,
    Kind::LegacyHealthCheck,
    Kind::CapiHealthCheck,
];
const EXCLUDE_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";

#[derive(Clone, Copy)]
pub struct Pool<'a> {
    pub cluster: &'a Name,
    pub object: &'a Seen,
    pub spec: &'a Policy,
}

pub fn pools<'a>(world: &'a World, cluster: &'a Name) -> impl Iterator<Item = Pool<'a>> {
    world.policies_among(cluster, &KINDS).into_iter().filter_map(|object| Pool::new(cluster, object))
}

/// Three API groups have the kind MachineHealthCheck, and may each have an object of one name.
fn kind_in_id(kind: Kind) -> &'static str {
    match kind {
        Kind::LegacyHealthCheck => "MachineHealthCheck.healthchecking.openshift.io",
        Kind::CapiHealthCheck => "MachineHealthCheck.cluster.x-k8s.io",
        kind => kind.as_str(),
    }
}

impl<'a> Pool<'a> {
    pub fn new(cluster: &'a Name, object: &'a Seen) -> Option<Self> {
        let Body::MachinePolicy(spec) = &object.body else { return None };
        (!spec.disabled && lists(&spec.clusters, cluster)).then_some(Self { cluster, object, spec })
    }

    pub fn named(world: &'a World, id: &'a Subject) -> Option<Self> {
        let kind = KINDS.into_iter().find(|kind| kind_in_id(*kind) == id.kind)?;
        let object = world.policy(&id.cluster, kind, &id.namespace, &id.name)?;
        Self::new(&id.cluster, object).filter(|_| id.playbook == Playbook::Machines)
    }

    pub fn kind(&self) -> Kind {
        self.object.meta.kind
    }

    pub fn id(&self) -> Subject {
        Subject {
            kind: Name::new_static(kind_in_id(self.kind())),
            ..Subject::of(Playbook::Machines, self.cluster, &self.object.meta)
        }
    }

    pub fn member_kinds(&self) -> &'static [Kind] {
        match (self.spec.population, self.kind()) {
            (Population::Nodes | Population::Pods, _) => &[Kind::Node],
            (_, Kind::CapiHealthCheck) => &[Kind::CapiMachine],
            (_, Kind::RemediationPolicy) => &MACHINE_KINDS,
            _ => &[Kind::OpenShiftMachine],
        }
    }

    pub fn selects(&self, member: &Object) -> bool {
        let (meta, own) = (&member.meta, &self.object.meta.namespace);
        let in_namespace = if meta.kind == Kind::Node {
            meta.namespace.is_empty()
        } else {
            own.is_empty() || *own == meta.namespace
        };
        self.member_kinds().contains(&meta.kind) && in_namespace && self.spec.selector.matches(meta)
    }

    /// The host as this pool sees it, if it selects its Machine or its Node.
    pub fn member<'h>(&self, host: Host<'h>) -> Option<Host<'h>> {
        let primary = if self.spec.population == Population::Nodes { host.node? } else { host.primary };
        self.selects(primary).then_some(Host { primary, ..host })
    }

    /// Cluster API leaves a skipped Machine out of both counts.
    pub fn counts(&self, member: Host) -> bool {
        let Some(machine) = member.machine() else { return true };
        let is_skipped = self.kind() == Kind::CapiHealthCheck && machine.skipped;
        let is_new = self.spec.ignores_new_machines && machine.node.is_none() && !machine.failed;
        !is_skipped && !is_new
    }

    pub fn capi_cluster(&self) -> Option<&'a Name> {
        let requirement =
            self.spec.selector.0.iter().rfind(|requirement| requirement.key == CAPI_CLUSTER_LABEL)?;
        requirement.values.first().filter(|_| self.kind() == Kind::CapiHealthCheck)
    }

    pub fn is_paused(&self, world: &World) -> bool {
        let meta = &self.object.meta;
        let cluster = self
            .capi_cluster()
            .and_then(|name| world.objects(self.cluster).get(Kind::CapiCluster, &meta.namespace, name));
        let by_cluster =
            cluster.is_some_and(|found| matches!(&found.body, Body::CapiCluster(cluster) if cluster.paused));
        self.spec.paused.is_some() || world.objects(self.cluster).pauses(meta) || by_cluster
    }

    /// A sentence on what says to leave this host alone.
    pub fn pause_on(&self, host: Host) -> Option<String> {
        let meta = &self.object.meta;
        let annotation = host.cluster.objects.pauses(meta).then_some("the annotation salve.dev/paused");
        if let Some(by) = self.spec.paused.as_deref().or(annotation) {
            return Some(format!("{} is paused by {}.", meta.key(), by.trim_end_matches('.')));
        }
        let why = if host.cluster.capi_cluster_of(&host.primary.meta).is_some_and(|cluster| cluster.paused) {
            "Its Cluster is paused."
        } else if host.machine().is_some_and(|machine| machine.skipped)
            && host.primary.meta.kind == Kind::CapiMachine
        {
            "The Machine is annotated cluster.x-k8s.io/skip-remediation or cluster.x-k8s.io/paused."
        } else if self.kind() == Kind::NodeHealthCheck && host.node?.meta.label(EXCLUDE_LABEL) == Some("true")
        {
            "The Node is labelled remediation.medik8s.io/exclude-from-remediation."
        } else {
            return None;
        };
        Some(why.to_owned())
    }

    pub fn ladder(&self, host: Host) -> Vec<Rung> {
        let mut ladder =
            if host.is_control_plane() { self.spec.control_plane.clone() } else { self.spec.workers.clone() };
        let machine = host.machine();
        // OpenShift deletes a failed bare-metal Machine, since there is nothing to reboot.
        if self.kind() == Kind::OpenShiftHealthCheck && machine.is_some_and(|machine| machine.failed) {
            for rung in ladder.iter_mut().filter(|rung| matches!(rung.remedy, Remedy::Reboot(_))) {
                rung.remedy = Remedy::Replace;
            }
        }
        ladder
    }

    /// The 2019 health check touches only the members of a MachineSet.
    pub fn disowns(&self, host: Host) -> bool {
        let owner = host.machine().and_then(|machine| machine.owner.as_ref());
        self.kind() == Kind::LegacyHealthCheck
            && owner.is_none_or(|owner| owner.kind != OwnerKind::MachineSet)
    }

    /// Whether the gate is open, how many may be unhealthy, and the setting in words.
    pub fn judge(&self, unhealthy: u32, total: u32) -> (bool, u32, String) {
        match self.spec.gate {
            Gate::MaxUnhealthy(most) => {
                (unhealthy <= most.of(total), most.of(total), format!("maxUnhealthy {most}"))
            }
            Gate::MinHealthy(least) => {
                let needed = least.of(total);
                (
                    total.saturating_sub(unhealthy) >= needed,
                    total.saturating_sub(needed),
                    format!("minHealthy {least}"),
                )
            }
            Gate::UnhealthyInRange(least, most) => {
                ((least..=most).contains(&unhealthy), most, format!("the range [{least}-{most}]"))
            }
        }
    }
}
