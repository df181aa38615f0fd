//! Why there is no decision on a process group or a site.

use super::member::Member;
use super::memory::{Fdb, PARAMETERS};
use super::removal;
use super::site_view::SiteView;
use crate::contract::View;
use crate::model::{Standing, count};

const UNNAMED: &str = "No DatabasePolicy names its database, so Salve only observes it.";

pub(super) fn of(fdb: &Fdb, view: &View) -> Option<Standing> {
    let (place, id) = fdb.owner(view.subject).filter(|_| view.subject.kind != PARAMETERS)?;
    let site = SiteView::at(fdb, &place, view)?;
    // A policy from a file is in force in every cluster, and most have none of its pods.
    if site.source.direct().is_some() && site.memory.members.is_empty() {
        return None;
    }
    let member = id.and_then(|id| site.memory.members.get(id));
    let standing = match (site.status(), member) {
        (Err(unreadable), _) => Standing::unseen(unreadable.message),
        (Ok(status), _) if !status.available => Standing::waiting(
            format!("{} is unavailable, and an outage says nothing of any one process.", site.name()),
            "If that lasts, the database gets an incident of its own; `salve status` lists it.",
        ),
        (Ok(_), Some(member)) => of_group(&site, member),
        (Ok(_), None) => {
            let members = || site.members().filter(|member| member.matters());
            let down = members().filter(|member| !member.up || member.failing_since.is_some()).count();
            Standing::of_group(site.name(), "process groups", count(down), count(members().count()))
        }
    };
    let objects = [Some(site.source.object), site.source.reading].into_iter().flatten();
    let pod = member.and_then(|member| member.pod.as_ref()).map(|pod| pod.seq);
    Some(standing.citing(objects.map(|object| object.seq).chain(pod)).under(site.source.policy_meta, UNNAMED))
}

fn of_group(site: &SiteView, member: &Member) -> Standing {
    let name = format!("{} of {}", member.id(), site.name());
    if member.is_marked() || !member.listed {
        return Standing::waiting(format!("{name} is being removed."), "Nothing. Salve follows the removal.");
    }
    match (member.failing_since.zip(removal::assess(site, member).recheck), member.down_since) {
        (Some((since, due)), _) => {
            let what =
                if member.processes.is_empty() { "been missing from status" } else { "reported I/O errors" };
            Standing::pending(
                format!("{name} has {what} since {since}, and the timeout is {}.", due - since),
                due,
                site.view.subject,
            )
        }
        (None, Some(since)) => Standing::waiting(
            format!("{name} has had no running pod with a current process since {since}."),
            "Look at its pod. Its timeout starts once status no longer lists its process.",
        ),
        (None, None) => Standing::healthy(format!("The pod of {name} runs, and status lists its process.")),
    }
}
