//! A new revision whose pods cannot start. Every pod that is lost meanwhile comes back broken.

use std::collections::BTreeSet;

use salve_proto::wire::pods::{Phase, Run};
use salve_proto::wire::{Kind, Meta, Place, Playbook, Subject, numbers};
use salve_proto::{Guard, Name, Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::workload::{policy_of, workload_object, workload_of};
use super::{Pods, SeenPod, Symptom, hosts_of};
use crate::playbook::{Assessment, Database, Finding, Hold, Next, Step};
use crate::schedule::soonest;
use crate::tally::count;
use crate::view::View;
use crate::world::{Change, World};

/// Holds begin at once, but nobody is paged for one failed pull.
const GRACE: Span = Span::minutes(1);
const PODS_NAMED_MAX: usize = 10;

/// What a workload's present pods no longer show.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The revisions of the last two kinds of pod that went, newest first.
    departed: [Option<Name>; 2],
    /// A pod of this revision has run well, so its later faults are not the rollout's.
    proven: Option<Name>,
}

pub struct BadRollout<'a> {
    pub workload: Subject,
    broken: Vec<(SeenPod<'a>, Symptom)>,
}

impl BadRollout<'_> {
    pub fn includes(&self, pod: SeenPod) -> bool {
        self.broken.iter().any(|(broken, _)| broken.meta.name == pod.meta.name)
    }

    pub fn hold(&self, cause: Subject, remaining: SeenPod) -> Hold {
        let message = format!(
            "The new pods of {} cannot start, and {} would not come back either.",
            self.workload, remaining.meta.name
        );
        Hold::new(Guard::Database, cause, message).with(numbers([("pods", count(self.broken.len()))]))
    }
}

/// One escalation for all of `rollouts`, on behalf of the workload or database `title`.
pub fn rollout_assessment(
    title: &str,
    rollouts: &[BadRollout],
    policy: Option<Name>,
    now: Timestamp,
) -> Assessment {
    let broken: Vec<_> = rollouts.iter().flat_map(|rollout| &rollout.broken).collect();
    let Some(since) = broken.iter().map(|(_, symptom)| symptom.since).min() else {
        return Assessment::default();
    };
    let recheck = soonest(now, broken.iter().map(|(_, symptom)| symptom.lapses).chain([Some(since + GRACE)]));
    if now < since + GRACE {
        return Assessment { recheck, ..Next::Wait.into() };
    }
    let named = || broken.iter().take(PODS_NAMED_MAX);
    let images: BTreeSet<_> = broken.iter().filter_map(|(_, symptom)| symptom.image.as_deref()).collect();
    let mut pods: Vec<_> = named().map(|(pod, _)| pod.meta.name.to_string()).collect();
    pods.extend(
        broken
            .len()
            .checked_sub(PODS_NAMED_MAX)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more")),
    );
    let message = format!(
        "The new revision of {title} cannot start, with the image {}, in the pods {}: {} {}.",
        Vec::from_iter(images).join(", "),
        pods.join(", "),
        broken[0].0.meta.name,
        broken[0].1.description,
    );
    let advice = "Salve restarts none of its pods and holds the machines under those that remain. Push the image, or roll \
                  back; a StatefulSet then needs its broken pods deleted.";
    let evidence = named().map(|(pod, _)| pod.seq).collect();
    Assessment {
        finding: Some(Finding { name: Name::new_static("bad-rollout"), since, policy, evidence, message }),
        recheck,
        ..Next::escalate(advice, numbers([("pods", count(broken.len()))])).into()
    }
}

/// FoundationDB's playbook reports the rollouts of its own pods.
fn is_foundationdb(cluster: &Name, pod: SeenPod, view: &View) -> bool {
    pod.spec.owner.as_ref().is_some_and(|owner| owner.kind == Kind::FoundationDBCluster.as_str())
        || view.playbooks.fdb.has_pod(&Place::of(cluster, pod.meta))
}

/// Whether the rollout that this pod is part of has been escalated, on its workload or on its database.
fn is_reported(workload: &Subject, pod: SeenPod, view: &View) -> bool {
    let database = crate::mongodb::database_of(view.world, &workload.cluster, pod.meta);
    view.ledger.incidents.get(database.as_ref().unwrap_or(workload)).is_some()
}

impl Pods {
    pub(super) fn remember_revisions(&mut self, change: &Change, now: Timestamp, world: &World) {
        let old = change.old.and_then(SeenPod::new);
        let workload = match old {
            Some(old) => workload_of(change.cluster, old),
            None if change.new.is_none() => Some(Subject::of(Playbook::Pods, change.cluster, change.meta)),
            None => None,
        };
        let Some(workload) = workload else { return };
        if !self.groups.contains_key(&workload) && workload_object(&workload, world).is_none() {
            self.histories.remove(&workload);
            return;
        }
        let Some((old, revision)) = old.and_then(|old| Some((old, old.spec.revision.clone()?))) else {
            return;
        };
        if old.is_steady(now) && old.spec.ready_since + Run::LONG <= now {
            self.histories.entry(workload.clone()).or_default().proven = Some(revision.clone());
        }
        if change.new.is_none_or(|new| new.meta.uid != old.meta.uid) {
            let [last, earlier] = &mut self.histories.entry(workload).or_default().departed;
            if last.as_ref() != Some(&revision) {
                *earlier = last.replace(revision);
            }
        }
    }

    fn is_new_revision(&self, workload: &Subject, revision: &Name, world: &World) -> bool {
        let (history, Some(group)) = (self.histories.get(workload), self.groups.get(workload)) else {
            return false;
        };
        if history.is_some_and(|history| history.proven.as_ref() == Some(revision)) {
            return false;
        }
        let rolling_to = workload_object(workload, world).and_then(|(_, spec)| spec.rolling_to.as_ref());
        let began = |revision: &Name| group.revisions.get(revision)?.first().map(|(created, _)| *created);
        let mut departed = history.iter().flat_map(|history| history.departed.iter().flatten());
        let follows_another = group.revisions.len() > 1 || departed.any(|other| other != revision);
        rolling_to == Some(revision)
            || follows_another && group.revisions.keys().all(|other| began(other) <= began(revision))
    }

    /// Some pods of a new revision cannot start, and none of it is healthy. Once reported, it lasts until the
    /// last of them starts, since each kubelet pulls again in its own time.
    pub fn bad_rollout<'a>(&'a self, workload: &Subject, view: &View<'a>) -> Option<BadRollout<'a>> {
        let (workload, group) =
            self.groups.get_key_value(workload).filter(|(_, group)| !group.suspects.is_empty())?;
        let mut new = group
            .revisions
            .iter()
            .filter(|(revision, _)| self.is_new_revision(workload, revision, view.world));
        let broken = new.find_map(|(_, pods)| {
            let (mut broken, mut has_healthy) = (Vec::new(), false);
            for (_, name) in pods {
                let pod = SeenPod::get(view.world, &workload.cluster, &workload.namespace, name)?;
                let is_steady = pod.is_steady(view.now);
                if is_steady && !is_reported(workload, pod, view)
                    || is_foundationdb(&workload.cluster, pod, view)
                {
                    return None;
                }
                has_healthy |= is_steady;
                let symptom = self.symptom(&workload.cluster, pod, view.now);
                broken
                    .extend(symptom.filter(|symptom| symptom.image.is_some()).map(|symptom| (pod, symptom)));
            }
            // Beside a healthy pod of its revision, a crash is the pod's own, and a restart may help.
            broken.retain(|(_, symptom)| !has_healthy || symptom.advice.is_some());
            (!broken.is_empty()).then_some(broken)
        })?;
        Some(BadRollout { workload: workload.clone(), broken })
    }

    pub(super) fn assess_workload(&self, workload: &Subject, view: &View) -> Assessment {
        let object: Option<&Meta> = workload_object(workload, view.world).map(|(object, _)| &object.meta);
        let pod = self.any_pod(workload, view.world);
        let assessment = match pod {
            None if object.is_none() => Next::Gone.into(),
            Some(pod) if crate::mongodb::has_member(view.world, &workload.cluster, pod.meta) => {
                Next::Gone.into()
            }
            _ => {
                let policy = pod.and_then(|pod| policy_of(&workload.cluster, pod, view.world));
                let policy = policy.map(|(policy, _)| policy.meta.qualified_name().into());
                let rollout = self.bad_rollout(workload, view);
                match rollout {
                    None if self.is_unsettled(workload, view) => Next::Wait.into(),
                    _ => rollout_assessment(&workload.to_string(), rollout.as_slice(), policy, view.now),
                }
            }
        };
        Assessment {
            uid: object.map(|meta| meta.uid.clone()).unwrap_or_default(),
            object: object.map(Meta::reference),
            ..assessment
        }
    }

    /// A broken pod that is deleted shows no fault while its like is starting, which is no recovery.
    pub fn is_unsettled(&self, workload: &Subject, view: &View) -> bool {
        self.suspect_pods(workload, view.world)
            .any(|pod| pod.meta.deleting.is_some() || pod.spec.phase == Phase::Pending)
    }
}

impl Database for Pods {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let hold = |cluster: &Name, pod: SeenPod| {
            let workload = workload_of(cluster, pod)
                .filter(|_| !crate::mongodb::has_member(view.world, cluster, pod.meta))?;
            Some(self.bad_rollout(&workload, view)?.hold(workload, pod))
        };
        let restarted =
            step.places.iter().find_map(|place| hold(&place.cluster, SeenPod::at(view.world, place)?));
        restarted.or_else(|| {
            hosts_of(step, view.world).iter().find_map(|host| {
                let mut remaining = self
                    .pods_on(host, view.world)
                    .filter(|pod| pod.spec.ready && pod.meta.deleting.is_none());
                remaining.find_map(|pod| hold(&host.cluster, pod))
            })
        })
    }
}
