//! Checks a person's request before it is journaled.

use salve_proto::wire::{Ask, Kind, Reach, Request, Subject};
use salve_proto::{Guard, Name, Timestamp, Uid};

use crate::model::Next;
use crate::run::engine::Engine;
use crate::state::ledger::Pause;

impl Engine {
    /// Whether a request would have any effect, and if not, why not. Ask before journaling it.
    pub fn admit(&self, request: &Request, now: Timestamp) -> Result<(), String> {
        let refuse_if = |wrong: bool, why: String| if wrong { Err(why) } else { Ok(()) };
        let not_past = |until: &Timestamp| refuse_if(*until <= now, format!("the expiry {until} has passed"));
        refuse_if(request.actor.trim().is_empty(), "a request needs a name".into())?;
        refuse_if(request.reason.trim().is_empty(), "a request needs a reason".into())?;
        match &request.ask {
            Ask::Pause { reach, until } => {
                until.iter().try_for_each(not_past)?;
                match reach {
                    Reach::Cluster(name) | Reach::Policy { cluster: Some(name), .. } => {
                        self.known_cluster(name)
                    }
                    _ => Ok(()),
                }?;
                if let Reach::Policy { name, .. } = reach {
                    let why = format!("no policy is named {name}; give NAMESPACE/NAME if it has a namespace");
                    refuse_if(!self.knows_policy(name), why)?;
                }
                // A new pause takes the old one's place, and must not end it early.
                let end = |until: Option<Timestamp>| (until.is_none(), until);
                match self.pause_of(reach, now).filter(|pause| end(*until) <= end(pause.until)) {
                    Some(Pause { by, .. }) => {
                        Err(format!("{} has already paused this for at least as long: {}", by.actor, by.reason))
                    }
                    None => Ok(()),
                }
            }
            Ask::Resume(reach) => refuse_if(
                self.pause_of(reach, now).is_none(),
                "no person's pause has that very scope; `salve status` lists them, and a ConfigMap's is ended with kubectl".into(),
            ),
            Ask::Approve { target, until } | Ask::Deny { target, until } => {
                not_past(until)?;
                refuse_if(self.awaited(target).is_none(), format!("no step on {target} awaits approval"))
            }
            Ask::Repair { target, action, overrides, until } => {
                not_past(until)?;
                if let Some((name, _)) = self.view(target, now).campaign() {
                    return Err(format!(
                        "{target} has its turn in campaign {name}; `salve release {} --reason ...` ends that",
                        target.arguments()
                    ));
                }
                let known = self.playbooks.get(target.playbook).requestable(target);
                refuse_if(known.is_empty(), format!("no repair can be requested for {target}"))?;
                if let Some(action) = action.as_ref().filter(|action| known.iter().all(|it| it.as_str() != *action)) {
                    return Err(format!(
                        "{action} cannot be requested for {target}; these can: {}",
                        Vec::from_iter(known.iter().map(|it| it.as_str())).join(", ")
                    ));
                }
                refuse_if(
                    overrides.contains(&Guard::StaleView) && !self.state.world.is_fresh(&target.cluster),
                    format!(
                        "cluster {} is stale and gets no command, whatever is overridden",
                        target.cluster
                    ),
                )?;
                let assessed =
                    self.playbooks.get(target.playbook).assess(target, &self.view(target, now));
                let exists = !matches!(assessed.next, Next::Gone) || !assessed.uid.is_empty();
                refuse_if(!exists, format!("{target} does not exist"))
            }
            Ask::Release(target) => {
                let view = self.view(target, now);
let is_requested = view.request().is_some() || view.reservation().is_some();
                let is_idle = self.state.ledger.repairs.get(target).is_none() && !is_requested;
                refuse_if(is_idle, format!("{target} has no open repair, request or reservation"))
            }
            Ask::Reset(target) => {
                let stopped = self.state.ledger.incidents.get(target).is_some()
                    || self.state.ledger.attempts.get(target, now).is_some();
                refuse_if(!stopped, format!("nothing is counted against {target}"))
            }
            Ask::Campaign { name, change } => self.admit_change(name, change, now),
            Ask::Forget(cluster) => {
                self.known_cluster(cluster)?;
                refuse_if(
                    self.state.world.is_fresh(cluster),
                    format!("cluster {cluster} is still reporting; stop its watcher first"),
                )
            }
        }
    }

    fn pause_of(&self, reach: &Reach, now: Timestamp) -> Option<&Pause> {
        self.state.ledger.people.pauses.get(reach).filter(|pause| pause.is_in_force(now))
    }

    pub(super) fn known_cluster(&self, name: &Name) -> Result<(), String> {
        if self.state.world.view_of(name).is_some() {
            Ok(())
        } else {
            Err(format!("no cluster is named {name}"))
        }
    }

    fn knows_policy(&self, name: &str) -> bool {
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        let stores = self
            .state
            .world
            .clusters
            .values()
            .map(|cluster| &cluster.objects)
            .chain([&self.state.world.files]);
        stores
            .into_iter()
            .any(|store| POLICY_KINDS.iter().any(|kind| store.get(*kind, namespace, name).is_some()))
    }

    /// The step for which the target awaits an answer, or has been denied one.
    pub(super) fn awaited(&self, target: &Subject) -> Option<(Name, Uid)> {
        let ruling = &self.state.ledger.incidents.get(target)?.current.ruling;
        let denied = self.state.ledger.people.answers.get(target).is_some_and(|answer| !answer.approved);
        let awaits = ruling.guard == Some(Guard::Approval) || denied && ruling.guard == Some(Guard::Paused);
        Some((ruling.action.clone().filter(|_| awaits)?, ruling.uid.clone()))
    }
}

pub const POLICY_KINDS: [Kind; 9] = {
    use Kind::*;
    [
        RemediationPolicy,
        NodeHealthCheck,
        OpenShiftHealthCheck,
        LegacyHealthCheck,
        CapiHealthCheck,
        WorkloadPolicy,
        DatabasePolicy,
        PerconaServerMongoDB,
        FoundationDBCluster,
    ]
};
