//! The life of a process group: protected, marked, excluded, proved drained, removed and included.

use salve_proto::wire::fdb::{Exclusion, RemovalMode, Restore, Step as Do, Undrained};
use salve_proto::wire::{Action, Ending, Mode, Slot, Subject, numbers};
use salve_proto::{Span, Timestamp};

use super::member::{Member, Stage};
use super::proof;
use super::site_view::SiteView;
use crate::model::{Assessment, Hold, Next, Step};

const INTERRUPTED: &str = "drain-interrupted";
const MISSING: &str = "process-missing";
const MARKED: &str = "marked-for-removal";

const JOIN_TIME: Span = Span::minutes(5);
const RESTORES_MAX: u32 = 6;
const INCLUDES_MAX: u32 = 3;
const CANCELS_MAX: usize = 3;

pub(super) fn assess(site: &SiteView, member: &Member) -> Assessment {
    let life = Removal { site, member, now: site.view.now };
    let mut assessment = life.assess();
    // A dry run changes nothing, so it would never get past protecting.
    if (!site.is_dry_run() || matches!(assessment.next, Next::Healthy | Next::Wait))
        && let Some(step) = life.protect()
    {
        let unprotected = format!("The volume of {} would be deleted with its claim.", member.id());
        assessment.finding.get_or_insert_with(|| site.finding("volume-unprotected", life.now, unprotected));
        assessment.next = step.into();
    }
    assessment.cite(member.pod.iter().map(|pod| pod.seq).chain(member.home.iter().map(|home| home.seq)));
    assessment
}

struct Removal<'a> {
    site: &'a SiteView<'a>,
    member: &'a Member,
    now: Timestamp,
}

impl Removal<'_> {
    fn assess(&self) -> Assessment {
        let member = self.member;
        match &member.stage {
            Stage::Removed => self.marked(self.finish()),
            Stage::Released(_) => self.turn_back().unwrap_or_else(|| self.marked(self.await_teardown())),
            _ if !member.listed => self.orphaned(),
            _ if !member.is_marked() => self.turn_back().unwrap_or_else(|| self.unmarked()),
            _ => self.turn_back().unwrap_or_else(|| self.marked(self.drain())),
        }
    }

    fn protect(&self) -> Option<Step> {
        let Self { site, member, .. } = self;
        let is_wanted = site.source.policy.mode != Some(Mode::Observe) || member.is_marked();
        if let Some(volume) = member.unprotected().filter(|_| is_wanted) {
            let protect = Do::ProtectVolume { volume: volume.name.clone(), uid: volume.uid.clone() };
            let message = format!("Setting the reclaim policy of volume {} to Retain.", volume.name);
            return Some(site.step(protect, message));
        }
        let group = &member.group;
        let is_open = member.listed && group.marked && !group.blocked && !group.without_exclusion;
        (is_open && matches!(member.stage, Stage::Unproved | Stage::Proved)).then(|| {
            let message = "Blocking its teardown until its drain is proved.";
            site.step(Do::Block { group: group.id.clone() }, message)
        })
    }

    fn turn_back(&self) -> Option<Assessment> {
        self.restore().or_else(|| Some(self.marked(self.cancel()?)))
    }

    fn marked(&self, next: impl Into<Assessment>) -> Assessment {
        let member = self.member;
        let finding = match member.failing_since.filter(|_| !member.is_drained()) {
            Some(since) => self.site.finding(MISSING, since, self.failure(since)),
            None => {
                let message = format!("{} of {} is marked for removal.", member.id(), self.site.name());
                self.site.finding(MARKED, member.group.marked_at.unwrap_or(self.now), message)
            }
        };
        Assessment { finding: Some(finding), ..next.into() }
    }

    fn failure(&self, since: Timestamp) -> String {
        let what =
            if self.member.processes.is_empty() { "been missing from status" } else { "reported I/O errors" };
        format!("{} of {} has {what} since {since}.", self.member.id(), self.site.name())
    }

    fn unmarked(&self) -> Assessment {
        let Self { site, member, now } = *self;
        let is_asked = site.view.request().is_some_and(|request| !request.names(Action::CancelRemoval));
        // With no status, the operator's word is enough to show what would be done. The guard then holds it.
        let reported = member.group.failing_since.filter(|_| site.source.status().is_none() && !member.up);
        let failing = member.failing_since.or(reported);
        // Or each replacement would be replaced before it had started.
        let least = if member.seen_as.is_none() { JOIN_TIME } else { Span::ZERO };
        // A step that waits to destroy its volume has settled that it is not coming back.
        let most = if !site.is_dry_run() && proof::is_awaited(site) {
            site.source.policy.status_lag
        } else {
            site.source.failure_time()
        };
        let due = failing.map(|since| since + site.source.failure_time().min(most).max(least));
        match (failing, &member.former_home) {
            _ if is_asked => site.found("requested", String::new(), self.replace()),
            (Some(since), _) if due <= Some(now) => {
                let finding = site.finding(MISSING, since, self.failure(since));
                Assessment { finding: Some(finding), ..Next::from(self.replace()).into() }
            }
            (Some(_), _) if site.has_taken(Action::ReplaceGroup) => Next::Wait.into(),
            // An outage restarts the clock, but mends nothing.
            _ if !member.up && self.was_missing() => Assessment { recheck: due, ..Next::Wait.into() },
            (None, Some(volume)) => self.leftover(volume, "runs on another volume now"),
            _ => self.excluded_by_hand().unwrap_or(Assessment { recheck: due, ..Next::Healthy.into() }),
        }
    }

    /// Salve does not undo it, since it cannot know why it was done.
    fn excluded_by_hand(&self) -> Option<Assessment> {
        let Self { site, member, now } = *self;
        let since = member.excluded_since.filter(|_| member.failing_since.is_none())?;
        let due = since + site.source.failure_time();
        if now < due {
            return Some(Assessment { recheck: Some(due), ..Next::Healthy.into() });
        }
        let id = member.id();
        let message =
            format!("{id} of {} has been excluded since {since}, and nothing is removing it.", site.name());
        let advice = format!(
            "Include it in fdbcli, or run `salve request {} --action replace-group --reason ...`.",
            site.view.subject.arguments()
        );
        Some(site.escalate("excluded-by-hand", message, advice, Vec::new()))
    }

    /// Status lists an `exclude failed` as any other, and a plain `include` leaves it there without a word.
    fn include(&self, exclusion: Exclusion, message: &str) -> Next {
        if self.member.includes < INCLUDES_MAX {
            return self.site.step(Do::Include(exclusion), message).into();
        }
        let advice = format!(
            "`include` has not lifted its exclusion, so it was probably excluded as failed. Make sure that it does \
             not run on its old volume, then run `include failed {}` in fdbcli.",
            exclusion.entries.join(" ")
        );
        Next::escalate(advice, numbers([("attempts", self.member.includes)]))
    }

    fn was_missing(&self) -> bool {
        let view = self.site.view;
        let incident = view.ledger.incidents.get(view.subject).filter(|_| view.request().is_none());
        incident.is_some_and(|incident| incident.current.ruling.finding == MISSING)
    }

    /// A dead group takes no slot: its replacement is how its fault domain comes back.
    fn replace(&self) -> Step {
        let Self { site, member, .. } = self;
        let step = match site.source.cluster() {
            Some(_) => {
                let message = "Listing it for the operator to replace, with its teardown blocked until its drain is proved.";
                site.step(Do::Mark { group: member.id().clone() }, message)
            }
            None => site.step(Do::Exclude(member.exclusion()), "Excluding it."),
        };
        if member.processes.is_empty() {
            return step;
        }
        Step { places: vec![site.pod_place(member)], slots: vec![site.slot(member.domain())], ..step }
    }

    fn drain(&self) -> Assessment {
        let Self { site, member, .. } = self;
        let hold = |why: String| Next::Hold(site.hold(why).of(Action::RemoveGroup)).into();
        if member.group.without_exclusion {
            return Next::Wait.into();
        }
        let status = match site.status() {
            Ok(status) => status,
            Err(hold) => return Next::Hold(hold.of(Action::RemoveGroup)).into(),
        };
        let Some(exclusion) = member.exclusion_in(status) else {
            return match site.source.direct() {
                _ if !status.available => hold(Undrained::Unavailable.to_string()),
                Some(_) => Next::from(self.replace()).into(),
                None => hold(format!("the operator has not excluded {} yet", member.id())),
            };
        };
        match (status.shows_drained(member.processes(status)), status.full_tolerance()) {
            _ if member.stage == Stage::Proved => self.remove(exclusion),
            (Err(Undrained::HasRoles(_)), _) => {
                let hold = site.hold(format!("data is still moving off {}", member.id()));
                Next::Hold(Hold { cause: site.view.subject.clone(), ..hold }.of(Action::VerifyDrain)).into()
            }
            (Err(undrained), _) => hold(format!("{} is not drained: {undrained}", member.id())),
            (_, Err(shortfall)) => {
                hold(format!("the drain of {} cannot be proved while {shortfall}", member.id()))
            }
            (Ok(()), Ok(())) => match site.unsettled_until() {
                Some(until) => {
                    let hold = site.hold("status may not show the latest loss of a process yet");
                    Next::Hold(hold.until(until).of(Action::RemoveGroup)).into()
                }
                None => {
                    let message = "Proving its drain with a blocking exclude, at full fault tolerance.";
                    Next::from(site.step(Do::VerifyDrain(exclusion), message)).into()
                }
            },
        }
    }

    fn remove(&self, exclusion: Exclusion) -> Assessment {
        let Self { site, member, .. } = self;
        let (removal, message) = match site.source.cluster() {
            Some(_) => (Do::Unblock(exclusion), "Its drain is proved. Letting the operator tear it down."),
            None => {
                let pod = member.pod.as_ref().map(|pod| (member.group.pod.clone(), pod.uid.clone()));
                let claims =
                    member.claim.iter().map(|claim| (claim.name.clone(), claim.uid.clone())).collect();
                (Do::Remove { exclusion, pod, claims }, "Its drain is proved. Deleting its pod and claim.")
            }
        };
        let step = site.step(removal, message);
        let mode = site.source.policy.removal_mode;
        let paused = match mode {
            RemovalMode::None => Some("The policy's removalMode is None.".to_owned()),
            _ if member.group.blocked && !member.group.blocked_by_salve => {
                Some("Someone else has put it in spec.buggify.blockRemoval.".to_owned())
            }
            _ => step.paused.clone(),
        };
        let slot = site.slot(member.domain());
        let mut slots = vec![slot.clone()];
        if mode == RemovalMode::ProcessGroup {
            slots.push(Slot {
                scope: Subject { kind: "Removals".into(), ..slot.scope },
                limit: 1,
                domain: None,
            });
        }
        let needs_approval = site.source.direct().is_some_and(|direct| !direct.remove_unattended);
        Next::from(Step { paused, places: vec![site.pod_place(member)], slots, needs_approval, ..step })
            .into()
    }

    /// A StatefulSet may make a new pod between the decision and the deletion, and that pod keeps the claim.
    fn remove_successor(&self, last: &Do) -> Option<Assessment> {
        let Do::Remove { exclusion, pod: deleted, claims } = last else { return None };
        let (pod, claim) = (self.member.pod.as_ref()?, self.member.claim.as_ref()?);
        let is_kept = claim.deleting && claims.iter().any(|(_, uid)| *uid == claim.uid);
        let is_new = deleted.as_ref().is_none_or(|(_, uid)| *uid != pod.uid);
        (is_kept && is_new).then(|| self.remove(exclusion.clone()))
    }

    fn await_teardown(&self) -> Assessment {
        let last = self.site.view.repair().and_then(|repair| repair.last());
        if let Some(again) =
            last.and_then(|last| self.remove_successor(super::commands::step(&last.command)?))
        {
            return again;
        }
        match last.map(|last| last.updated + Action::RemoveGroup.timeout()).filter(|due| *due > self.now) {
            Some(due) => Assessment { recheck: Some(due), ..Next::Wait.into() },
            None => {
                let advice = format!(
                    "Its pod {} or its claim is still there, and no other fault domain is touched until they are gone. \
                     Look at the pod's node and finalizers, and at the operator's log if there is one.",
                    self.member.group.pod
                );
                Next::escalate(advice, Vec::new()).into()
            }
        }
    }

    fn finish(&self) -> Next {
        let Self { site, member, .. } = self;
        if site.has_taken(Action::RemoveGroup) {
            return Next::End(Ending::Helped);
        }
        let Some(status) = site.source.live_status() else { return Next::Wait };
        match (member.exclusion_in(status).filter(|_| site.source.direct().is_some()), &member.home) {
            (Some(exclusion), _) => self.include(exclusion, "It is gone. Including it."),
            (None, Some(home)) if home.kept => match status.full_tolerance() {
                Ok(()) => {
                    let release = Do::ReleaseVolume { volume: home.name.clone(), uid: home.uid.clone() };
                    let message =
                        format!("It is gone. Giving volume {} its own reclaim policy back.", home.name);
                    site.step(release, message).into()
                }
                Err(shortfall) => site.hold(shortfall).of(Action::ReleaseVolume).into(),
            },
            _ => Next::Wait,
        }
    }

    fn cancel(&self) -> Option<Next> {
        let Self { site, member, .. } = self;
        site.view.request().filter(|request| request.names(Action::CancelRemoval))?;
        let is_going = member.claim.as_ref().is_some_and(|claim| claim.deleting) || member.pod.is_none();
        if matches!(member.stage, Stage::Released(_)) && is_going {
            return None;
        }
        if member.group.marked {
            // The operator marks it again for as long as the process counts call for a removal.
            let steps = site.view.repair().into_iter().flat_map(|repair| &repair.steps);
            if steps.filter(|step| step.action() == Action::CancelRemoval).count() >= CANCELS_MAX {
                return Some(Next::End(Ending::Failed));
            }
            let unmark = Do::Unmark { group: member.id().clone() };
            return Some(site.step(unmark, "Withdrawing its removal.").into());
        }
        let Some(status) = site.source.live_status() else { return Some(Next::Wait) };
        Some(self.include(member.exclusion_in(status)?, "Its removal is cancelled. Including it."))
    }

    /// What a group whose data may be needed has lost.
    fn loss(&self) -> Option<&'static str> {
        let Self { site, member, .. } = self;
        let is_whole = site.source.live_status().is_some_and(|status| status.fully_replicated().is_ok());
        let is_at_risk = if member.listed { member.is_marked() } else { !is_whole };
        if !is_at_risk || member.is_drained() || member.group.without_exclusion {
            return None;
        }
        let is_elsewhere =
            member.bound().zip(member.home.as_ref()).is_some_and(|(bound, home)| bound.uid != home.uid);
        match (&member.pod, &member.claim) {
            (None, _) => Some("pod"),
            (_, None) if member.home.is_some() => Some("claim"),
            _ => (is_elsewhere && !is_whole).then_some("volume"),
        }
    }

    fn restore(&self) -> Option<Assessment> {
        let Self { site, member, now } = *self;
        let (lost, group) = (self.loss()?, &member.group);
        let message =
            format!("{} of {} has lost its {lost}, and its drain is not proved.", group.id, site.name());
        let (tries, last) = member.restores.unwrap_or_default();
        let due = last + site.source.outage_grace() * u64::from(tries);
        let is_peer =
            |it: &&Member| it.group.class == group.class && it.pod.as_ref().is_some_and(|pod| pod.running);
        let peer = site
            .members()
            .find(is_peer)
            .filter(|_| tries > 0 && lost == "pod" && site.source.cluster().is_some());
        let awaits_peer =
            tries > 1 && lost == "pod" && peer.is_none() && now < last + Action::RestorePod.timeout();
        let has_lost_disk = group.claim.is_some() && member.claim.is_none() && member.home.is_none();
        let is_whole = site.source.live_status().is_some_and(|status| status.full_tolerance().is_ok());
        let found = |next: Next| site.found(INTERRUPTED, message.clone(), next);
        let gives_up = tries >= RESTORES_MAX || (tries > 1 && peer.is_none() && lost == "pod");
        if now < due || (awaits_peer && !is_whole) {
            let recheck = if now < due { due } else { last + Action::RestorePod.timeout() };
            return Some(Assessment { recheck: Some(recheck), ..found(Next::Wait) });
        }
        if gives_up {
            // The proof for an absent group may still be had.
            let advice = match &member.home {
                _ if is_whole && member.listed => return None,
                Some(home) => format!(
                    "It has not come back. Its data is on volume {}: get a pod running on it, and delete nothing.",
                    home.name
                ),
                None => "It has not come back, and no volume of it is known. Delete nothing.".to_owned(),
            };
            return Some(found(Next::escalate(advice, numbers([("attempts", tries)]))));
        }
        let restore = Restore {
            group: group.id.clone(),
            class: group.class.clone(),
            pod: group.pod.clone(),
            storage: group
                .claim
                .clone()
                .zip(member.home.as_ref())
                .map(|(claim, home)| (claim, home.name.clone(), home.uid.clone())),
            copy_of: peer.filter(|_| !has_lost_disk).map(|peer| peer.group.pod.clone()),
        };
        let onto = member.home.as_ref().map(|home| format!(" onto volume {}", home.name)).unwrap_or_default();
        let step = site.step(Do::Restore(restore), format!("Restoring it{onto}."));
        Some(found(step.into()))
    }

    /// The cluster object no longer lists it, and Salve has no proof that it was drained.
    fn orphaned(&self) -> Assessment {
        match (self.restore(), &self.member.home) {
            (Some(restore), _) => restore,
            (None, Some(home)) if self.member.pod.is_some() => self.leftover(
                &home.name,
                "is no longer known to the operator, though it has a pod: exclude it before you delete that",
            ),
            (None, Some(home)) => {
                self.leftover(&home.name, "was removed without a proof that it was drained")
            }
            (None, None) => Next::Gone.into(),
        }
    }

    fn leftover(&self, volume: &str, what: &str) -> Assessment {
        let message = format!("{} of {} {what}.", self.member.id(), self.site.name());
        let advice = format!(
            "Salve keeps volume {volume} at Retain. Delete it once you know that its data is not needed."
        );
        self.site.escalate("volume-orphaned", message, advice, Vec::new())
    }
}
