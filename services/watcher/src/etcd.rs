//! Polls the control plane's etcd members, where a FleetPolicy gives access.

use std::collections::BTreeMap;
use std::time::Duration;

use salve_adapters::api::Api;
use salve_adapters::doctor::Note;
use salve_adapters::etcd;
use salve_proto::kinds::EtcdAccess;
use salve_proto::wire::etcd::{Member, Status};
use salve_proto::wire::{Body, Kind, Object};

use crate::poller::Poller;
use crate::seen::Seen;

#[derive(Default)]
pub(crate) struct Members;

impl Poller for Members {
    /// With Salve's namespace.
    type Source = (EtcdAccess, String);
    const IS_AWAITED: bool = false;

    fn sources(seen: &Seen) -> BTreeMap<String, Self::Source> {
        let access = seen.of_kind(Kind::FleetPolicy.as_str()).filter_map(etcd::access).last();
        access.map(|access| ("etcd".to_owned(), (access, seen.home.clone()))).into_iter().collect()
    }

    fn interval(_: &Self::Source) -> Duration {
        Duration::from_secs(3)
    }

    async fn poll(&mut self, api: &Api, (access, home): &Self::Source) -> Vec<Object> {
        vec![etcd::members(api, home, access).await.map_or_else(Status::Unreadable, Status::Members).into()]
    }

    fn unreadable(&self, _: &Self::Source, cause: &str) -> Vec<Object> {
        vec![Status::Unreadable(cause.to_owned()).into()]
    }

    fn note(object: &Object) -> Option<Note> {
        let Body::Etcd(status) = &object.body else { return None };
        let members = match &**status {
            Status::Unreadable(cause) => return Some(Note::error("database", "etcd", cause)),
            Status::Members(members) => members,
        };
        let describe = |Member { name, node, is_learner, trouble }: &Member| {
            let state = trouble.as_deref().unwrap_or(if *is_learner { "is a learner" } else { "votes" });
            format!("{name} on {} {state}", node.as_deref().unwrap_or("no known Node"))
        };
        let message = Vec::from_iter(members.iter().map(describe)).join("; ");
        let is_whole = members.iter().all(|member| member.trouble.is_none());
        Some(if is_whole {
            Note::ok("database", "etcd", message)
        } else {
            Note::warning("database", "etcd", message)
        })
    }
}
