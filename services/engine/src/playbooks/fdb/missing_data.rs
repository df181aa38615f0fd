//! Remembers that data had no running replica, since status may deny it while nothing has changed.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::fdb::is_stateful;
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::member::Member;
use super::source::Source;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename = "FdbMissingData")]
pub(super) struct MissingData {
    /// The stateful groups that were down while status reported it.
    down: BTreeSet<Name>,
    /// Since when one of those has been back or gone, and status has had no reason to hide a loss.
    found_since: Option<Timestamp>,
}

impl MissingData {
    pub fn follow(
        earlier: Option<Self>,
        source: &Source,
        members: &BTreeMap<Name, Member>,
        is_new_distributor: bool,
        now: Timestamp,
    ) -> Option<Self> {
        let earlier = earlier.filter(|it| it.lasts(source.policy.status_lag, now));
        let status = source.live_status();
        let is_down = |member: &Member| member.matters() && !member.up && is_stateful(&member.group.class);
        if status.is_some_and(|status| status.data_state.as_deref() == Some("missing_data")) {
            let mut down = earlier.unwrap_or_default().down;
            down.extend(members.values().filter(|member| is_down(member)).map(|member| member.id().clone()));
            return Some(Self { down, found_since: None });
        }
        let Self { down, found_since } = earlier?;
        let may_be_back = down.is_empty() || down.iter().any(|id| !members.get(id).is_some_and(is_down));
        let is_credible =
            status.is_some_and(|it| it.hides_failures().is_none() && !it.replicas_remaining.is_empty());
        let since = found_since.filter(|_| !is_new_distributor).unwrap_or(now);
        Some(Self { down, found_since: (may_be_back && is_credible).then_some(since) })
    }

    pub fn ends(&self, status_lag: Span) -> Option<Timestamp> {
        self.found_since.map(|since| since + status_lag)
    }

    pub fn lasts(&self, status_lag: Span, now: Timestamp) -> bool {
        self.ends(status_lag).is_none_or(|end| now < end)
    }
}
