//! The members of a control plane's etcd, as they answered.

use serde::{Deserialize, Serialize};

use super::{Body, Key, Kind, Meta, Object};
use crate::Name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "EtcdMember")]
pub struct Member {
    pub name: Name,
    /// The Node that has its name or its address.
    pub node: Option<Name>,
    pub is_learner: bool,
    /// Why it does not count toward a majority now.
    pub trouble: Option<Name>,
}

/// The cause, where no member gave the list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "EtcdStatus")]
pub enum Status {
    Unreadable(String),
    Members(Vec<Member>),
}

impl Status {
    pub fn key() -> Key {
        Key::new(Kind::EtcdStatus, "", "etcd")
    }
}

impl From<Status> for Object {
    fn from(status: Status) -> Self {
        let Key { kind, namespace, name } = Status::key();
        Self { meta: Meta::new(kind, &namespace, &name), body: Body::Etcd(Box::new(status)) }
    }
}
