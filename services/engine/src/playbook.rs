//! What a playbook tells the engine. Guards, slots, tokens, incidents and dry runs are the engine's own.

use salve_proto::wire::{
    ACTIONS, Command, CommandResult, Effect, Ending, Feed, Futility, Mode, Numbers, ObjectRef, Place, Report,
    Request, Slot, Subject,
};
use salve_proto::{Guard, Name, OutcomeKind, Span, Timestamp, Uid};

use crate::ledger::Repair;
use crate::schedule::Schedule;
use crate::status::Checkup;
use crate::view::View;
use crate::world::{Change, World};

/// A playbook's serialized fields are its memory, and go into snapshots. Its `#[serde(skip)]` fields are
/// indexes: after a restart, or a change of the policy files, they are built again by showing `before` and
/// `after` every object as new, in no promised order. So an index may depend on the objects alone.
///
/// Policies from files are in place before the first object, and are never shown as a change.
#[allow(unused_variables)]
pub trait Rules {
    /// `world` does not have the change yet.
    fn before(&mut self, change: &Change, world: &World, wake: &mut Schedule) {}

    /// Updates the indexes, and wakes the subjects and pools that the change concerns.
    fn after(&mut self, change: &Change, world: &World, wake: &mut Schedule) {}

    /// Updates the memory, following `after`. It sees each real change once.
    fn remember(&mut self, change: &Change, now: Timestamp, world: &World, wake: &mut Schedule) {}

    /// Wakes every pool, and every subject that may have a finding, that depends on this cluster.
    /// Subjects with an incident, a repair or a request are woken anyway.
    fn wake_all(&self, cluster: &Name, world: &World, wake: &mut Schedule) {}

    /// It is asked again after each output, and each result, for the subject.
    fn assess(&self, subject: &Subject, view: &View) -> Assessment;

    /// How the subject stands, for a person. No decision depends on it. `None` if it is not there.
    fn checkup(&self, subject: &Subject, view: &View) -> Option<Checkup> {
        None
    }

    /// The short circuit of a pool, or `None` while it cannot be judged.
    fn gate(&self, pool: &Subject, view: &View) -> Option<Gate> {
        None
    }

    /// The status to write for a pool or subject that was woken, and the mode that its policy asks for.
    fn report(&self, about: &Subject, view: &View) -> Option<(Report, Option<Mode>)> {
        None
    }

    /// A command for one of its subjects was committed. Never called for a dry run.
    fn taken(&mut self, command: &Command, now: Timestamp, world: &World, wake: &mut Schedule) {}

    fn answered(&mut self, command: &Command, result: &CommandResult, now: Timestamp, wake: &mut Schedule) {}

    /// Also called, with `Abandoned`, when the only step did not run or a person released the repair.
    fn ended(
        &mut self,
        subject: &Subject,
        repair: &Repair,
        ending: Ending,
        now: Timestamp,
        world: &World,
        wake: &mut Schedule,
    ) {
    }

    /// A person asked for something about one of its subjects.
    fn asked(&mut self, subject: &Subject, request: &Request, now: Timestamp, wake: &mut Schedule) {}

    /// The actions that a person may request for the subject, if any.
    fn requestable(&self, subject: &Subject) -> &'static [&'static str] {
        &[]
    }

    /// Its subjects of this name, healthy ones included, for a person who names a target.
    fn find(&self, cluster: &Name, name: &str, world: &World) -> Vec<Subject> {
        Vec::new()
    }
}

/// The `database` guard. Every disruptive step of every playbook is put to every database.
pub trait Database {
    /// Why the database could not stand losing `step.places` in addition to what is already down or
    /// [`View::disturbed`]. Use `Guard::StaleView` when it cannot tell. The step is put again when the hold's
    /// cause is woken by [`Schedule::waiters`], when any repair ends or settles, and every 30 s.
    fn veto(&self, step: &Step, view: &View) -> Option<Hold>;
}

#[derive(Debug, Default)]
pub struct Assessment {
    /// The life of the target that this is about.
    pub uid: Uid,
    /// Without one, a decision repeats the incident's finding.
    pub finding: Option<Finding>,
    pub next: Next,
    /// When the answer may change with time alone.
    pub recheck: Option<Timestamp>,
    /// The most that the target's policy allows.
    pub mode: Option<Mode>,
    /// Where Kubernetes Events about it go.
    pub object: Option<ObjectRef>,
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub name: Name,
    /// When it began, or now if that is not known. The oldest goes first.
    pub since: Timestamp,
    pub policy: Option<Name>,
    /// The `seq` of each object that shows it.
    pub evidence: Vec<u64>,
    /// A sentence on what is wrong. It opens the message of an `act` or an `escalate`.
    pub message: String,
}

#[derive(Debug, Default)]
pub enum Next {
    /// An open repair ends as `Helped`, and the incident closes once health has lasted.
    #[default]
    Healthy,
    /// The target, or the policy that covered it, is gone. An open repair ends as `Abandoned`.
    Gone,
    /// Not healthy, and nothing to do yet: the current decision, if any, stands.
    Wait,
    /// Put to the guards, and ignored while the last command's outcome is open.
    Step(Box<Step>),
    Hold(Hold),
    Escalate(Escalation),
    /// The world shows what came of a command that has no result (only `Done` counts), or an unknown one.
    Observed(OutcomeKind, String),
    /// Ends the open repair, unless its last command has no result yet.
    End(Ending),
}

#[derive(Clone, Debug)]
pub struct Escalation {
    /// What a person should do.
    pub message: String,
    pub numbers: Numbers,
    /// The reason of its Kubernetes Event.
    pub event: &'static str,
}

impl Next {
    pub fn escalate(message: impl Into<String>, numbers: Numbers) -> Self {
        Self::Escalate(Escalation { message: message.into(), numbers, event: "RemediationEscalated" })
    }
}

impl From<Step> for Next {
    fn from(step: Step) -> Self {
        Self::Step(Box::new(step))
    }
}

impl From<Next> for Assessment {
    fn from(next: Next) -> Self {
        Self { next, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Disruptive,
    /// Passes every guard but `paused`, a stale cluster, its own rate, and approval if it asks for it.
    Restorative,
    /// Restorative, and passes `paused` too.
    Protective,
}

/// A subject's steps make one repair, which takes its token and slots with the first disruptive one.
#[derive(Clone, Debug)]
pub struct Step {
    pub action: Name,
    pub class: Class,
    pub effect: Effect,
    /// Where the command runs, if not in the subject's cluster.
    pub cluster: Option<Name>,
    /// A sentence on what the step does, such as "Deleting the Machine."
    pub message: String,
    /// A sentence, if the target's policy or owner says to leave it alone.
    pub paused: Option<String>,
    /// Other clusters whose views it depends on.
    pub clusters: Vec<Name>,
    /// Feeds of the subject's cluster that must have been listed.
    pub feeds: Vec<Feed>,
    /// Each one's [`Rules::gate`] must be open.
    pub pools: Vec<Subject>,
    /// The nodes, machines and pods that it makes unavailable. Two repairs never share one.
    pub places: Vec<Place>,
    /// It destroys what is stored on those places.
    pub destroys: bool,
    pub slots: Vec<Slot>,
    pub futility: Vec<Futility>,
    /// Even in enforce mode.
    pub needs_approval: bool,
}

impl Step {
    pub fn new(action: &'static str, class: Class, effect: Effect, message: impl Into<String>) -> Self {
        debug_assert!(ACTIONS.contains(&action), "no executor's --allow could name {action}");
        Self {
            action: Name::new_static(action),
            class,
            effect,
            cluster: None,
            message: message.into(),
            paused: None,
            clusters: Vec::new(),
            feeds: Vec::new(),
            pools: Vec::new(),
            places: Vec::new(),
            destroys: false,
            slots: Vec::new(),
            futility: Vec::new(),
            needs_approval: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Hold {
    pub guard: Guard,
    /// The step is looked at again when this is woken. A long hold escalates once for each cause.
    pub cause: Subject,
    pub message: String,
    pub numbers: Numbers,
    /// When it lifts, if that is known.
    pub until: Option<Timestamp>,
    pub actor: Option<Name>,
    /// The step that is held, when a playbook makes the hold itself.
    pub action: Option<Name>,
    /// All who wait for this cause wait their turn, so it is enough to wake the first.
    pub in_turn: bool,
}

impl Hold {
    pub fn new(guard: Guard, cause: Subject, message: impl Into<String>) -> Self {
        Self {
            guard,
            cause,
            message: message.into(),
            numbers: Numbers::new(),
            until: None,
            actor: None,
            action: None,
            in_turn: false,
        }
    }

    pub fn with(self, numbers: Numbers) -> Self {
        Self { numbers, ..self }
    }

    pub fn until(self, until: Timestamp) -> Self {
        Self { until: Some(until), ..self }
    }

    pub fn of(self, action: &str) -> Self {
        Self { action: Some(action.into()), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub open: bool,
    pub unhealthy: u32,
    pub total: u32,
    pub limit: u32,
    /// A sentence with those numbers.
    pub message: String,
    /// The policy's own, if it has one.
    pub cool_down: Option<Span>,
    pub mode: Option<Mode>,
    /// Where the Kubernetes Event goes when it closes.
    pub policy: Option<ObjectRef>,
}
