//! What Salve's own commands add to its memory of a site, and how the world shows that one ran.

use salve_proto::wire::fdb::{START_JITTER, Step as Do};
use salve_proto::wire::{Command, Effect};
use salve_proto::{Name, OutcomeKind, Timestamp};

use super::member::{Bounce, Member, Stage};
use super::site::Site;
use super::site_view::SiteView;
use super::source::Source;
use crate::state::ledger::Taken;

pub(super) fn step(command: &Command) -> Option<&Do> {
    if let Effect::Fdb(effect) = &command.effect { Some(&effect.step) } else { None }
}

impl Site {
    /// A bounce counts from when it is committed, so that nothing can lead to a second.
    pub(super) fn taken(&mut self, command: &Command, id: Option<&Name>, source: &Source, now: Timestamp) {
        match (step(command), id.and_then(|id| self.members.get_mut(id))) {
            (Some(Do::Restore(_)), Some(member)) => {
                member.restores = Some((member.restores.map_or(1, |(tries, _)| tries + 1), now));
            }
            (Some(Do::Bounce { processes, .. }), _) => {
                let Some(status) = source.status() else { return };
                for member in self.members.values_mut() {
                    let is_own = |address: &str| member.processes(status).any(|it| it.endpoint() == address);
                    let started = processes
                        .iter()
                        .filter(|(address, _)| is_own(address))
                        .map(|(_, started)| *started)
                        .max();
                    if let Some((started_before, wanted)) =
                        started.zip(source.wanted_arguments(&member.group.class))
                    {
                        member.bounce = Some(Bounce { at: now, started_before, wanted: wanted.clone() });
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn answered(
        &mut self,
        command: &Command,
        id: Option<&Name>,
        outcome: OutcomeKind,
        now: Timestamp,
    ) {
        let never_ran = matches!(outcome, OutcomeKind::Refused | OutcomeKind::Failed);
        if let (Some(Do::Include(_)), Some(member)) =
            (step(command), id.and_then(|id| self.members.get_mut(id)))
        {
            member.includes += u32::from(outcome != OutcomeKind::Refused);
        }
        match (step(command), id.and_then(|id| self.members.get_mut(id))) {
            (Some(Do::Bounce { .. }), _) if never_ran => {
                let latest =
                    self.members.values().filter_map(|member| Some(member.bounce.as_ref()?.at)).max();
                for member in self.members.values_mut() {
                    member.bounce.take_if(|it| Some(it.at) == latest);
                }
            }
            (Some(Do::Restart(restart)), _) if !never_ran => {
                if let Some(outage) = &mut self.outage {
                    outage.restart = Some((now, restart.storage));
                }
            }
            (Some(Do::Exclude(_)), Some(member)) if !never_ran => member.stage = Stage::Excluded,
            (Some(step), Some(member)) if outcome == OutcomeKind::Done => match step {
                Do::VerifyDrain(_) if member.is_marked() => member.stage = Stage::Proved,
                Do::Unblock(_) | Do::Remove { .. } if member.stage != Stage::Removed => {
                    let parts: Vec<_> = match step {
                        Do::Remove { pod, claims, .. } => {
                            pod.iter().chain(claims).map(|(_, uid)| uid.clone()).collect()
                        }
                        _ => member.parts().cloned().collect(),
                    };
                    let is_left = member.parts().any(|uid| parts.contains(uid));
                    member.stage = if is_left { Stage::Released(parts) } else { Stage::Removed };
                    self.last_removal = Some((now, member.domain().clone()));
                }
                Do::Unmark { .. } | Do::Include(_) if member.stage != Stage::Removed => {
                    member.stage = Stage::Unproved;
                    // A dead group that a person wants back gets its full time again.
                    member.failing_since = member.failing_since.map(|_| now);
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// A person has looked, so restarts, restores and includes may be tried again.
    pub(super) fn reset(&mut self, id: Option<&Name>) {
        if let Some(id) = id {
            if let Some(member) = self.members.get_mut(id) {
                (member.restores, member.includes) = (None, 0);
            }
            return;
        }
        for member in self.members.values_mut() {
            member.bounce = None;
        }
        if let Some(outage) = &mut self.outage {
            outage.restart = None;
        }
    }
}

/// When status must show a change whose fdbcli timed out, or it never committed. Both changes are safe to repeat.
pub(super) fn shown_by(site: &SiteView, open: &Taken) -> Option<Timestamp> {
    let is_repeatable = matches!(step(&open.command)?, Do::Exclude(_) | Do::ChangeCoordinators { .. });
    let is_in_doubt = is_repeatable && open.outcome == Some(OutcomeKind::Unknown);
    site.source.live_status().filter(|_| is_in_doubt).map(|_| open.updated + site.source.policy.status_lag)
}

/// Whether the effect of a disruptive command is there to see.
pub(super) fn is_shown(site: &SiteView, member: Option<&Member>, command: &Command) -> bool {
    let status = site.source.live_status();
    match (step(command), member, status) {
        (Some(Do::Mark { .. }), Some(member), _) => member.group.marked,
        (Some(Do::Unblock(_)), Some(member), _) => {
            !member.listed || (member.group.marked && !member.group.blocked)
        }
        (Some(Do::Remove { pod, claims, .. }), Some(member), _) => {
            !member.parts().any(|uid| pod.iter().chain(claims).any(|(_, removed)| removed == uid))
        }
        (Some(Do::Exclude(_)), Some(member), Some(status)) => member.exclusion_in(status).is_some(),
        (Some(Do::ChangeCoordinators { addresses }), _, Some(status)) => status.has_coordinators(addresses),
        (Some(Do::Bounce { processes, .. }), _, Some(status)) => processes.iter().all(|(address, before)| {
            status
                .processes
                .iter()
                .any(|it| it.endpoint() == address && it.started > Some(*before + START_JITTER))
        }),
        (Some(Do::Restart(_)), _, Some(_)) => {
            site.view.repair().and_then(|it| it.last()).is_some_and(|it| it.outcome.is_some())
        }
        _ => false,
    }
}
