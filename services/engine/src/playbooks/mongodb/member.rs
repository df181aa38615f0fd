//! Repairs one member: a primary steps down, the pod is evicted, and the member must be seen back in its set.

use salve_proto::wire::mongodb::{self, Answer, Member, State};
use salve_proto::wire::{Action, Effect, Ending, Feed, Futility, Kind, Place, Slot};
use salve_proto::{Guard, Name, OutcomeKind, Span, Timestamp, Verdict};

use super::catalog::{SetId, set_of};
use super::diagnosis::{looks_never_joined, patience};
use super::handover;
use super::memory::Mongodb;
use super::set::Set;
use crate::contract::{View, already_stopping, left_alone, observed_eviction};
use crate::model::{Assessment, Hold, Next, Step, soonest};
use crate::state::ledger::{Repair, Taken};
use crate::state::topology::{Fault, SeenPod};

/// How long a fault lasts before it is a finding. The operator's own probes and rolling updates take less.
pub(super) const TIMEOUT: Span = Span::minutes(5);
const REVIEW: Span = Span::seconds(30);

pub(super) fn assess(mongodb: &Mongodb, view: &View) -> Assessment {
    let subject = view.subject;
    let pod = SeenPod::get(view.world, &subject.cluster, &subject.namespace, &subject.name);
    let repaired = view.repair().and_then(|repair| SetId::commanded(&repair.last()?.command));
    let id = repaired.or_else(|| set_of(view.world, &subject.cluster, pod?.meta));
    let Some(set) = id.and_then(|id| Set::new(mongodb, id, view)) else {
        return view
            .repair()
            .filter(|repair| repair.last().is_some_and(Taken::is_open))
            .map_or(Next::Gone, |_| Next::End(Ending::Abandoned))
            .into();
    };
    let (uid, assessment) = match (view.repair(), pod) {
        (Some(repair), _) => (&repair.uid, follow(&set, repair, pod)),
        (None, Some(pod)) => (&pod.meta.uid, make_way(&set, pod).unwrap_or_else(|| assess_idle(&set, pod))),
        (None, None) => return Next::Gone.into(),
    };
    Assessment { uid: uid.clone(), object: pod.map(|pod| pod.meta.reference()), ..set.about(assessment) }
}

pub(super) fn fault(set: &Set, pod: SeenPod) -> Option<Fault> {
    set.view.fault_of(&set.id.cluster, pod).or_else(|| {
        set.status().ok()?;
        let (_, since) = set.memory?.absent.get(&pod.meta.name).filter(|(uid, _)| *uid == pod.meta.uid)?;
        let since = if pod.spec.ready { *since } else { pod.spec.ready_since.min(*since) };
        let title = set.id.title();
        Some(match set.member_on(&pod.meta.name) {
            Some(_) => Fault::new("member-down", since, format!("is down as a member of {title}")),
            None => Fault::new(
                "member-removed",
                since,
                format!("runs, but the configuration of {title} does not list it"),
            ),
        })
    })
}

fn due_fault(set: &Set, pod: SeenPod) -> Option<Fault> {
    fault(set, pod).filter(|fault| fault.since + TIMEOUT <= set.view.now)
}

pub(super) fn is_healthy(set: &Set, pod: SeenPod) -> bool {
    set.is_present(&pod.meta.name) && set.member_on(&pod.meta.name).is_some_and(Member::is_healthy)
}

fn make_way(set: &Set, pod: SeenPod) -> Option<Assessment> {
    let finding = handover::awaited(set, &pod.meta.name).filter(|_| set.view.request().is_none())?;
    // The member has no fault, so this says nothing about whether its repairs help.
    let step = Step { futility: Vec::new(), ..step(set, pod) };
    Some(Assessment { finding: Some(finding), ..Next::from(step).into() })
}

fn assess_idle(set: &Set, pod: SeenPod) -> Assessment {
    let view = &set.view;
    let (fault, due) = (fault(set, pod), due_fault(set, pod));
    let next = match (&due, spoken_for(set, pod)) {
        _ if view.request().is_some() => already_stopping(pod).unwrap_or_else(|| step(set, pod).into()),
        (None, _) if fault.is_none() && is_healthy(set, pod) => Next::Healthy,
        (_, Some(why)) => left_alone(view, why),
        (None, None) => Next::Wait,
        (Some(fault), None) => match advice(set, pod, fault) {
            Some(advice) => Next::escalate(advice, Vec::new()),
            None => goes_first(set, pod).map_or_else(|| step(set, pod).into(), Next::Hold),
        },
    };
    // Its node and the other members' decisions can change without waking it.
    let is_waiting = matches!(&next, Next::Hold(_) | Next::Wait) && due.is_some() && !set.has_never_joined();
    let times = fault.map(|fault| [Some(fault.since + TIMEOUT), fault.lapses]).unwrap_or_default();
    let recheck =
        soonest(view.now, times.into_iter().chain([patience(set), is_waiting.then(|| view.now + REVIEW)]));
    let finding = due.map(|fault| fault.finding(pod, set.policy_name()));
    let mut assessment = Assessment { finding, recheck, ..next.into() };
    assessment.cite(set.evidence());
    assessment
}

/// Another decision covers whatever is wrong with this member.
pub(super) fn spoken_for(set: &Set, pod: SeenPod) -> Option<&'static str> {
    let member = set.member_on(&pod.meta.name);
    let is_refused =
        member.zip(set.memory).is_some_and(|(member, memory)| memory.refused.contains(&member.host));
    if set.database.stopped {
        Some("Its database is shut down.")
    } else if set.never_joined_from().is_some() || looks_never_joined(set) {
        Some("Its set has never joined, which no restart mends.")
    } else if set.status().is_ok_and(|status| status.has_lost_majority()) {
        Some("Its set has lost its majority, and is not touched.")
    } else if patience(set).is_some() {
        Some("Its set has been escalated.")
    } else if is_refused {
        Some("It fails member authentication, which no restart mends.")
    } else if pod.is_on_failed_node(&set.id.cluster, set.view.world) {
        Some("Its node is not Ready, so the fault is the machine's.")
    } else {
        set.bad_rollouts()
            .iter()
            .any(|rollout| rollout.includes(pod))
            .then_some("It is part of a bad rollout.")
    }
}

fn advice(set: &Set, pod: SeenPod, fault: &Fault) -> Option<String> {
    let own = fault.advice.map(String::from);
    let is_outside = matches!(set.answer_of(pod), Some(Answer::Unconfigured | Answer::Removed));
    if is_outside && set.status().is_ok() && set.member_on(&pod.meta.name).is_none() {
        Some(
            "It is no member of its set, so a restart would not help. Add it to the configuration, or remove the pod.".into(),
        )
    } else if action(set, pod) == Action::StepDown && is_healthy(set, pod) && is_of_sidecar(fault, pod) {
        own.or(Some(format!(
            "Its mongod is a healthy primary, so Salve forces no election for another container's fault. \
             `salve request {} --reason ...` restarts the pod after a step-down.",
            set.view.subject.arguments()
        )))
    } else if pod.spec.owner.is_none() {
        own.or(Some("No controller would create it again, so Salve does not delete it.".into()))
    } else {
        own
    }
}

/// Operators and charts give mongod's container a name that begins with "mongo".
fn is_of_sidecar(fault: &Fault, pod: SeenPod) -> bool {
    let may_be_mongod = |name: &Name| name.starts_with("mongo");
    fault.container.as_ref().is_some_and(|name| !may_be_mongod(name))
        && pod.spec.containers.iter().any(|container| may_be_mongod(&container.name))
}

/// Members that are down come first, then config servers before shards, and within a set the primary last.
fn rank(set: &Set, pod: SeenPod) -> (bool, bool, bool) {
    let state = set.member_on(&pod.meta.name).map(|member| member.state);
    let is_up = state.is_some_and(|state| state != State::Down);
    (is_up, is_up && !set.is_config_server(), state == Some(State::Primary))
}

fn goes_first(set: &Set, pod: SeenPod) -> Option<Hold> {
    let is_in_line = |other: &Set, pod: SeenPod| {
        let subject = other.id.member_subject(&pod.meta.name);
        let is_catching_up =
            other.member_on(&pod.meta.name).is_some_and(|member| member.state.is_catching_up());
        let incident = set.view.ledger.incidents.get(&subject);
        let has_had_its_turn = incident.map(|incident| &incident.current.ruling).is_some_and(|ruling| {
            ruling.verdict == Verdict::Escalate
                || ruling.verdict == Verdict::Act && ruling.dry_run
                || matches!(ruling.guard, Some(Guard::Paused | Guard::Futile | Guard::StaleView))
        });
        let is_due = due_fault(other, pod).is_some() && spoken_for(other, pod).is_none();
        is_due && !has_had_its_turn && !is_catching_up
    };
    let own = rank(set, pod);
    let precedes = |other: &Set, pod: SeenPod| {
        let is_repaired = set.view.ledger.repairs.get(&other.id.member_subject(&pod.meta.name)).is_some();
        is_repaired && other.id == set.id || rank(other, pod) < own && (is_repaired || is_in_line(other, pod))
    };
    let mut related = set.siblings().filter(|other| other.id == set.id || other.is_config_server());
    let first = related.find_map(|other| other.pods().find(|pod| precedes(&other, *pod)))?;
    let message = format!(
        "{} is repaired first. Members go one at a time: those that are down, then config servers, and a primary last.",
        first.meta.name
    );
    let is_free = set.status().is_ok() && set.pause().is_none();
    is_free.then(|| Hold::new(Guard::InFlight, set.id.subject(), message).of(action(set, pod)))
}

fn action(set: &Set, pod: SeenPod) -> Action {
    let is_primary = set.member_on(&pod.meta.name).is_some_and(|member| member.state == State::Primary);
    if is_primary { Action::StepDown } else { Action::RestartPod }
}

fn wants_only_a_step_down(view: &View) -> bool {
    view.request().is_some_and(|request| request.names(Action::StepDown))
}

fn step(set: &Set, pod: SeenPod) -> Step {
    let action = if wants_only_a_step_down(&set.view) { Action::StepDown } else { action(set, pod) };
    let (step, message) = match action {
        Action::StepDown => (mongodb::Step::StepDown, "Asking it to step down as primary."),
        _ => (mongodb::Step::Restart { unless_recovered: set.view.request().is_none() }, "Evicting it."),
    };
    let effect =
        Effect::Mongodb(mongodb::Effect { database: set.database.clone(), set: set.id.set.clone(), step });
    Step {
        paused: set.pause(),
        feeds: vec![Feed::of(Kind::Pod), Feed::of(Kind::MongodbStatus)],
        places: vec![Place::of(&set.id.cluster, pod.meta)],
        slots: vec![Slot { scope: set.scope(), limit: 1, domain: None }],
        futility: vec![Futility::Failures(set.id.subject()), Futility::Relapses(set.view.subject.clone())],
        ..Step::new(effect, message)
    }
}

fn follow(set: &Set, repair: &Repair, pod: Option<SeenPod>) -> Assessment {
    match repair.last() {
        Some(last) if last.action() == Action::StepDown => {
            after_step_down(set, last, pod.filter(|pod| pod.meta.uid == repair.uid))
        }
        Some(last) if !last.is_open() => {
            after_restart(set, last, pod.filter(|pod| pod.meta.uid != repair.uid))
        }
        _ => observed_eviction(repair, pod).into(),
    }
}

fn until(due: Timestamp, set: &Set, then: Next) -> Assessment {
    if set.view.now < due { Assessment { recheck: Some(due), ..Next::Wait.into() } } else { then.into() }
}

fn after_step_down(set: &Set, last: &Taken, pod: Option<SeenPod>) -> Assessment {
    let Some(pod) = pod else { return Next::End(Ending::Abandoned).into() };
    let due = last.updated + Action::StepDown.timeout();
    let status = match set.status() {
        Ok(status) => status,
        Err(unreadable) => return until(due, set, Next::Hold(*unreadable)),
    };
    let has_handed_over = status.primary().is_some() && action(set, pod) != Action::StepDown;
    match (has_handed_over, last.is_open()) {
        (true, true) => Next::Observed(OutcomeKind::Done, "another member is the primary".to_owned()).into(),
        (false, true) => {
            until(due, set, Next::Observed(OutcomeKind::Failed, "no other member took over".to_owned()))
        }
        (false, false) => until(due, set, Next::End(Ending::Failed)),
        (true, false) if wants_only_a_step_down(&set.view) || handover::is_open(&set.view) => {
            Next::End(Ending::Helped).into()
        }
        (true, false) if set.view.request().is_none() && due_fault(set, pod).is_none() => {
            Next::End(Ending::Abandoned).into()
        }
        (true, false) => Assessment { next: step(set, pod).into(), ..assess_idle(set, pod) },
    }
}

/// Ready proves nothing here. A member that is catching up keeps the set's slot for as long as that takes.
fn after_restart(set: &Set, last: &Taken, new: Option<SeenPod>) -> Assessment {
    let fault = new.and_then(|new| fault(set, new));
    let member = new.and_then(|new| set.member_on(&new.meta.name));
    if fault.is_none() && new.is_some_and(|new| is_healthy(set, new)) {
        return Next::End(Ending::Helped).into();
    }
    if let Err(unreadable) = set.status() {
        return until(last.updated + Action::RestartPod.timeout(), set, Next::Hold(*unreadable));
    }
    if member.is_some_and(|member| member.state.is_catching_up()) {
        return Next::Wait.into();
    }
    let relapsed = fault.as_ref().map(|fault| fault.since + TIMEOUT);
    let due = relapsed.into_iter().fold(last.updated + Action::RestartPod.timeout(), Timestamp::min);
    let verdict = until(due, set, Next::End(Ending::Failed));
    Assessment {
        recheck: soonest(set.view.now, [verdict.recheck, fault.and_then(|fault| fault.lapses)]),
        ..verdict
    }
}
