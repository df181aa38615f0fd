//! What the engine decides. Recovery applies these records as they stand, whichever rules made them.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::gate::Reservation;
use super::{Command, CommandResult, Place, Rate, Subject};
use crate::{Decision, Guard, Name, Resolution, Span, Timestamp, Uid, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    Ruling(Box<Ruling>),
    Note(Note),
}

pub type Numbers = Vec<(Name, i64)>;

pub fn numbers<N: Into<i64>>(named: impl IntoIterator<Item = (&'static str, N)>) -> Numbers {
    named.into_iter().map(|(name, number)| (Name::new_static(name), number.into())).collect()
}

/// A decision as the journal keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub id: Uuid,
    pub incident: Uuid,
    pub subject: Subject,
    pub uid: Uid,
    pub finding: Name,
    pub verdict: Verdict,
    pub action: Option<Name>,
    pub guard: Option<Guard>,
    /// The pool, budget or other scope that holds the step, or whose failures stop it.
    pub cause: Option<Subject>,
    pub numbers: Numbers,
    /// Each guard that was asked, in order.
    pub checks: Vec<Check>,
    pub policy: Option<Name>,
    pub dry_run: bool,
    pub evidence: Vec<u64>,
    pub message: String,
    pub actor: Option<Name>,
    pub next_check: Option<Timestamp>,
    /// Set on every `act` of Salve's own.
    pub issued: Option<Box<Issued>>,
    /// Set on every `act` of the gate.
    pub reservation: Option<Box<Reservation>>,
    pub fault_since: Option<Timestamp>,
    pub resolution: Option<Resolution>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub guard: Guard,
    pub passed: bool,
    /// It would have held, but a person's request set it aside.
    pub overridden: bool,
    pub numbers: Numbers,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issued {
    /// Never sent for a dry run.
    pub command: Command,
    pub claims: Claims,
    /// The buckets that it takes a token from.
    pub tokens: Vec<(Subject, Rate)>,
}

/// What a repair holds until it ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    /// The nodes, machines and pods that it makes unavailable.
    pub places: Vec<Place>,
    pub slots: Vec<Slot>,
    pub budgets: Vec<Subject>,
    pub futility: Vec<Futility>,
}

/// Without a domain, at most `limit` repairs hold the scope. With one, all who hold it are in that domain too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub scope: Subject,
    pub limit: u32,
    pub domain: Option<Name>,
}

/// Where repairs that did not help are counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Futility {
    /// Counts failed repairs until one helps. For scopes with many members, such as a pool.
    Failures(Subject),
    /// Counts every repair, since needing another shows that the last did not help. For one host or member.
    Relapses(Subject),
}

/// A change of state that is not published as a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    Ended {
        subject: Subject,
        ending: Ending,
    },
    /// The world shows what came of a command.
    Observed(Box<CommandResult>),
    /// The target looks healthy, or no longer does. Its incident closes if health lasts.
    Recovering {
        subject: Subject,
        healthy: bool,
    },
    GateClosed(Subject),
    /// The gate has reopened, or another member has recovered since.
    GateCooling {
        pool: Subject,
        unhealthy: u32,
        cool_down: Span,
    },
    GateSettled(Subject),
    /// A campaign asks for its work on one host.
    Turn {
        campaign: Name,
        subject: Subject,
    },
    /// A campaign will not work on this host.
    PassedOver {
        campaign: Name,
        subject: Subject,
        has_failed: bool,
        why: String,
    },
    /// It is settled how planned work ends. What it has left on its host is undone first.
    Concluded {
        subject: Subject,
        ending: Ending,
        why: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Helped,
    Failed,
    /// It was not needed after all, or was called off. It counts neither way.
    Abandoned,
    /// The target recovered, but the step is not seen to have happened. It counts as a repair of that target alone.
    Unproved,
    /// A campaign's work was seen to happen. It counts neither way.
    Maintained,
    /// Planned work has made room for the repair of a failure, and starts again later.
    GaveWay,
}

impl Output {
    /// The same, without the text that is meant for people.
    #[must_use]
    pub fn without_wording(mut self) -> Self {
        match &mut self {
            Self::Ruling(ruling) => ruling.message.clear(),
            Self::Note(Note::Observed(result)) => result.message.clear(),
            Self::Note(Note::PassedOver { why, .. } | Note::Concluded { why, .. }) => why.clear(),
            Self::Note(_) => {}
        }
        self
    }
}

impl Futility {
    pub fn scope(&self) -> &Subject {
        let (Self::Failures(scope) | Self::Relapses(scope)) = self;
        scope
    }
}

impl Ruling {
    pub fn published(&self, seq: u64, time: Timestamp) -> Decision {
        let text = |name: &Option<Name>| name.as_ref().map(Name::to_string);
        Decision {
            id: self.id,
            seq,
            time,
            cluster: self.subject.cluster.to_string(),
            incident: self.incident,
            target: self.subject.target(&self.uid),
            finding: self.finding.to_string(),
            verdict: self.verdict,
            action: text(&self.action),
            guard: self.guard,
            numbers: self.numbers.iter().map(|(name, number)| (name.to_string(), *number)).collect(),
            policy: text(&self.policy),
            dry_run: self.dry_run,
            evidence: self.evidence.clone(),
            message: self.message.clone(),
            actor: text(&self.actor),
            next_check: self.next_check,
            fault_since: self.fault_since,
            resolution: self.resolution,
        }
    }

    /// The command to send, once this record is committed.
    pub fn command(&self) -> Option<&Command> {
        self.issued.as_ref().filter(|_| !self.dry_run).map(|issued| &issued.command)
    }
}
