//! The hold on a step that would destroy the volume of a group that is down and not proved drained.
//!
//! Status cannot lift it, however long it waits: it counts the replicas on dead servers in too many cases.

use super::member::Member;
use super::site_view::SiteView;
use crate::model::{Hold, stuck_subject};

/// The group is the hold's cause, which is how its removal learns of the step. Missing data must not hasten that.
pub(super) fn demand(site: &SiteView, member: &Member) -> Hold {
    let id = member.id();
    let hold = |way: String| {
        site.hold(format!(
            "the step would destroy the volume of {id}, which is down. Its data is proved whole elsewhere only \
             when it is excluded and a blocking exclude has finished. {way}"
        ))
    };
    if let Some(missing) = site.missing_data() {
        let hold = hold("Some data has no running replica, and may be on that volume".to_owned());
        return Hold { until: missing.ends(site.source.policy.status_lag), ..hold };
    }
    let hold = hold(if !member.listed || member.group.without_exclusion {
        let volume = member.home.as_ref().map_or("", |home| &home.name);
        format!("Its removal skips that, so delete volume {volume} once you know that it is not needed")
    } else if site.is_dry_run() {
        format!(
            "Salve may not exclude it. Let a DatabasePolicy enforce; or run `exclude {}` in fdbcli until it \
             finishes, and then `salve request {} --override database --reason ...`",
            member.exclusion().entries.join(" "),
            site.view.subject.arguments()
        )
    } else {
        let group = site.fdb.group_subject(site.place, id);
        let pointer = group.map(|group| format!(": see `salve explain {}`", group.arguments()));
        format!("Salve replaces the group first{}", pointer.unwrap_or_default())
    });
    Hold { cause: site.fdb.group_subject(site.place, id).unwrap_or_else(|| hold.cause.clone()), ..hold }
}

/// Whether a real step waits for the proof of the group that is being decided.
pub(super) fn is_awaited(site: &SiteView) -> bool {
    let (incidents, group) = (&site.view.ledger.incidents, site.view.subject);
    let mut held = incidents.held.get(&stuck_subject(group)).into_iter().flatten();
    held.any(|(_, subject)| {
        subject != group && incidents.get(subject).is_some_and(|it| !it.current.ruling.dry_run)
    })
}
