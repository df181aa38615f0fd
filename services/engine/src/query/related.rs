//! The targets that a person would look at next.

use salve_proto::wire::{Kind, Place, Playbook, Subject};
use salve_proto::{Guard, Target, Uid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::POD;
use crate::run::Engine;
use crate::state::topology::{PodOwners, SeenPod, workload_of};

const BLOCKERS_MAX: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Related {
    /// `replacement`, `predecessor`, `node`, `owner`, `database` (it cannot stand the step), `blocker` (its repair
    /// has the slot) or `held` (by this cause).
    pub relation: String,
    pub cluster: String,
    /// Without its UID.
    pub target: Target,
}

impl Engine {
    /// `counted_in` are the scopes of the subject's last repair, which alone place a target that is gone.
    pub fn related(&self, subject: &Subject, counted_in: &[Subject]) -> Vec<Related> {
        let mut found = match subject.playbook {
            Playbook::Machines => {
                let awaited = self.playbooks.machines().successor_of(subject);
                Vec::from_iter(awaited.map(|name| ("replacement", Subject { name, ..subject.clone() })))
            }
            Playbook::Stuck => Vec::from_iter(self.held_longest(subject).map(|held| ("held", held.clone()))),
            _ if subject.kind == POD => self.around_pod(subject, counted_in),
            _ => Vec::new(),
        };
        found.extend(self.in_line_with(subject, counted_in));
        let ledger = &self.state.ledger;
        let ruling = ledger.incidents.get(subject).map(|incident| &incident.current.ruling);
        if let Some(cause) =
            ruling.filter(|it| it.guard == Some(Guard::InFlight)).and_then(|it| it.cause.as_ref())
        {
            let holders = ledger.repairs.within(cause).take(BLOCKERS_MAX);
            found.extend(holders.map(|(holder, _)| ("blocker", holder.clone())));
        }
        let vetoed = ruling.filter(|ruling| ruling.guard == Some(Guard::Database));
        found.extend(vetoed.and_then(|ruling| Some(("database", ruling.cause.clone()?))));
        let describe = |(relation, other): (&str, Subject)| Related {
            relation: relation.to_owned(),
            cluster: other.cluster.to_string(),
            target: other.target(&Uid::default()),
        };
        found.into_iter().filter(|(_, other)| other != subject).map(describe).collect()
    }

    /// Only the first and the living target of a line are remembered.
    fn in_line_with(&self, subject: &Subject, counted_in: &[Subject]) -> Option<(&'static str, Subject)> {
        let lines = self.playbooks.get(subject.playbook).lines_in(&subject.cluster);
        lines.into_iter().find_map(|(living, first)| match living == subject {
            true => Some(("predecessor", first.clone())),
            false => {
                (first == subject || counted_in.contains(first)).then(|| ("replacement", living.clone()))
            }
        })
    }

    fn around_pod(&self, subject: &Subject, counted_in: &[Subject]) -> Vec<(&'static str, Subject)> {
        let (cluster, world) = (&subject.cluster, &self.state.world);
        let Some(pod) = SeenPod::get(world, cluster, &subject.namespace, &subject.name) else {
            let owners = counted_in.iter().filter(|scope| scope.kind != POD);
            return owners.map(|owner| ("owner", owner.clone())).collect();
        };
        let owner = (self.playbooks.database_of(cluster, pod.meta, world))
            .or_else(|| self.playbooks.member_in(&Place::of(cluster, pod.meta)))
            .or_else(|| workload_of(cluster, pod));
        let node = |name: &str| Subject::new(Playbook::Machines, cluster, Kind::Node.as_str(), "", name);
        let node = pod.spec.node.as_deref().map(|name| ("node", node(name)));
        owner.map(|owner| ("owner", owner)).into_iter().chain(node).collect()
    }
}
