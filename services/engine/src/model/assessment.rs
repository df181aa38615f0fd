//! What a playbook makes of one subject.

use salve_proto::wire::{Ending, Mode, Numbers, ObjectRef, Subject};
use salve_proto::{Name, OutcomeKind, Timestamp, Uid};

use super::hold::Hold;
use super::step::Step;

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
    /// The finding's message ends with why this other subject is held now, which only its guards can say.
    pub quotes_hold_of: Option<Subject>,
    /// Why its incident closes, if not for the usual reason of `Next::Gone` or `Next::Healthy`.
    pub why_over: Option<&'static str>,
}

impl Assessment {
    /// Adds to the evidence of its finding, if it has one.
    pub fn cite(&mut self, evidence: impl IntoIterator<Item = u64>) {
        if let Some(finding) = &mut self.finding {
            finding.evidence.extend(evidence);
        }
    }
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
    /// Settles how the planned work ends, with a sentence on why. It is then wound up, whatever changes.
    Conclude(Ending, String),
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

impl From<Hold> for Next {
    fn from(hold: Hold) -> Self {
        Self::Hold(hold)
    }
}
