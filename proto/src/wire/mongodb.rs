//! MongoDB databases, what their members say, and the majority sums that planner and executor both check.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Action, Body, Key, Kind, Meta, Mode, Selector};
use crate::{Name, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbObject")]
pub enum Object {
    /// A PerconaServerMongoDB.
    Database(Database),
    Reading(Reading),
    Policy(Policy),
    /// A backup or a restore.
    Operation {
        database: Name,
        is_over: bool,
    },
}

/// A DatabasePolicy with a `mongodb` section.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbPolicy")]
pub struct Policy {
    pub mode: Option<Mode>,
    pub covers: Covers,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Covers {
    Percona(Name),
    Selected(Box<Database>),
}

/// Which pods make up a database, and how to ask them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Database {
    pub id: DatabaseId,
    pub selector: Selector,
    /// The pod label whose values tell the replica sets apart. Without it there is one set.
    pub set_label: Option<Name>,
    pub sets: Vec<DeclaredSet>,
    pub access: Access,
    /// Membership belongs to another site.
    pub unmanaged: bool,
    /// Why its owner wants it left alone, such as a restore.
    pub paused: Option<Name>,
    /// It was shut down on purpose, so silence is no fault.
    pub stopped: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DatabaseId {
    pub origin: Origin,
    pub namespace: Name,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    Percona,
    Policy,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredSet {
    pub name: Name,
    pub pods: u32,
    pub config_server: bool,
    /// Its operator reports that it has been initiated, or is ready.
    pub initialized: bool,
}

/// Names of Secrets and of their keys, never their contents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// The first one that exists is used.
    pub user_secrets: Vec<Name>,
    pub monitor: LoginKeys,
    pub admin: LoginKeys,
    pub tls: Option<Tls>,
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoginKeys {
    pub user: Name,
    pub password: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tls {
    pub secret: Name,
    /// The members accept nothing else.
    pub required: bool,
    pub verify: bool,
    pub dns_suffix: Name,
}

impl DatabaseId {
    /// Where the reading of one of its sets is kept.
    pub fn reading_key(&self, set: &str) -> Key {
        let origin = match self.origin {
            Origin::Percona => "percona",
            Origin::Policy => "policy",
        };
        Key::new(Kind::MongodbStatus, &self.namespace, &format!("{origin}/{}/{set}", self.name))
    }
}

impl From<Reading> for super::Object {
    fn from(reading: Reading) -> Self {
        let key = reading.database.reading_key(&reading.set);
        Self {
            meta: Meta::new(key.kind, &key.namespace, &key.name),
            body: Body::Mongodb(Box::new(Object::Reading(reading))),
        }
    }
}

impl Database {
    /// The replica set that a pod or claim belongs to.
    pub fn set_of(&self, meta: &Meta) -> Option<Name> {
        if meta.namespace != self.id.namespace || !self.selector.matches(meta) {
            return None;
        }
        match &self.set_label {
            Some(label) => meta.label(label).map(Name::from),
            None => Some(Name::default()),
        }
    }
}

/// One round of questions to the pods of one replica set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub database: DatabaseId,
    pub set: Name,
    pub probes: Vec<Probe>,
    /// The best informed member's reply, or why there is none.
    pub status: Result<Status, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub pod: Name,
    pub uid: Uid,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbAnswer")]
pub enum Answer {
    /// It has a replica set configuration that lists it.
    Member,
    /// It waits for its first configuration.
    Unconfigured,
    /// Its configuration no longer lists it.
    Removed,
    Silent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbStatus")]
pub struct Status {
    /// The `replicaSetId`, which is the same in every cluster that holds members.
    pub id: Option<Name>,
    pub votes_needed: u32,
    pub writers_needed: u32,
    /// Members listed with a vote that the set does not count yet. Replies do not say which.
    pub uncounted_votes: u32,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbMember")]
pub struct Member {
    pub host: Name,
    /// `None` in another cluster, or when no pod is known to be this member.
    pub pod: Option<Name>,
    pub state: State,
    pub lag: Lag,
    pub votes: bool,
    pub electable: bool,
    /// It and the reporting member reject each other's internal credentials.
    pub auth_failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Primary,
    Secondary,
    Arbiter,
    Starting,
    Syncing,
    Recovering,
    RollingBack,
    Removed,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lag {
    Current,
    /// As far behind as it is configured to be.
    Delayed,
    Behind,
}

impl State {
    /// A restart would throw away the work that it is doing to rejoin.
    pub fn is_catching_up(self) -> bool {
        matches!(self, Self::Syncing | Self::Recovering | Self::RollingBack)
    }

    pub fn is_serving(self) -> bool {
        matches!(self, Self::Primary | Self::Secondary | Self::Arbiter)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Primary => "the primary",
            Self::Secondary => "a secondary",
            Self::Arbiter => "an arbiter",
            Self::Starting => "starting",
            Self::Syncing => "in initial sync",
            Self::Recovering => "recovering",
            Self::RollingBack => "rolling back",
            Self::Removed => "removed",
            Self::Down => "down",
        })
    }
}

impl Member {
    pub fn name(&self) -> &Name {
        self.pod.as_ref().unwrap_or(&self.host)
    }

    pub fn is_healthy(&self) -> bool {
        self.state.is_serving() && self.lag != Lag::Behind
    }

    pub fn holds_current_data(&self) -> bool {
        matches!(self.state, State::Primary | State::Secondary) && self.lag == Lag::Current
    }

    pub fn can_take_over(&self) -> bool {
        self.state == State::Secondary && self.electable && self.holds_current_data()
    }
}

/// What a set has, beside what an election and a majority write need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sums {
    pub voters: u32,
    pub votes_needed: u32,
    pub writers: u32,
    pub writers_needed: u32,
}

impl Sums {
    pub fn hold(&self) -> bool {
        self.voters >= self.votes_needed && self.writers >= self.writers_needed
    }

    #[must_use]
    pub fn less(self, members: u32) -> Self {
        Self {
            voters: self.voters.saturating_sub(members),
            writers: self.writers.saturating_sub(members),
            ..self
        }
    }
}

impl fmt::Display for Sums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of the {} votes that an election needs and {} of the {} members that a majority write needs",
            self.voters, self.votes_needed, self.writers, self.writers_needed
        )
    }
}

impl Status {
    pub fn primary(&self) -> Option<&Member> {
        self.members.iter().find(|member| member.state == State::Primary)
    }

    pub fn member_on(&self, pod: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.pod.as_deref() == Some(pod))
    }

    /// The least that the members for which `remains` is true can be relied on for.
    pub fn sums(&self, remains: impl Fn(&Member) -> bool) -> Sums {
        let sums = Sums {
            voters: self.count_voters(|member| member.state.is_serving() && remains(member)),
            votes_needed: self.votes_needed,
            writers: self.count_voters(|member| member.holds_current_data() && remains(member)),
            writers_needed: self.writers_needed,
        };
        sums.less(self.uncounted_votes)
    }

    /// The most votes that an election could get. Members that are catching up vote too.
    pub fn reachable_voters(&self) -> u32 {
        self.count_voters(|member| member.state.is_serving() || member.state.is_catching_up())
    }

    /// A primary goes on claiming its role for ten seconds after this turns true.
    pub fn has_lost_majority(&self) -> bool {
        self.reachable_voters() < self.votes_needed
    }

    fn count_voters(&self, counts: impl Fn(&Member) -> bool) -> u32 {
        self.members.iter().map(|member| u32::from(member.votes && counts(member))).sum()
    }
}

/// A step on the member whose pod is the command's target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbEffect")]
pub struct Effect {
    pub database: Database,
    pub set: Name,
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MongodbStep")]
pub enum Step {
    StepDown,
    Restart { unless_recovered: bool },
}

impl Step {
    pub fn action(self) -> Action {
        match self {
            Self::StepDown => Action::StepDown,
            Self::Restart { .. } => Action::RestartPod,
        }
    }
}
