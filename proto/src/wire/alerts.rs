//! Prometheus alerts as faults of Nodes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Body, Kind, Meta, Object};
use crate::{Name, Span, Timestamp};

/// Which alerts a policy goes by, and where they are read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "AlertQuery")]
pub struct Query {
    pub server: Server,
    pub url: String,
    /// In Salve's namespace.
    pub secret: Option<Name>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "AlertServer")]
pub enum Server {
    Prometheus,
    Alertmanager,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "AlertRule")]
pub struct Rule {
    pub name: Name,
    pub node_label: Name,
    pub timeout: Span,
}

/// All of one policy's alerts are one object, so that a short circuit never judges half of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "AlertReading")]
pub struct Reading {
    pub query: Query,
    /// By the name of the Node.
    pub nodes: BTreeMap<Name, Vec<Alert>>,
    /// Why the source cannot be read, and since when. There are then no alerts.
    pub unreadable: Option<(String, Timestamp)>,
    /// The alerts that are active without the label that should name their Node.
    pub unplaced: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub name: Name,
    pub state: State,
    /// When it began to fire or, while it is pending, when it would.
    pub since: Timestamp,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename = "AlertState")]
pub enum State {
    Firing,
    /// It fires, and Alertmanager has it silenced or inhibited.
    Silenced,
    Pending,
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl Reading {
    pub fn of(object: &Object) -> Option<&Self> {
        if let Body::Alerts(reading) = &object.body { Some(reading) } else { None }
    }

    pub fn unreadable(query: Query, cause: String, since: Timestamp) -> Self {
        Self { query, nodes: BTreeMap::new(), unreadable: Some((cause, since)), unplaced: Vec::new() }
    }

    pub fn on(&self, node: &str) -> &[Alert] {
        self.nodes.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn for_policy(self, name: &str) -> Object {
        Object { meta: Meta::new(Kind::NodeAlerts, "", name), body: Body::Alerts(Box::new(self)) }
    }
}
