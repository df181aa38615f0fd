//! The life of a reservation, and of a refusal. The questions themselves are answered in `run`.

use salve_proto::wire::gate::{Disruption, Purpose, Reservation, ReservedPod};
use salve_proto::wire::{Kind, Place, Playbook, Subject};
use salve_proto::{Name, Span, Verdict};
use serde::{Deserialize, Serialize};

use crate::contract::{Rules, Veto, View};
use crate::model::{Assessment, Finding, Hold, Next, POD, Standing, Step, in_cluster};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::topology::{SeenPod, workload_object, workload_of};
use crate::state::world::Change;

/// Time enough to find a node, attach a volume and catch up.
const RETURN_TIME: Span = Span::minutes(30);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "GatePlaybook")]
pub struct Gate {}

fn over(why: &'static str) -> Assessment {
    Assessment { why_over: Some(why), ..Next::Gone.into() }
}

fn question(disruption: &Disruption, seq: u64, view: &View) -> Assessment {
    let Disruption { target, caller, .. } = disruption;
    let (name, message) = match &disruption.purpose {
        Purpose::Evict { .. } => ("eviction", format!("{caller} asks to evict {target}.")),
        Purpose::Reserve { lasts, reason } => {
            ("reservation", format!("{caller} asks for {target} for {lasts} ({reason})."))
        }
    };
    let finding =
        Finding { name: Name::new_static(name), since: view.now, evidence: vec![seq], message, policy: None };
    Assessment { uid: disruption.uid.clone(), finding: Some(finding), ..Next::Wait.into() }
}

fn of_node(reservation: &Reservation, view: &View) -> Assessment {
    if view.now < reservation.until {
        Assessment { recheck: Some(reservation.until), ..Next::Wait.into() }
    } else {
        over("The reservation has run out.")
    }
}

fn of_pod(reservation: &Reservation, reserved: &ReservedPod, view: &View) -> Assessment {
    let cluster = &view.subject.cluster;
    let namesake = SeenPod::at(view.world, &Place::of(cluster, &reserved.meta));
    let same = namesake.filter(|pod| pod.meta.uid == reserved.meta.uid);
    if same.is_some_and(|pod| pod.meta.deleting.is_none()) {
        return if view.now < reservation.until {
            Assessment { recheck: Some(reservation.until), ..Next::Wait.into() }
        } else {
            over("The eviction never happened, so its reservation has lapsed.")
        };
    }
    let has_successor = match namesake {
        Some(pod) if same.is_none() => pod.serves(cluster, view.world),
        _ => reserved
            .workload
            .as_ref()
            .is_some_and(|workload| is_whole_again(workload, reserved.healthy, view)),
    };
    if has_successor {
        return Assessment { why_over: Some("The pod has a healthy successor."), ..Next::Healthy.into() };
    }
    let due = reservation.since + RETURN_TIME;
    if view.now < due {
        return Assessment { recheck: Some(due), ..Next::Wait.into() };
    }
    let message = format!(
        "{} evicted {} at {}, and it has no healthy successor.",
        reservation.holder, view.subject, reservation.since
    );
    let advice = format!(
        "It counts as down until it has one. Find out why it does not start. If it is not meant to come back, run \
         `salve release {} --reason ...`.",
        view.subject.arguments()
    );
    let finding =
        Finding { name: Name::new_static("member-not-back"), since: due, message, ..Finding::default() };
    Assessment { finding: Some(finding), ..Next::escalate(advice, Vec::new()).into() }
}

/// It has as many healthy pods as it had, or as many as it now wants. One that has been deleted wants none.
fn is_whole_again(workload: &Subject, had: u32, view: &View) -> bool {
    let (total, unhealthy) = view.topology.workloads.census(workload, view.world, view.now);
    let is_watched =
        [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].map(Kind::as_str).contains(&&*workload.kind);
    let wanted = match workload_object(workload, view.world) {
        Some((_, spec)) => had.min(spec.desired),
        None if is_watched && total == 0 => 0,
        None => had,
    };
    total - unhealthy >= wanted
}

fn of_refusal(view: &View) -> Assessment {
    let subject = view.subject;
    let Some(ruling) = view.ledger.incidents.get(subject).map(|incident| &incident.current.ruling) else {
        return Next::Gone.into();
    };
    let pod = SeenPod::get(view.world, &subject.cluster, &subject.namespace, &subject.name);
    if ruling.verdict != Verdict::Hold {
        over("The reservation was released.")
    } else if subject.kind == POD
        && !pod.is_some_and(|pod| pod.meta.uid == ruling.uid && pod.meta.deleting.is_none())
    {
        over("The pod has gone without a grant.")
    } else if view.ledger.gate.refused.contains(subject) {
        Next::Wait.into()
    } else {
        over("Nobody asks for it any more.")
    }
}

impl Rules for Gate {
    fn after(&mut self, change: &Change, State { ledger, topology, .. }: &State, wake: &mut Schedule) {
        let (cluster, meta) = (change.cluster, change.meta);
        if meta.kind == Kind::Pod && !ledger.gate.refused.is_empty() {
            wake.subjects(ledger.gate.refused.get(&Subject::of(Playbook::Gate, cluster, meta)).cloned());
        }
        if ledger.gate.reservations().is_empty() {
            return;
        }
        let workload = match change.new.or(change.old).and_then(SeenPod::new) {
            Some(pod) => workload_of(cluster, pod),
            None => Some(Subject::of(Playbook::Pods, cluster, meta)),
        };
        // Each reservation counts its whole workload, so a drain of hundreds must not wake them all for each pod.
        let may_make_whole = meta.kind != Kind::Pod
            || change
                .new
                .and_then(SeenPod::new)
                .is_some_and(|pod| pod.spec.ready && pod.meta.deleting.is_none())
            || workload.as_ref().is_some_and(|it| topology.workloads.size(it) == 0);
        let seems_whole =
            |subject| ledger.incidents.get(subject).is_some_and(|it| it.healthy_since.is_some());
        for (subject, reservation) in in_cluster(ledger.gate.reservations(), Playbook::Gate, cluster) {
            let Some(reserved) = &reservation.pod else { continue };
            let is_own = (&meta.namespace, &meta.name) == (&subject.namespace, &subject.name);
            let is_sibling = workload.is_some() && workload == reserved.workload;
            if is_own || meta.kind == Kind::Node || is_sibling && (may_make_whole || seems_whole(subject)) {
                wake.subject(subject.clone());
            }
        }
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        if let Some(asked) = view.ledger.gate.asked(subject, view.now) {
            return question(&asked.disruption, asked.seq, view);
        }
        let assessment = match view.reservation() {
            Some(reservation) => match &reservation.pod {
                Some(reserved) => of_pod(reservation, reserved, view),
                None => of_node(reservation, view),
            },
            None => of_refusal(view),
        };
        // The incident is about the pod that was asked for, whichever has its name by now.
        let uid = view.ledger.incidents.get(subject).map(|incident| incident.current.ruling.uid.clone());
        Assessment { uid: uid.unwrap_or_default(), ..assessment }
    }

    fn standing(&self, _: &Subject, _: &View) -> Option<Standing> {
        Some(Standing::healthy("The gate has no reservation or refusal for it."))
    }
}

impl Veto for Gate {
    fn veto(&self, _: &Step, _: &View) -> Option<Hold> {
        None
    }
}
