//! How many members a set can lose and keep its majorities.

use salve_proto::wire::mongodb::Member;

use super::set::Set;
use crate::model::{DatabaseMember, Margin, POD};

pub(super) fn of(set: &Set) -> Margin {
    let describe = |name: &str, pod: Option<&str>, state: String, available| DatabaseMember {
        name: name.to_owned(),
        target: pod.map(|pod| format!("{POD}/{}/{pod}", set.id.database.namespace)),
        node: pod.and_then(|pod| Some(set.pod(pod)?.spec.node.as_ref()?.to_string())),
        state,
        available,
    };
    let status = match set.status() {
        Ok(status) => status,
        Err(unreadable) => {
            let unknown = |name: &str| describe(name, Some(name), "unknown".to_owned(), false);
            let members = set.pods().map(|pod| unknown(&pod.meta.name)).collect();
            return Margin { can_lose: None, unit: "member", message: unreadable.message, members };
        }
    };
    // A status lags behind the pods and behind Salve's own steps, in whichever cluster the member is.
    let absence = |member: &Member| {
        let within = |part: &Set| match part.pod_of(member)? {
            pod if part.is_under_repair(pod) => Some(DatabaseMember::PROMISED),
            pod => (!part.is_present(pod)).then_some("not answering"),
        };
        within(set).or_else(|| set.other_parts().find_map(|part| within(&part)))
    };
    let members = status.members.iter().map(|member| {
        let (pod, absence) = (set.pod_of(member).map(|pod| pod.as_str()), absence(member));
        let state = match absence {
            Some(absence) if member.state.is_serving() => absence.to_owned(),
            _ if member.state.is_serving() && !member.is_healthy() => format!("{} that lags", member.state),
            _ => member.state.to_string(),
        };
        describe(pod.unwrap_or(member.name()), pod, state, member.is_healthy() && absence.is_none())
    });
    let sums = status.sums(|member| absence(member).is_none());
    let spare =
        sums.voters.saturating_sub(sums.votes_needed).min(sums.writers.saturating_sub(sums.writers_needed));
    let message = format!(
        "It has {} votes, and an election needs {}. {} members hold current data, and a majority write needs {}.",
        sums.voters, sums.votes_needed, sums.writers, sums.writers_needed
    );
    Margin { can_lose: Some(spare), unit: "member", message, members: members.collect() }
}
