//! What a watcher tells the planner.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Key, Kind, Object, Vocabulary};
use crate::{Name, Timestamp};

/// An empty batch is a heartbeat. A watcher sends one only while every feed is listed or reported lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventBatch {
    /// New each time the watcher starts again from nothing.
    pub incarnation: Uuid,
    /// How many events this incarnation sent before this batch.
    pub seq: u64,
    pub sent_at: Timestamp,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// First in each incarnation: no feed is current until it has been listed again.
    Started,
    ListBegin(Feed),
    /// The objects since `ListBegin` replace the feed's. A kind that is not installed is an empty list.
    ListEnd(Feed),
    /// The feed cannot be read, so its objects may be out of date until the next list.
    Lost {
        feed: Feed,
        cause: String,
    },
    Upsert(Arc<Object>),
    Delete(Key),
    /// Follows `Started`. A watcher that leaves it out is of the first release.
    Knows(Box<Vocabulary>),
    /// A sentence on why no heartbeat follows.
    Unvouched(String),
}

impl Event {
    /// How a watcher of this release begins.
    pub fn opening() -> Vec<Self> {
        vec![Self::Started, Self::Knows(Vocabulary::own().clone().into())]
    }
}

/// The objects that are listed together: those of one kind, in one `Meta::namespace` or in all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Feed {
    pub kind: Kind,
    pub namespace: Option<Name>,
}

impl Feed {
    /// Everything of this kind in the watcher's own cluster.
    pub fn of(kind: Kind) -> Self {
        Self { kind, namespace: (kind == Kind::Node).then(Name::default) }
    }

    pub fn within(kind: Kind, namespace: &str) -> Self {
        Self { kind, namespace: Some(namespace.into()) }
    }

    pub fn covers(&self, kind: Kind, namespace: &str) -> bool {
        self.kind == kind && self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

impl From<Object> for Event {
    fn from(object: Object) -> Self {
        Self::Upsert(Arc::new(object))
    }
}
