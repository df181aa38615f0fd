//! Why there is no decision on a member, a set or a database.

use super::catalog::{SET_KIND, policy_of, set_of};
use super::member::{TIMEOUT, fault, is_healthy, spoken_for};
use super::memory::Mongodb;
use super::set::Set;
use crate::contract::View;
use crate::model::{POD, Standing, count};
use crate::state::topology::SeenPod;

const UNNAMED: &str = "No DatabasePolicy names its database, so Salve only observes it.";

pub(super) fn of(mongodb: &Mongodb, view: &View) -> Option<Standing> {
    let (subject, world) = (view.subject, view.world);
    let (set, standing) = match subject.kind.as_str() {
        POD => {
            let pod = SeenPod::get(world, &subject.cluster, &subject.namespace, &subject.name)?;
            let set = Set::new(mongodb, set_of(world, &subject.cluster, pod.meta)?, view)?;
            let standing = of_member(&set, pod).citing(set.evidence().chain([pod.seq]));
            (set, standing)
        }
        SET_KIND => {
            let set = Set::named(mongodb, subject, view)?;
            let standing = of_sets(std::slice::from_ref(&set), view);
            (set, standing)
        }
        _ => {
            let mut ids = mongodb.sets_with_pods(&subject.cluster);
            let set = Set::new(mongodb, ids.find(|id| id.database_subject() == *subject)?.clone(), view)?;
            let standing = of_sets(&Vec::from_iter(set.siblings()), view);
            (set, standing)
        }
    };
    Some(standing.under(policy_of(world, &set.id).map(|(policy, _)| &policy.meta), UNNAMED))
}

fn of_member(set: &Set, pod: SeenPod) -> Standing {
    let (name, title) = (pod.meta.qualified_name(), set.id.title());
    let fault = fault(set, pod);
    let fact = match (&fault, set.member_on(&pod.meta.name), set.status()) {
        (Some(fault), ..) => {
            format!("Pod {name} {}. That began at {}.", fault.description, fault.since)
        }
        (None, Some(member), _) => format!("Pod {name} is {} in {title}.", member.state),
        (None, None, Ok(_)) => format!("Pod {name} is not yet known as a member of {title}."),
        (None, None, Err(unreadable)) if !set.database.stopped => {
            return Standing::unseen(unreadable.message);
        }
        (None, None, Err(_)) => format!("Pod {name} is not read."),
    };
    match (fault, spoken_for(set, pod)) {
        (None, _) if is_healthy(set, pod) => Standing::healthy(fact),
        (_, Some(why)) => Standing::waiting(
            format!("{fact} {why}"),
            "`salve status` lists the incident that covers it, if there is one yet.",
        ),
        (Some(fault), None) => Standing::pending(
            format!("{fact} The timeout is {TIMEOUT}."),
            fault.since + TIMEOUT,
            set.view.subject,
        ),
        (None, None) => Standing::waiting(
            format!("{fact} It does not serve up-to-date data yet."),
            "Let it catch up: a restart would only set it back.",
        ),
    }
}

fn of_sets(sets: &[Set], view: &View) -> Standing {
    let statuses: Result<Vec<_>, _> = sets.iter().map(Set::status).collect();
    let standing = match statuses {
        Err(unreadable) => Standing::unseen(unreadable.message),
        Ok(statuses) => {
            let members = || statuses.iter().flat_map(|status| &status.members);
            let unhealthy = members().filter(|member| !member.is_healthy()).count();
            Standing::of_group(view.subject, "members", count(unhealthy), count(members().count()))
        }
    };
    standing.citing(sets.iter().flat_map(Set::evidence))
}
