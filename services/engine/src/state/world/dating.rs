//! A time that cannot be true is unknown, so what it dates counts from when it was first seen.

use std::ops::Range;
use std::sync::Arc;

use salve_proto::Timestamp;
use salve_proto::wire::machines::{Condition, Status};
use salve_proto::wire::{Body, Object, pods};

use super::seen::Seen;
use super::store::Store;

/// From 2014, when Kubernetes was first released, to 2200.
const PLAUSIBLE: Range<Timestamp> =
    Timestamp::from_seconds(1_388_534_400)..Timestamp::from_seconds(7_258_118_400);

/// What a time dates.
#[derive(PartialEq)]
enum Matter<'a> {
    Deletion,
    Start,
    Creation,
    Unreadiness,
    Condition(&'a str, Status),
}

pub fn dated(mut seen: Seen, known: &Store, now: Timestamp) -> Seen {
    if !PLAUSIBLE.contains(&now) || times(&seen).all(|(_, time)| PLAUSIBLE.contains(&time)) {
        return seen;
    }
    let given = seen.object.clone();
    let old = known.at(&given.meta.key()).filter(|old| old.meta.uid == given.meta.uid);
    for (matter, _) in times(&given).filter(|(_, time)| !PLAUSIBLE.contains(time)) {
        let first_seen =
            old.and_then(|old| times(old).find(|(its, time)| *its == matter && PLAUSIBLE.contains(time)));
        set(Arc::make_mut(&mut seen.object), &matter, first_seen.map_or(now, |(_, time)| time));
    }
    seen
}

/// Those from which a timeout may count.
fn times(object: &Object) -> impl Iterator<Item = (Matter<'_>, Timestamp)> {
    let (conditions, own): (&[Condition], _) = match &object.body {
        Body::Node(node) => (&node.conditions, None),
        Body::Machine(machine) => {
            let created = machine.node.is_none().then_some((Matter::Creation, object.meta.created));
            (&machine.conditions, machine.starting_since.map(|since| (Matter::Start, since)).or(created))
        }
        Body::Pods(body) => match &**body {
            pods::Object::Pod(pod) if !pod.ready => (&[], Some((Matter::Unreadiness, pod.ready_since))),
            _ => (&[], None),
        },
        _ => (&[], None),
    };
    let is_long_well =
        |it: &Condition| it.status == Status::True && it.since < PLAUSIBLE.start && it.kind == "Ready";
    let conditions = conditions.iter().filter(move |it| !is_long_well(it));
    let conditions = conditions.map(|it| (Matter::Condition(&it.kind, it.status), it.since));
    conditions.chain(own).chain(object.meta.deleting.map(|since| (Matter::Deletion, since)))
}

fn set(object: &mut Object, matter: &Matter, time: Timestamp) {
    let conditions = match (matter, &mut object.body) {
        (Matter::Deletion, _) => return object.meta.deleting = Some(time),
        (Matter::Creation, _) => return object.meta.created = time,
        (Matter::Start, Body::Machine(machine)) => return machine.starting_since = Some(time),
        (Matter::Unreadiness, Body::Pods(body)) => {
            if let pods::Object::Pod(pod) = &mut **body {
                pod.ready_since = time;
            }
            return;
        }
        (_, Body::Node(node)) => &mut node.conditions,
        (_, Body::Machine(machine)) => &mut machine.conditions,
        _ => return,
    };
    for condition in conditions.iter_mut().filter(|it| Matter::Condition(&it.kind, it.status) == *matter) {
        condition.since = time;
    }
}
