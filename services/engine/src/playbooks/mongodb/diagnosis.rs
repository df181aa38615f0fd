//! Faults of a whole set or database, which no restart mends.

use salve_proto::wire::mongodb::{Origin, State, Status};
use salve_proto::wire::numbers;
use salve_proto::{Name, Span, Timestamp, Verdict};

use super::blocked::Blocked;
use super::memory::Mongodb;
use super::set::Set;
use crate::contract::{View, rollout_assessment};
use crate::model::{Assessment, Finding, Hold, Next, count, soonest};

const NEVER_JOINED: &str = "never-joined";
/// An escalation stands through a silence this long, because the liveness probe restarts the members of a sick set.
const RESTART_SILENCE: Span = Span::minutes(2);

pub(super) fn of_set(set: &Set) -> Assessment {
    if set.database.stopped {
        return set.about(Next::Gone.into());
    }
    let blocked = Blocked::find(set);
    if let Some(blocked) = blocked.as_ref().filter(|blocked| blocked.due <= set.view.now) {
        return set.about(blocked.escalation(set));
    }
    let assessment = match set.status() {
        Err(stale) => without_status(set, *stale),
        Ok(status) if status.has_lost_majority() => once_across_clusters(set, majority_lost(set, status)),
        Ok(_) => member_auth(set).map(|found| once_across_clusters(set, found)).unwrap_or_default(),
    };
    let recheck = soonest(set.view.now, [assessment.recheck, blocked.map(|blocked| blocked.due)]);
    set.about(Assessment { recheck, ..assessment })
}

fn found(finding: Finding, next: Next) -> Assessment {
    Assessment { finding: Some(finding), ..next.into() }
}

/// The finding for which a person has been asked to look at this set.
fn escalated<'a>(set: &Set<'a>) -> Option<&'a Name> {
    let ruling = &set.view.ledger.incidents.get(&set.id.subject())?.current.ruling;
    (ruling.verdict == Verdict::Escalate).then_some(&ruling.finding)
}

fn once_across_clusters(set: &Set, assessment: Assessment) -> Assessment {
    let name = assessment.finding.as_ref().map(|finding| &finding.name);
    let is_new = set.view.ledger.incidents.get(&set.id.subject()).is_none();
    if is_new && set.other_parts().any(|part| escalated(&part) == name) {
        Next::Wait.into()
    } else {
        assessment
    }
}

/// Until when a silent set's escalation still stands.
pub(super) fn patience(set: &Set) -> Option<Timestamp> {
    let since = set.memory?.unreadable_since.filter(|_| escalated(set).is_some())?;
    soonest(set.view.now, [Some(since + RESTART_SILENCE)])
}

fn without_status(set: &Set, stale: Hold) -> Assessment {
    if set.has_never_joined() {
        never_joined(set, "")
    } else if looks_never_joined(set) {
        never_joined(set, &format!(" This is judged from its objects alone. {}", stale.message))
    } else if let Some(due) = soonest(set.view.now, [set.never_joined_from(), patience(set)]) {
        Assessment { recheck: Some(due), ..Next::Wait.into() }
    } else if set.has_reading() || set.pods().next().is_some() {
        // Two names, so that a set that starts to answer gets a new decision with its new cause.
        let name = if set.is_silent() { "members-unreachable" } else { "status-unreadable" };
        found(set.finding(name, stale.message.clone()), Next::Hold(stale))
    } else {
        Next::Wait.into()
    }
}

/// Every pod shows the liveness probe's loop. That is enough to page a person, and not for the guard.
pub(super) fn looks_never_joined(set: &Set) -> bool {
    let fault = |pod| set.view.fault_of(&set.id.cluster, pod);
    let loops = |pod| fault(pod).is_some_and(|fault| fault.name == "restart-loop");
    let is_reported = escalated(set).is_some_and(|finding| finding == NEVER_JOINED);
    set.may_never_have_joined() && (is_reported || set.pods().next().is_some() && set.pods().all(loops))
}

fn never_joined(set: &Set, caveat: &str) -> Assessment {
    let (title, members) = (set.id.title(), set.declared_pods().max(count(set.pods().count())));
    let unmanaged = if set.database.unmanaged {
        " is unmanaged, so the operator does not initiate it, and it"
    } else {
        ""
    };
    let probe = match set.id.database.origin {
        Origin::Percona => {
            " The liveness probe waits for a primary and times out, so the kubelet restarts them about every 3 minutes, \
             although they show Ready."
        }
        Origin::Policy => "",
    };
    let message = format!(
        "{title}{unmanaged} has {members} members that have never joined a replica set.{probe}{caveat}"
    );
    let remedy = if set.database.unmanaged {
        "Give them the source set's key file or CA, and add them there (externalNodes, or rs.add); or remove \
         `unmanaged` if this should be a new database."
    } else {
        "Find out why the set was not initiated, or add them to the set that they should join (rs.add)."
    };
    let advice = format!(
        "Restarting will not help, and exposing the pods is not enough. They have no users yet: users arrive by \
         replication after joining. {remedy}"
    );
    found(set.finding(NEVER_JOINED, message), Next::escalate(advice, numbers([("members", members)])))
}

fn majority_lost(set: &Set, status: &Status) -> Assessment {
    let (voters, needed) = (status.reachable_voters(), status.votes_needed);
    let down = status.members.iter().filter(|member| member.state == State::Down);
    let down: Vec<_> = down.map(|member| member.name().as_str()).collect();
    let message = format!(
        "{} has lost its majority: it has {voters} of the {needed} votes that it needs, and cannot reach {}.",
        set.id.title(),
        down.join(", ")
    );
    let refused = refusal(set).map(|sentence| format!(" {sentence}")).unwrap_or_default();
    let advice = format!(
        "Salve restarts none of its members and never forces a reconfiguration. Bring those members back, with their \
         data.{refused}"
    );
    found(
        set.finding("majority-lost", message),
        Next::escalate(advice, numbers([("voters", voters), ("votesNeeded", needed)])),
    )
}

fn refusal(set: &Set) -> Option<String> {
    let hosts: Vec<_> = set.memory?.refused.iter().map(Name::as_str).collect();
    (!hosts.is_empty()).then(|| {
        format!(
            "{} reaches {}, but member authentication fails (authenticated: false): the two sides have a different \
             key file, or one uses x509 and the other a key file, or their certificates come from different CAs.",
            set.id.title(),
            hosts.join(", ")
        )
    })
}

fn member_auth(set: &Set) -> Option<Assessment> {
    let advice = "Restarting will not help, and the users Secret is not the cause. Give both sides the same \
                  clusterAuthMode, and the same keyFile or certificates from one CA. Users arrive by replication after \
                  joining.";
    let members = numbers([("members", count(set.memory?.refused.len()))]);
    Some(found(set.finding("member-auth", refusal(set)?), Next::escalate(advice, members)))
}

pub(super) fn of_database(mongodb: &Mongodb, view: &View) -> Assessment {
    let subject = view.subject;
    let id =
        mongodb.sets_in(&subject.cluster, &subject.namespace).find(|id| id.database_subject() == *subject);
    let Some(set) = id.and_then(|id| Set::new(mongodb, id.clone(), view)) else { return Next::Gone.into() };
    let rollouts = set.bad_rollouts();
    if rollouts.is_empty()
        && set.workloads().iter().any(|workload| view.topology.workloads.is_unsettled(workload, view.world))
    {
        return set.about(Next::Wait.into());
    }
    set.about(rollout_assessment(&subject.to_string(), &rollouts, set.policy_name(), view.now))
}
