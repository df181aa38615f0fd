//! Subjects and stream names. A name from outside is checked before it becomes part of one.

use salve_proto::Name;

use crate::BusError;

const MAX_NAME: usize = 63;

fn is_allowed(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_')
}

pub(crate) fn checked(name: &str) -> Result<Name, BusError> {
    // The first letter keeps names such as `_fleet` for Salve itself.
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= MAX_NAME && name.chars().all(is_allowed) {
        Ok(name.into())
    } else {
        Err(BusError::Name(name.to_owned()))
    }
}

/// A usable cluster name for any text, such as a kubeconfig context. Long ones keep their end,
/// which is where cloud providers put the cluster's own name.
pub fn cluster_name(text: &str) -> String {
    let name: String = text.chars().map(|letter| if is_allowed(letter) { letter } else { '-' }).collect();
    match name[name.len().saturating_sub(MAX_NAME)..].trim_start_matches(['-', '_']) {
        "" => "default".to_owned(),
        name => name.to_owned(),
    }
}

/// What an agent publishes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Up {
    Events,
    Results,
    Ready,
}

/// What a gate publishes. No stream stores it.
pub(crate) const QUESTIONS: &str = "questions";

/// What an agent reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Down {
    Commands,
    Relist,
    Progress,
    Replies,
}

impl Up {
    pub const ALL: [Self; 3] = [Self::Events, Self::Results, Self::Ready];

    pub fn token(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Results => "results",
            Self::Ready => "ready",
        }
    }
}

impl Down {
    pub const ALL: [Self; 4] = [Self::Commands, Self::Relist, Self::Progress, Self::Replies];

    pub fn token(self) -> &'static str {
        match self {
            Self::Commands => "commands",
            Self::Relist => "relist",
            Self::Progress => "progress",
            Self::Replies => "replies",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Fleet(pub Name);

impl Fleet {
    pub fn subject(&self, kind: &str, rest: &str) -> String {
        format!("salve.{}.{kind}.{rest}", self.0)
    }

    pub fn stream(&self, kind: &str) -> String {
        format!("salve-{}-{kind}", self.0)
    }

    pub fn feed_subjects(&self) -> Vec<String> {
        let heads = salve_proto::subjects::heads(&self.0);
        vec![self.subject("decisions", "*.*"), salve_proto::subjects::outcomes(&self.0, "*"), heads]
    }
}

pub(crate) const PLANNER: &str = "planner";
pub(crate) const SUBSCRIBER: &str = "subscriber";

pub(crate) fn agent(cluster: &str) -> String {
    format!("agent-{cluster}")
}

/// Each user has its own, or one could read the replies meant for another.
pub(crate) fn inbox(user: &str) -> String {
    format!("_INBOX_{user}")
}
