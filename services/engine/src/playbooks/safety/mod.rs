//! SafetyChecks: the `database` guard for any stateful system. It repairs nothing.

mod index;
mod margin;
mod veto;

use salve_proto::wire::safety::Says;
use salve_proto::wire::{Kind, Meta, Subject};
use salve_proto::{Name, Span};

use self::index::{KINDS, in_force, named, selecting};
use crate::contract::{Rules, View};
use crate::model::{Assessment, Finding, Margin, Next, Stake, Standing, Step};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::topology::{PodOwners, pods_at};
use crate::state::world::{Change, Move, World};

pub use index::Safety;

/// Long enough for a source to restart.
const UNANSWERED_PAGE_AFTER: Span = Span::minutes(5);

/// Those of Patroni, Spilo, Crunchy Data's operator and CloudNativePG.
const ROLE_LABELS: [&str; 4] =
    ["role", "spilo-role", "postgres-operator.crunchydata.com/role", "cnpg.io/instanceRole"];

impl Rules for Safety {
    fn before(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        self.count(Move::Out, change, state, wake);
    }

    fn after(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        if KINDS.contains(&change.meta.kind) {
            self.count_again(change, &state.world, wake);
        } else {
            self.count(Move::In, change, state, wake);
        }
    }

    fn files_changed(&mut self, kinds: &[Kind], world: &World) {
        if kinds.iter().any(|kind| KINDS.contains(kind)) {
            *self = Self::default();
            for check in world.clusters.keys().flat_map(|cluster| in_force(world, cluster)) {
                self.count_all(&check, world, &mut Schedule::deaf());
            }
        }
    }

    fn wake_all(&self, cluster: &Name, state: &State, wake: &mut Schedule) {
        wake.subjects(in_force(&state.world, cluster).map(|check| check.id));
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        let Some(check) = named(view.world, subject) else {
            return Next::Gone.into();
        };
        let has_members = self.with_members(subject).is_some();
        let silence =
            check.answer(view.world).filter(|(answer, _)| has_members && answer.says == Says::Nothing);
        let Some((answer, seq)) = silence else { return Next::Healthy.into() };
        let due = answer.since + UNANSWERED_PAGE_AFTER;
        if view.now < due {
            return Assessment { recheck: Some(due), ..Next::Wait.into() };
        }
        let message = format!("{subject} has no answer: {}.", answer.reason.trim_end_matches('.'));
        let finding = Finding {
            name: Name::new_static("no-answer"),
            since: answer.since,
            evidence: vec![seq],
            message,
            policy: None,
        };
        let advice = "No member that serves can be repaired or drained. `salve doctor` asks it now.";
        Assessment { finding: Some(finding), ..Next::escalate(advice, Vec::new()).into() }
    }

    fn stake(&self, step: &Step, view: &View) -> Stake {
        let pods = pods_at(&step.places, &view.topology.hosts, view.world);
        let members = pods.filter(|(cluster, pod)| selecting(view.world, cluster, pod.meta).next().is_some());
        let leads =
            |pod: &Meta| ROLE_LABELS.iter().any(|key| matches!(pod.label(key), Some("primary" | "master")));
        members
            .map(|(_, pod)| if leads(pod.meta) { Stake::Primary } else { Stake::Member })
            .max()
            .unwrap_or_default()
    }

    fn standing(&self, subject: &Subject, view: &View) -> Option<Standing> {
        let check = named(view.world, subject)?;
        let Some(system) = self.with_members(subject) else {
            return Some(Standing::uncovered(
                "It selects no pod.",
                "Compare its selector with the members' labels.",
            ));
        };
        let absence = system.members.absence(&|cluster, pod| check.selects(cluster, pod), view);
        let members = format!("{} of its {} members are unavailable.", absence.unavailable(), absence.total);
        let standing = match veto::consent(&check, system, view) {
            Ok(yes) => Standing::healthy(format!("{yes} {members}")),
            Err(no) => Standing::waiting(
                format!("{no} {members}"),
                "No member that serves is disrupted until it says yes. `salve doctor` asks it now.",
            ),
        };
        Some(standing.citing(check.answer(view.world).map(|(_, seq)| seq)))
    }

    fn databases(&self, cluster: &Name, world: &World) -> Vec<Subject> {
        in_force(world, cluster).map(|check| check.id).filter(|id| self.with_members(id).is_some()).collect()
    }

    fn margin(&self, view: &View) -> Option<Margin> {
        let check = in_force(view.world, &view.subject.cluster).find(|check| check.id == *view.subject)?;
        Some(margin::of(&check, self.with_members(view.subject)?, view))
    }

    fn find(&self, cluster: &Name, name: &str, world: &World, _: &dyn PodOwners) -> Vec<Subject> {
        in_force(world, cluster).map(|check| check.id).filter(|id| id.name == name).collect()
    }
}
