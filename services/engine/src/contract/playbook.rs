//! What a playbook tells the engine. Guards, slots, tokens, incidents and dry runs are the engine's own.

use salve_proto::wire::{
    Action, Command, CommandResult, Ending, Kind, Meta, Mode, Place, Report, Request, Subject,
};
use salve_proto::{Name, Timestamp};

use super::view::View;
use crate::model::{Assessment, Circuit, Hold, Margin, Stake, Standing, Step};
use crate::state::State;
use crate::state::ledger::Repair;
use crate::state::schedule::Schedule;
use crate::state::topology::PodOwners;
use crate::state::world::{Change, World};

/// A playbook's serialized fields are its memory, and go into snapshots. Its `#[serde(skip)]` fields are
/// indexes: after a restart, or a change of the policy files, they are built again by showing `before` and
/// `after` every object as new, in no promised order. So an index may depend on the objects alone.
///
/// Policies from files are never shown as a change.
#[allow(unused_variables)]
pub trait Rules: Veto {
    /// The world does not have the change yet, and the topology is already without the old version.
    fn before(&mut self, change: &Change, state: &State, wake: &mut Schedule) {}

    /// Updates the indexes, and wakes the subjects and pools that the change concerns.
    fn after(&mut self, change: &Change, state: &State, wake: &mut Schedule) {}

    /// Updates the memory, following `after`. It sees each real change once.
    fn remember(&mut self, change: &Change, now: Timestamp, state: &State, wake: &mut Schedule) {}

    /// The changes that a list has found have all been shown.
    fn list_ended(&mut self, now: Timestamp, state: &State, wake: &mut Schedule) {}
    /// Builds again the indexes that rest on these kinds of policy, whose files have changed. Everything is woken after it.
    fn files_changed(&mut self, kinds: &[Kind], world: &World) {}
    /// Wakes every pool, and every subject that may have a finding, that depends on this cluster.
    /// Subjects with an incident, a repair or a request are woken anyway.
    fn wake_all(&self, cluster: &Name, state: &State, wake: &mut Schedule) {}

    /// Wakes the members of a group that was given to [`Schedule::sweep_soon`].
    fn sweep(&self, group: &Subject, state: &State, wake: &mut Schedule) {}

    /// The fault that a command without a result was sent for is over.
    fn has_lapsed(&self, command: &Command, view: &View) -> bool {
        false
    }

    /// It is asked again after each output, and each result, for the subject.
    fn assess(&self, subject: &Subject, view: &View) -> Assessment;

    /// How the subject stands, for a person. No decision depends on it. `None` if it is not there.
    fn standing(&self, subject: &Subject, view: &View) -> Option<Standing> {
        None
    }

    /// Each living target in the cluster that replaces another, with the first of its line.
    fn lines_in<'a>(&'a self, cluster: &'a Name) -> Vec<(&'a Subject, &'a Subject)> {
        Vec::new()
    }

    /// Its databases in this cluster, for a person.
    fn databases(&self, cluster: &Name, world: &World) -> Vec<Subject> {
        Vec::new()
    }

    /// What the subject, one of its databases, can still lose. No decision depends on it.
    fn margin(&self, view: &View) -> Option<Margin> {
        None
    }

    /// The short circuit of a pool, or `None` while it cannot be judged.
    fn circuit(&self, pool: &Subject, view: &View) -> Option<Circuit> {
        None
    }

    /// The pools that `salve status` lists.
    fn circuits(&self, cluster: &Name, world: &World) -> Vec<(Subject, Circuit)> {
        Vec::new()
    }

    /// The status to write for a pool or subject that was woken, and the mode that its policy asks for.
    fn report(&self, about: &Subject, view: &View) -> Option<(Report, Option<Mode>)> {
        None
    }

    /// A short hold on a step that has passed every guard, while this playbook makes way for it.
    fn prepare_for(&self, step: &Step, view: &View) -> Option<Hold> {
        None
    }

    /// What the step's hosts mean to its systems.
    fn stake(&self, step: &Step, view: &View) -> Stake {
        Stake::None
    }

    /// Why one of its systems on the step's hosts is not whole. A campaign waits for that, even where the veto would not.
    fn not_whole(&self, step: &Step, view: &View) -> Option<Hold> {
        None
    }

    /// A command for one of its subjects was committed. Never called for a dry run.
    fn taken(&mut self, command: &Command, now: Timestamp, state: &State, wake: &mut Schedule) {}

    fn answered(&mut self, command: &Command, result: &CommandResult, now: Timestamp, wake: &mut Schedule) {}

    /// Also called, with `Abandoned`, when the only step did not run or a person released the repair.
    fn ended(
        &mut self,
        subject: &Subject,
        repair: &Repair,
        ending: Ending,
        now: Timestamp,
        state: &State,
        wake: &mut Schedule,
    ) {
    }

    /// A person asked for something about one of its subjects.
    fn asked(&mut self, subject: &Subject, request: &Request, now: Timestamp, wake: &mut Schedule) {}

    /// The actions that a person may request for the subject, if any.
    fn requestable(&self, subject: &Subject) -> &'static [Action] {
        &[]
    }

    /// Its subjects of this name, healthy ones included, for a person who names a target.
    fn find(&self, cluster: &Name, name: &str, world: &World, owners: &dyn PodOwners) -> Vec<Subject> {
        Vec::new()
    }

    /// See [`PodOwners::database_of`].
    fn database_of(&self, cluster: &Name, pod: &Meta, world: &World) -> Option<Subject> {
        None
    }

    /// See [`PodOwners::member_in`].
    fn member_in(&self, pod: &Place) -> Option<Subject> {
        None
    }
}

/// The `database` guard. Every disruptive step of every playbook is put to every playbook. It has no
/// default, so a playbook that forgets its veto does not compile.
pub trait Veto {
    /// Why the database could not stand losing `step.places` in addition to what is already down or
    /// [`View::disturbed`]. Use `Guard::StaleView` when it cannot tell. The step is put again when the hold's
    /// cause is woken by [`Schedule::waiters`], when any repair ends or settles, and every 30 s.
    fn veto(&self, step: &Step, view: &View) -> Option<Hold>;
}

/// What a guard may ask of the playbooks, without knowing which there are.
pub trait AllPlaybooks {
    fn circuit(&self, pool: &Subject, view: &View) -> Option<Circuit>;

    /// The first objection.
    fn veto(&self, step: &Step, view: &View) -> Option<Hold>;

    fn prepare_for(&self, step: &Step, view: &View) -> Option<Hold>;
}
