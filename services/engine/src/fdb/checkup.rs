//! Why there is no decision on a process group or a site.

use salve_proto::wire::{Place, Subject};

use super::member::Member;
use super::scene::Scene;
use super::{Fdb, PARAMETERS, removal};
use crate::status::Checkup;
use crate::tally::count;
use crate::view::View;

const UNNAMED: &str = "No DatabasePolicy names its database, so Salve only observes it.";

impl Fdb {
    /// The process group that runs in this pod.
    pub fn group_in(&self, pod: &Place) -> Option<Subject> {
        self.sites_in(&pod.cluster, &pod.key.namespace).find_map(|place| {
            let member = self.sites.get(place)?.members.values().find(|it| it.group.pod == pod.key.name)?;
            self.group_subject(place, member.id())
        })
    }
}

pub(super) fn of(fdb: &Fdb, view: &View) -> Option<Checkup> {
    let (place, id) = fdb.owner(view.subject).filter(|_| view.subject.kind != PARAMETERS)?;
    let scene = Scene::at(fdb, &place, view)?;
    // A policy from a file is in force in every cluster, and most have none of its pods.
    if scene.source.direct().is_some() && scene.site.members.is_empty() {
        return None;
    }
    let member = id.and_then(|id| scene.site.members.get(id));
    let checkup = match (scene.status(), member) {
        (Err(unreadable), _) => Checkup::unseen(unreadable.message),
        (Ok(status), _) if !status.available => Checkup::waiting(
            format!("{} is unavailable, and an outage says nothing of any one process.", scene.name()),
            "If that lasts, the database gets an incident of its own; `salve status` lists it.",
        ),
        (Ok(_), Some(member)) => of_group(&scene, member),
        (Ok(_), None) => {
            let members = || scene.members().filter(|member| member.matters());
            let down = members().filter(|member| !member.up || member.failing_since.is_some()).count();
            Checkup::of_group(scene.name(), "process groups", count(down), count(members().count()))
        }
    };
    let objects = [Some(scene.source.object), scene.source.reading].into_iter().flatten();
    let pod = member.and_then(|member| member.pod.as_ref()).map(|pod| pod.seq);
    Some(checkup.citing(objects.map(|object| object.seq).chain(pod)).under(scene.source.policy_meta, UNNAMED))
}

fn of_group(scene: &Scene, member: &Member) -> Checkup {
    let name = format!("{} of {}", member.id(), scene.name());
    if member.is_marked() || !member.listed {
        return Checkup::waiting(format!("{name} is being removed."), "Nothing. Salve follows the removal.");
    }
    match (member.failing_since.zip(removal::assess(scene, member).recheck), member.down_since) {
        (Some((since, due)), _) => {
            let what =
                if member.processes.is_empty() { "been missing from status" } else { "reported I/O errors" };
            Checkup::pending(
                format!("{name} has {what} since {since}, and the timeout is {}.", due - since),
                due,
            )
        }
        (None, Some(since)) => Checkup::waiting(
            format!("{name} has had no running pod with a current process since {since}."),
            "Look at its pod. Its timeout starts once status no longer lists its process.",
        ),
        (None, None) => Checkup::healthy(format!("The pod of {name} runs, and status lists its process.")),
    }
}
