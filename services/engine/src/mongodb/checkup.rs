//! Why there is no decision on a member, a set or a database.

use super::POD;
use super::catalog::{SET_KIND, policy_of, set_of};
use super::member::{TIMEOUT, is_healthy, spoken_for, symptom};
use super::set::Set;
use crate::pods::SeenPod;
use crate::status::Checkup;
use crate::tally::count;
use crate::view::View;

const UNNAMED: &str = "No DatabasePolicy names its database, so Salve only observes it.";

pub(super) fn of(view: &View) -> Option<Checkup> {
    let (subject, world) = (view.subject, view.world);
    let (set, checkup) = match subject.kind.as_str() {
        POD => {
            let pod = SeenPod::get(world, &subject.cluster, &subject.namespace, &subject.name)?;
            let set = Set::new(set_of(world, &subject.cluster, pod.meta)?, view)?;
            let checkup = of_member(&set, pod).citing(set.evidence().chain([pod.seq]));
            (set, checkup)
        }
        SET_KIND => {
            let set = Set::named(subject, view)?;
            let checkup = of_sets(std::slice::from_ref(&set), view);
            (set, checkup)
        }
        _ => {
            let mut ids = view.playbooks.mongodb.sets_with_pods(&subject.cluster);
            let set = Set::new(ids.find(|id| id.database_subject() == *subject)?.clone(), view)?;
            let checkup = of_sets(&Vec::from_iter(set.siblings()), view);
            (set, checkup)
        }
    };
    Some(checkup.under(policy_of(world, &set.id).map(|(policy, _)| &policy.meta), UNNAMED))
}

fn of_member(set: &Set, pod: SeenPod) -> Checkup {
    let (name, title) = (pod.meta.qualified_name(), set.id.title());
    let symptom = symptom(set, pod);
    let fact = match (&symptom, set.member_on(&pod.meta.name), set.status()) {
        (Some(symptom), ..) => {
            format!("Pod {name} {}. That began at {}.", symptom.description, symptom.since)
        }
        (None, Some(member), _) => format!("Pod {name} is {} in {title}.", member.state),
        (None, None, Ok(_)) => format!("Pod {name} is not yet known as a member of {title}."),
        (None, None, Err(unreadable)) if !set.database.stopped => return Checkup::unseen(unreadable.message),
        (None, None, Err(_)) => format!("Pod {name} is not read."),
    };
    match (symptom, spoken_for(set, pod)) {
        (None, _) if is_healthy(set, pod) => Checkup::healthy(fact),
        (_, Some(why)) => Checkup::waiting(
            format!("{fact} {why}"),
            "`salve status` lists the incident that covers it, if there is one yet.",
        ),
        (Some(symptom), None) => {
            Checkup::pending(format!("{fact} The timeout is {TIMEOUT}."), symptom.since + TIMEOUT)
        }
        (None, None) => Checkup::waiting(
            format!("{fact} It does not serve up-to-date data yet."),
            "Let it catch up: a restart would only set it back.",
        ),
    }
}

fn of_sets(sets: &[Set], view: &View) -> Checkup {
    let statuses: Result<Vec<_>, _> = sets.iter().map(Set::status).collect();
    let checkup = match statuses {
        Err(unreadable) => Checkup::unseen(unreadable.message),
        Ok(statuses) => {
            let members = || statuses.iter().flat_map(|status| &status.members);
            let unhealthy = members().filter(|member| !member.is_healthy()).count();
            Checkup::of_group(view.subject, "members", count(unhealthy), count(members().count()))
        }
    };
    checkup.citing(sets.iter().flat_map(Set::evidence))
}
