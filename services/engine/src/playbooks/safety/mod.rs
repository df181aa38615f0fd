//! SafetyChecks: the `database` guard for any stateful system. It repairs nothing.

mod index;
mod veto;

use salve_proto::Name;
use salve_proto::wire::Subject;

use self::index::{KINDS, in_force};
use crate::contract::{Rules, View};
use crate::model::{Assessment, Next, Standing};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::topology::PodOwners;
use crate::state::world::{Change, Move, World};

pub use index::Safety;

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

    fn assess(&self, _: &Subject, _: &View) -> Assessment {
        Next::Healthy.into()
    }

    fn standing(&self, subject: &Subject, view: &View) -> Option<Standing> {
        let check = in_force(view.world, &subject.cluster).find(|check| check.id == *subject)?;
        let Some(system) = self.systems.get(subject).filter(|system| system.members.tally.total > 0) else {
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

    fn find(&self, cluster: &Name, name: &str, world: &World, _: &dyn PodOwners) -> Vec<Subject> {
        in_force(world, cluster).map(|check| check.id).filter(|id| id.name == name).collect()
    }
}
