//! A health check that the stock controller has, although Salve was meant to take its place.

use std::collections::BTreeMap;

use salve_proto::wire::machines::Policy;
use salve_proto::wire::{Body, Key, Kind, Subject, qualified};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::agent_files::is_from_agent_file;
use crate::contract::View;
use crate::model::{Assessment, Finding, Next, invalid_subject};
use crate::state::schedule::Schedule;
use crate::state::world::{Change, Seen, World};

/// Long enough for an executor with `--adopt`, or the next line of a script, to take a new check.
const NEW_PAGE_AFTER: Span = Span::seconds(60);

#[derive(Default, Serialize, Deserialize)]
pub struct Adoption {
    /// When each cluster was first seen with an adopted check of a kind. Later ones are expected to be adopted too.
    began: BTreeMap<(Name, Kind), Timestamp>,
    unmarked: BTreeMap<Subject, Unmarked>,
}

#[derive(Serialize, Deserialize)]
struct Unmarked {
    check: Key,
    since: Timestamp,
    was_adopted: bool,
}

fn policy(check: &Seen) -> Option<&Policy> {
    if let Body::MachinePolicy(policy) = &check.body { Some(policy) } else { None }
}

fn is_adopted(check: &Seen) -> bool {
    policy(check).is_some_and(|policy| policy.adopted)
}

impl Adoption {
    pub fn remember(&mut self, change: &Change, now: Timestamp, wake: &mut Schedule) {
        if change.new.or(change.old).and_then(policy).is_none() {
            return;
        }
        let (check, family) = (change.meta.key(), (change.cluster.clone(), change.meta.kind));
        let subject = invalid_subject(change.cluster, &check);
        let was_unmarked = self.unmarked.contains_key(&subject);
        // An agent's file hides the check that it stands in for, and that check's mark with it.
        match change.new.filter(|new| !is_from_agent_file(&new.meta)) {
            None => {
                self.unmarked.remove(&subject);
            }
            Some(new) if is_adopted(new) => {
                self.began.entry(family).or_insert(now);
                self.unmarked.remove(&subject);
            }
            Some(new) => {
                let was_adopted = change.old.is_some_and(is_adopted);
                // A list may find a check that has been there all along.
                let is_later = |began: &Timestamp| !change.listed || new.meta.created > *began;
                if was_adopted || (!change.is_same_life() && self.began.get(&family).is_some_and(is_later)) {
                    self.unmarked.insert(subject.clone(), Unmarked { check, since: now, was_adopted });
                }
            }
        }
        if was_unmarked || self.unmarked.contains_key(&subject) {
            wake.subject(subject);
        }
    }

    pub fn wake_all(&self, cluster: &Name, wake: &mut Schedule) {
        wake.subjects(self.unmarked.keys().filter(|subject| subject.cluster == *cluster).cloned());
    }

    /// A person says that the stock controller is meant to have it, and the checks that come after it.
    pub fn reset(&mut self, subject: &Subject) {
        if let Some(unmarked) = self.unmarked.remove(subject) {
            self.began.remove(&(subject.cluster.clone(), unmarked.check.kind));
        }
    }

    pub fn assess(&self, subject: &Subject, view: &View) -> Option<Assessment> {
        let Unmarked { check, since, was_adopted } = self.unmarked.get(subject)?;
        let live = unpaused(view.world, &subject.cluster, check)?;
        let due = *since + NEW_PAGE_AFTER;
        if !was_adopted && view.now < due {
            return Some(Assessment { recheck: Some(due), ..Next::Wait.into() });
        }
        let (name, what) = match was_adopted {
            true => ("adoption-lost", "has lost Salve's mark"),
            false => ("not-adopted", "is new, and has not been adopted"),
        };
        let finding = Finding {
            name: Name::new_static(name),
            since: *since,
            evidence: vec![live.seq],
            message: format!("{check} {what}, so the stock controller repairs by it, past Salve's guards."),
            policy: None,
        };
        let target = format!("{}/{}", check.kind.as_str(), qualified(&check.namespace, &check.name));
        let advice = format!(
            "With the kubeconfig of {}, run `salve adopt {}`, and keep whatever deploys it from removing the mark. If this is \
             meant, run `salve reset {} --reason ...`.",
            subject.cluster,
            salve_proto::wire::shell::word(&target),
            subject.arguments()
        );
        Some(Assessment {
            finding: Some(finding),
            uid: live.meta.uid.clone(),
            object: Some(live.meta.reference()),
            ..Next::escalate(advice, Vec::new()).into()
        })
    }
}

/// Someone else's pause stops the stock controller too. A watcher of release 0.1.0 reports the mark as one.
fn unpaused<'w>(world: &'w World, cluster: &Name, check: &Key) -> Option<&'w Seen> {
    let is_in_force = |policy: &Policy| policy.paused.is_none() && !policy.disabled;
    world.objects(cluster).at(check).filter(|live| policy(live).is_some_and(is_in_force))
}
