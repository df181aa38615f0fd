//! A host that is being deleted, or is gone, and that no replacement is awaited for.

use salve_proto::wire::machines::{self, Change, Still};
use salve_proto::wire::{Action, Effect, Kind, Meta, ObjectRef};
use salve_proto::{Name, OutcomeKind, Span, Timestamp};

use super::host::Host;
use super::policy::pools;
use super::pools::addressed_by;
use super::repairs::host_effect;
use super::requests::marked_requests;
use crate::contract::View;
use crate::model::{Assessment, Finding, Next, Step};

/// A machine controller's own drain can rightly take a long time.
const DELETION_TIME: Span = Span::hours(1);

/// It counts against its pool's short circuit for as long as it stays.
pub fn assess_deleting(host: Host, since: Timestamp, view: &View) -> Assessment {
    let (meta, due) = (&host.primary.meta, since + DELETION_TIME);
    let pool = pools(view.world, host.cluster_name).find(|pool| pool.member(host).is_some());
    let Some(pool) = pool.filter(|_| host.joined().subject() == *view.subject) else {
        return Next::Gone.into();
    };
    if view.now < due {
        return Assessment { recheck: Some(due), ..Next::Gone.into() };
    }
    let finding = Finding {
        name: Name::new_static("machine-terminating"),
        since,
        policy: Some(pool.object.meta.qualified_name().into()),
        evidence: host.evidence().collect(),
        message: format!(
            "The {} has been marked for deletion since {since}, and counts as unhealthy in its pool.",
            meta.kind
        ),
    };
    let advice = "Salve never removes a finalizer. Look at what holds it: a pod that cannot be evicted, a lifecycle hook, or its provider.";
    Assessment {
        uid: meta.uid.clone(),
        finding: Some(finding),
        mode: pool.spec.mode,
        object: Some(meta.reference()),
        ..Next::escalate(advice, Vec::new()).into()
    }
}

/// A request outlives the Node that it names, and its remediator would fence the next Node of that name.
/// A remediator that has deleted the Node gets its time to bring the host back.
pub fn assess_missing(view: &View) -> Assessment {
    let Some(cluster) = view.world.clusters.get(&view.subject.cluster) else { return Next::Gone.into() };
    let requests = marked_requests(cluster)
        .filter(|it| it.target == view.subject.name && addressed_by(&it.object.meta, cluster).is_empty());
    let newest = requests
        .map(|request| request.object.meta.created)
        .max()
        .filter(|_| view.subject.kind == Kind::Node.as_str());
    match newest.map(|created| created + Action::RemediateExternally.timeout()) {
        Some(due) if view.now < due => Assessment { recheck: Some(due), ..Next::Gone.into() },
        Some(_) => withdrawal(view).map_or(Next::Gone, Next::from).into(),
        None => Next::Gone.into(),
    }
}

/// Withdraws the requests that stand for the subject, a Node that is gone.
pub fn withdrawal(view: &View) -> Option<Step> {
    let (cluster, name) = (view.world.clusters.get(&view.subject.cluster)?, &view.subject.name);
    let steps = || view.repair().into_iter().flat_map(|repair| &repair.steps);
    if view.subject.kind != Kind::Node.as_str()
        || steps()
            .last()
            .is_some_and(|it| it.action() == Action::Withdraw && it.outcome == Some(OutcomeKind::Done))
    {
        return None;
    }
    let sent = steps().filter_map(|step| match &host_effect(&step.command)?.change {
        Change::Remediate { template, .. } => Some(template.clone()),
        _ => None,
    });
    let mut templates: Vec<_> = sent.collect();
    if templates.is_empty() {
        templates.extend(marked_requests(cluster).filter(|it| it.target == name).map(|it| it.to_template()));
    }
    let node: ObjectRef = Meta::new(Kind::Node, &view.subject.namespace, name).reference();
    let change = (!templates.is_empty()).then_some(Change::Withdraw {
        templates,
        owner_request: false,
        reboot: None,
    })?;
    let effect = machines::Effect {
        machine: None,
        node: Some(node),
        policy: None,
        still: Still::Anything,
        change,
        until: None,
    };
    Some(Step::new(Effect::Machines(effect), "Its Node is gone. Withdrawing the request for its repair."))
}
