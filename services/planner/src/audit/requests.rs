//! What people have asked for, and who they were.

use salve_engine::status::{Clusters, cluster_of};
use salve_proto::Timestamp;
use salve_proto::wire::campaign::Change;
use salve_proto::wire::{Ask, Input, Reach, Record, Request, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::history::{History, Records};
use crate::keys;

const ON_A_TARGET_MAX: usize = 100;

/// A person's request, as the journal has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PastRequest {
    pub seq: u64,
    pub time: Timestamp,
    pub actor: String,
    /// Who did what, in one sentence.
    pub summary: String,
    pub reason: String,
}

impl History {
    /// The latest `count` before record `before` that `fits` accepts, the latest first.
    pub fn requests(
        &self,
        visible: &Clusters,
        before: u64,
        count: usize,
        fits: impl Fn(&PastRequest) -> bool,
    ) -> Result<Vec<PastRequest>, Error> {
        let is_wanted = |ask: &Ask, request: &PastRequest| is_within(ask, visible) && fits(request);
        self.records().requests(keys::requests(), 0, before, count, is_wanted)
    }
}

impl Records {
    /// Those between two records, oldest first.
    pub(super) fn requests_on(
        &mut self,
        target: &Subject,
        after: u64,
        before: u64,
    ) -> Result<Vec<PastRequest>, Error> {
        let is_wanted = |ask: &Ask, _: &PastRequest| keys::target_of(ask) == Some(target);
        let mut found =
            self.requests(keys::requests_on(target), after, before, ON_A_TARGET_MAX, is_wanted)?;
        found.reverse();
        Ok(found)
    }

    fn requests(
        &mut self,
        term: u64,
        after: u64,
        before: u64,
        count: usize,
        is_wanted: impl Fn(&Ask, &PastRequest) -> bool,
    ) -> Result<Vec<PastRequest>, Error> {
        let (mut unread, mut found) = (self.reader.find(term, after, usize::MAX)?, Vec::new());
        unread.retain(|seq| *seq < before);
        while let Some(seq) = unread.pop().filter(|_| found.len() < count) {
            let (time, Record::Input(Input::Request(request))) = self.get(seq)? else { continue };
            let Request { actor, reason, ask } = &**request;
            let summary = describe_request(actor, ask);
            let request =
                PastRequest { seq, time, actor: actor.to_string(), summary, reason: reason.clone() };
            found.extend(is_wanted(ask, &request).then_some(request));
        }
        Ok(found)
    }
}

fn is_within(ask: &Ask, visible: &Clusters) -> bool {
    let cluster = match ask {
        Ask::Campaign { change: Change::Start(spec), .. } => return visible.contains_all(&spec.clusters),
        Ask::Pause { reach, .. } | Ask::Resume(reach) => cluster_of(reach),
        Ask::Forget(cluster) => Some(cluster),
        _ => keys::target_of(ask).map(|target| &target.cluster),
    };
    cluster.map_or(visible.is_all(), |cluster| visible.contains(cluster))
}

pub fn describe_request(actor: &str, ask: &Ask) -> String {
    let located = |subject: &Subject| format!("{subject} in {}", subject.cluster);
    let reach = |reach: &Reach| match reach {
        Reach::Fleet => "the fleet".to_owned(),
        Reach::Cluster(cluster) => format!("cluster {cluster}"),
        Reach::Policy { cluster: None, name } => format!("policy {name}"),
        Reach::Policy { cluster: Some(cluster), name } => format!("policy {name} in {cluster}"),
        Reach::Target(target) => located(target),
    };
    let what = match ask {
        Ask::Pause { reach: paused, until: None } => format!("paused {}", reach(paused)),
        Ask::Pause { reach: paused, until: Some(until) } => format!("paused {} until {until}", reach(paused)),
        Ask::Resume(paused) => format!("resumed {}", reach(paused)),
        Ask::Approve { target, until } => format!("approved the step for {} until {until}", located(target)),
        Ask::Deny { target, until } => format!("denied the step for {} until {until}", located(target)),
        Ask::Repair { target, action, overrides, .. } => {
            let guards = Vec::from_iter(overrides.iter().map(|guard| guard.as_str())).join(", ");
            let overriding = if guards.is_empty() { guards } else { format!(", overriding {guards}") };
            format!(
                "asked for {} of {}{overriding}",
                action.as_deref().unwrap_or("a repair"),
                located(target)
            )
        }
        Ask::Release(target) => format!("released {}", located(target)),
        Ask::Reset(target) => format!("reset the failed repairs of {}", located(target)),
        Ask::Forget(cluster) => format!("dropped cluster {cluster}"),
        Ask::Campaign { name, change: Change::Start(_) } => format!("started campaign {name}"),
        Ask::Campaign { name, change: Change::Pause } => format!("paused campaign {name}"),
        Ask::Campaign { name, change: Change::Resume } => format!("resumed campaign {name}"),
        Ask::Campaign { name, change: Change::Cancel } => format!("cancelled campaign {name}"),
    };
    format!("{actor} {what}")
}
