//! What alerts and reports need to know of a target, beyond its decisions.

use std::collections::BTreeMap;

use salve_proto::wire::{Action, Key, Kind, Meta, Mode, Object, Place, Playbook, Ruling, Subject};
use salve_proto::{Resolution, Timestamp};

use crate::model::{POD, is_zone};
use crate::run::{Decider, Engine, POLICY_KINDS};
use crate::state::ledger::REMOVED;
use crate::state::topology::{SeenPod, workload_of, zone_at, zone_of};
use crate::state::world::hosts;

/// What a page about a target can be routed by.
pub struct Routing {
    /// The most that Salve may do to the target now.
    pub mode: Mode,
    pub zone: Option<String>,
    pub policy_labels: BTreeMap<String, String>,
}

impl Engine {
    pub fn routing(&self, ruling: &Ruling, now: Timestamp) -> Routing {
        let (subject, world) = (&ruling.subject, &self.state.world);
        // The rules may have broken down on this very target, and its page must still go out.
        let assessed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            Decider::new(self, subject, 0, now).assessment
        }));
        let assessment = assessed.unwrap_or_default();
        // A long hold matters as much as the step that it holds.
        let held = assessment.quotes_hold_of.and_then(|held| self.state.ledger.incidents.get(&held));
        if let Some(held) = held.filter(|held| held.current.ruling.subject.playbook != Playbook::Stuck) {
            return Routing { zone: None, ..self.routing(&held.current.ruling, now) };
        }
        let place = assessment.object.map(|it| Place { cluster: subject.cluster.clone(), key: it.key() });
        let zone = if is_zone(subject) { Some(subject.clone()) } else { place.and_then(|it| self.zone(&it)) };
        let labels = self.policy_behind(ruling).into_iter().flat_map(Meta::labels);
        Routing {
            mode: world.mode_for(&subject.cluster, subject.playbook, assessment.mode),
            zone: zone.map(|zone| zone.name.to_string()),
            policy_labels: labels.map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }

    fn zone(&self, place: &Place) -> Option<Subject> {
        let world = &self.state.world;
        zone_at(place, world).or_else(|| {
            let machine = world.at(place)?;
            let workload_cluster = hosts::capi_cluster_name(&machine.meta)
                .map(|name| format!("{}/{name}", machine.meta.namespace));
            let (objects, name) = (world.objects(&place.cluster), hosts::machine(machine)?.node.as_ref()?);
            let node = workload_cluster.and_then(|scope| objects.get(Kind::Node, &scope, name));
            zone_of(&place.cluster, &node.or_else(|| objects.get(Kind::Node, "", name))?.meta)
        })
    }

    /// A decision gives its policy's name but not its kind, and policies of several kinds may share a name.
    fn policy_behind(&self, ruling: &Ruling) -> Option<&Meta> {
        let name = ruling.policy.as_deref()?;
        let is_for_playbook = |kind: &Kind| match (ruling.subject.playbook, kind) {
            (Playbook::Pods, kind) => *kind == Kind::WorkloadPolicy,
            (Playbook::Mongodb, kind) => matches!(kind, Kind::DatabasePolicy | Kind::PerconaServerMongoDB),
            (Playbook::Fdb, kind) => matches!(kind, Kind::DatabasePolicy | Kind::FoundationDBCluster),
            _ => true,
        };
        let kinds = POLICY_KINDS.into_iter().chain([Kind::SafetyCheck, Kind::ClusterSafetyCheck]);
        let kinds: Vec<_> = kinds.filter(is_for_playbook).collect();
        let policies = self.state.world.policies_among(&ruling.subject.cluster, &kinds);
        policies.into_iter().map(|policy| &policy.meta).find(|meta| meta.qualified_name() == name)
    }

    /// When the subject's fault began, as the objects show it. Decisions of the first release do not say.
    pub fn fault_since(&self, subject: &Subject, now: Timestamp) -> Option<Timestamp> {
        Decider::new(self, subject, 0, now).fault_since()
    }

    /// Of a `resolve` that is about to be applied. Those of the first release do not say.
    pub fn resolution(&self, resolve: &Ruling) -> Option<Resolution> {
        let is_removed = resolve.numbers.iter().any(|(name, _)| name == REMOVED);
        let incident = self.state.ledger.incidents.get(&resolve.subject);
        resolve.resolution.or_else(|| Some(incident?.resolution(is_removed)))
    }

    /// The last disruptive step of the subject's open repair. One that was refused or failed does not count.
    pub fn repair_under_way(&self, subject: &Subject) -> Option<Action> {
        let steps = &self.state.ledger.repairs.get(subject)?.steps;
        Some(steps.iter().rfind(|step| !step.command.restorative)?.action())
    }

    /// The workload of a pod, which keeps its name when the pod is replaced.
    pub fn workload_of(&self, pod: &Subject) -> Option<Subject> {
        let world = &self.state.world;
        let seen =
            SeenPod::get(world, &pod.cluster, &pod.namespace, &pod.name).filter(|_| pod.kind == POD)?;
        workload_of(&pod.cluster, seen)
    }

    pub fn object(&self, cluster: &str, key: &Key) -> Option<&Object> {
        self.state.world.objects(cluster).at(key).map(|seen| &*seen.object)
    }
}
