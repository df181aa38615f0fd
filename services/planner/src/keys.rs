//! The terms by which records are indexed. They are stored in the journal, so they never change.

use salve_journal::{Hash, Key};
use salve_proto::wire::{Ask, Input, Output, Reach, Record, Subject};
use uuid::Uuid;

/// Every decision and outcome.
pub(crate) const FEED: u64 = 0;

/// Two terms may collide, so a reader checks each record that it finds.
fn term(parts: &[&[u8]]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = Hash::of(parts).0;
    u64::from_be_bytes([a, b, c, d, e, f, g, h]).max(FEED + 1)
}

/// A decision with its outcomes, or an incident's decisions.
pub(crate) fn id(id: Uuid) -> u64 {
    term(&[b"id/", id.as_bytes()])
}

/// The decisions on targets with this name or UID.
pub(crate) fn name(name: &str) -> u64 {
    term(&[b"name/", name.as_bytes()])
}

pub(crate) fn subject(subject: &Subject) -> u64 {
    let Subject { playbook, cluster, kind, namespace, name } = subject;
    term(&[format!("subject/{}/{cluster}/{kind}/{namespace}/{name}", *playbook as u8).as_bytes()])
}

/// Every request of a person. Older journals have no such terms.
pub(crate) fn requests() -> u64 {
    term(&[b"requests"])
}

pub(crate) fn requests_on(target: &Subject) -> u64 {
    term(&[b"requests/", &subject(target).to_be_bytes()])
}

pub(crate) fn target_of(ask: &Ask) -> Option<&Subject> {
    match ask {
        Ask::Approve { target, .. } | Ask::Deny { target, .. } | Ask::Repair { target, .. } => Some(target),
        Ask::Release(target) | Ask::Reset(target) => Some(target),
        Ask::Pause { reach: Reach::Target(target), .. } | Ask::Resume(Reach::Target(target)) => Some(target),
        Ask::Pause { .. } | Ask::Resume(_) | Ask::Forget(_) | Ask::Campaign { .. } => None,
    }
}

pub(crate) fn add(seq: u64, record: &Record, keys: &mut Vec<Key>) {
    let mut add = |terms: &[u64]| keys.extend(terms.iter().map(|&term| Key { term, seq }));
    if let Record::Output(Output::Ruling(ruling)) = record {
        add(&[
            FEED,
            id(ruling.id),
            id(ruling.incident),
            subject(&ruling.subject),
            name(&ruling.subject.name),
        ]);
        if !ruling.uid.is_empty() {
            add(&[name(&ruling.uid.to_string())]);
        }
    } else if let Some(result) = record.result() {
        add(&[FEED, id(result.id)]);
    } else if let Record::Input(Input::Request(request)) = record {
        add(&[requests()]);
        add(target_of(&request.ask).map(requests_on).as_slice());
    }
}
