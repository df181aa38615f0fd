//! What the people on call ask of Salve.

use salve_engine::Engine;
use salve_proto::wire::campaign::Change;
use salve_proto::wire::{Ask, Playbook, Reach, Request, Ruling, Subject};
use salve_proto::{Guard, Span, Timestamp, Verdict};

use super::campaigns;
use super::scenario::PersonRequest;
use crate::fleet::host::MACHINES;
use crate::fleet::{Cluster, WORKERS};

const VALID_FOR: Span = Span::minutes(4);

fn request(ask: Ask) -> Request {
    Request { actor: "on-call".into(), reason: "simulated".into(), ask }
}

fn subjects(engine: &Engine, wanted: impl Fn(&Ruling) -> bool) -> impl Iterator<Item = Subject> {
    engine.rulings().filter(move |(ruling, _)| wanted(ruling)).map(|(ruling, _)| ruling.subject.clone())
}

fn awaiting_approval(engine: &Engine) -> impl Iterator<Item = Subject> {
    subjects(engine, |ruling| ruling.guard == Some(Guard::Approval))
}

pub fn approvals(engine: &Engine, now: Timestamp) -> impl Iterator<Item = Request> {
    awaiting_approval(engine).map(move |target| request(Ask::Approve { target, until: now + VALID_FOR }))
}

/// Frees the slots that escalations ask a person to free, and those of repairs that a database holds for good.
/// Gives up a request for a host that has more pods than their budget allows. Cancels a campaign that is left.
pub fn releases(engine: &Engine) -> impl Iterator<Item = Request> {
    let is_stuck = |ruling: &Ruling| {
        ruling.verdict == Verdict::Escalate
            || ruling.guard == Some(Guard::Database)
            || ruling.guard == Some(Guard::Budget) && ruling.finding == "requested"
    };
    let cancel = Ask::Campaign { name: campaigns::NAME.into(), change: Change::Cancel };
    subjects(engine, is_stuck).map(Ask::Release).chain([cancel]).map(request)
}

pub fn act(
    person_request: &PersonRequest,
    cluster: &mut Cluster,
    engine: &Engine,
    now: Timestamp,
) -> Option<Request> {
    let name = cluster.layout.name.clone();
    let (kind, namespace) =
        cluster.layout.platform.machine_kind().map_or(("Node", ""), |_| ("Machine", MACHINES));
    let mut worker = |seat| {
        Some(Subject::new(Playbook::Machines, &name, kind, namespace, &cluster.seated(WORKERS, seat)?.name))
    };
    let pause = |reach, lasts: Span| Ask::Pause { reach, until: Some(now + lasts) };
    let first = |verdict| {
        subjects(engine, |ruling| ruling.subject.cluster == name && ruling.verdict == verdict).next()
    };
    Some(request(match person_request {
        PersonRequest::PauseFleet(lasts) => pause(Reach::Fleet, *lasts),
        PersonRequest::PauseCluster(lasts) => pause(Reach::Cluster(name.clone()), *lasts),
        PersonRequest::PauseWorker(seat, lasts) => pause(Reach::Target(worker(*seat)?), *lasts),
        PersonRequest::Request { seat, action, overrides } => Ask::Repair {
            target: worker(*seat)?,
            action: action.map(Into::into),
            overrides: overrides.clone(),
            until: now + VALID_FOR,
        },
        PersonRequest::RestartMember(ordinal) => Ask::Repair {
            target: Subject::of(
                Playbook::Mongodb,
                &name,
                &cluster.mongo.as_ref()?.members.pod(*ordinal)?.meta,
            ),
            action: None,
            overrides: Vec::new(),
            until: now + VALID_FOR,
        },
        PersonRequest::Campaign(change) => {
            Ask::Campaign { name: campaigns::NAME.into(), change: change.clone() }
        }
        PersonRequest::Deny => {
            Ask::Deny { target: awaiting_approval(engine).next()?, until: now + VALID_FOR }
        }
        PersonRequest::Reset => Ask::Reset(first(Verdict::Escalate).or_else(|| first(Verdict::Hold))?),
        PersonRequest::Release => {
            // Whoever frees a slot in mid-repair answers for what the repair still does.
            cluster.disturbed_at = now + Span::minutes(2);
            Ask::Release(first(Verdict::Act)?)
        }
    }))
}
