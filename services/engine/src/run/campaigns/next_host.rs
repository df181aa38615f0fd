//! The order of a campaign: a canary, then a zone at a time, and primaries last. A host gets its turn only once every
//! guard would let its work through, so those that wait have no decisions of their own.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Action, Claims, Mode, Playbook, Subject};
use salve_proto::{Guard, Name, Timestamp, Uid};

use crate::contract::View;
use crate::guards::budgets::Budgets;
use crate::guards::{Clearance, Proposal, ahead_of_time};
use crate::model::{Hold, MAINTENANCE, Readiness, Stake, Step, Work, count, zone_subject};
use crate::run::engine::Engine;
use crate::state::ledger::{Campaign, Ledger, Member, Progress};

pub type Candidate<'a> = (&'a Subject, &'a Member);

pub enum Choice<'a> {
    /// With what its work would hold.
    Begin(Candidate<'a>, Claims),
    /// A sentence says why.
    PassOver { subject: &'a Subject, has_failed: bool, why: String },
    /// Empty while it waits only for its own hosts.
    Wait(Vec<(&'a Subject, Hold)>),
}

pub struct Chooser<'a> {
    pub engine: &'a Engine,
    /// The engine's own, or a copy in which other work is supposed.
    pub ledger: &'a Ledger,
    pub campaign: &'a Campaign,
    pub now: Timestamp,
}

enum Answer {
    Clear(Claims),
    /// With whether every host of the same cluster and labels is held too.
    Held(Box<Hold>, bool),
    Unfit(String),
    Gone,
}

impl<'a> Chooser<'a> {
    pub fn next(&self) -> Choice<'a> {
        let working = Vec::from_iter(self.campaign.with(Progress::Working));
        let is_canary = self.campaign.with(Progress::Done).next().is_none();
        // A host holds nothing until its first step, so the guards would not count it yet.
        let is_starting = working.iter().any(|(subject, _)| self.ledger.repairs.get(subject).is_none());
        if is_starting || is_canary && !working.is_empty() {
            return Choice::Wait(Vec::new());
        }
        let zone = self.zones().into_iter().next();
        let pending = self.campaign.with(Progress::Pending).filter(|(_, member)| Some(&member.zone) == zone);
        self.among(&in_order(pending, is_canary), &working, usize::MAX)
    }

    /// Those that are not finished: the one under way, and then those with the fewest primaries.
    pub fn zones(&self) -> Vec<&'a Name> {
        let members = &self.campaign.members;
        let mut zones: BTreeMap<&Name, (bool, usize)> =
            members.values().filter(|it| it.is_unfinished()).map(|it| (&it.zone, (true, 0))).collect();
        for (subject, member) in members {
            let Some((is_untouched, primaries)) = zones.get_mut(&member.zone) else { continue };
            *is_untouched &= matches!(member.progress, Progress::Pending | Progress::Skipped);
            *primaries += usize::from(member.is_stateful && self.is_primary((subject, member)));
        }
        let mut zones = Vec::from_iter(zones);
        zones.sort_by_key(|(_, rank)| *rank);
        zones.into_iter().map(|(zone, _)| zone).collect()
    }

    pub fn is_primary(&self, (subject, member): Candidate) -> bool {
        self.engine.stake_of(subject, &member.node, self.now) == Stake::Primary
    }

    /// The first of `pending` that can go beside `working`. The search ends after `holds_max` holds.
    pub fn among(&self, pending: &[Candidate<'a>], working: &[Candidate], holds_max: usize) -> Choice<'a> {
        let (mut holds, mut held_alike, mut unfit, mut primary) =
            (Vec::new(), BTreeSet::new(), BTreeMap::new(), None);
        for &candidate @ (subject, member) in pending {
            let likeness =
                self.engine.state.world.at(&member.node).map(|node| (&subject.cluster, &node.meta.labels));
            if holds.len() >= holds_max || likeness.is_some_and(|likeness| held_alike.contains(&likeness)) {
                continue;
            }
            match self.ask(candidate, working) {
                Answer::Clear(claims) if self.is_primary(candidate) => {
                    _ = primary.get_or_insert((candidate, claims))
                }
                Answer::Clear(claims) => return Choice::Begin(candidate, claims),
                Answer::Held(hold, binds_alike) => {
                    held_alike.extend(likeness.filter(|_| binds_alike));
                    holds.push((subject, *hold));
                }
                Answer::Unfit(why) => _ = unfit.insert(subject, why),
                Answer::Gone => {
                    return Choice::PassOver {
                        subject,
                        has_failed: false,
                        why: "It was gone before its turn.".to_owned(),
                    };
                }
            }
        }
        let only_primaries = || pending.iter().all(|it| unfit.contains_key(it.0) || self.is_primary(*it));
        match primary {
            Some((candidate, claims)) if only_primaries() => Choice::Begin(candidate, claims),
            // It may yet come back, so it fails only when nothing else is left.
            _ => match unfit.pop_first().filter(|_| holds.is_empty() && working.is_empty()) {
                Some((subject, why)) => Choice::PassOver { subject, has_failed: true, why },
                None => Choice::Wait(holds),
            },
        }
    }

    fn ask(&self, (subject, member): Candidate, working: &[Candidate]) -> Answer {
        let (view, action) =
            (View { ledger: self.ledger, ..self.engine.view(subject, self.now) }, self.campaign.action());
        let playbooks = &self.engine.playbooks;
        if action == Action::ReplaceMachine
            && playbooks.get(Playbook::Machines).assess(subject, &view).uid != member.uid
        {
            return Answer::Gone;
        }
        match playbooks.machines().readiness(action, &view) {
            Readiness::Ready(work) => self.clear(&work, &view, member, working),
            Readiness::Later(hold) => Answer::Held(Box::new(hold), false),
            Readiness::Unfit(why) => Answer::Unfit(why),
            Readiness::Impossible(why) => Answer::Unfit(format!("The work cannot be done on it: {why}.")),
            Readiness::Gone => Answer::Gone,
        }
    }

    fn clear(&self, work: &Work, view: &View, member: &Member, working: &[Candidate]) -> Answer {
        let (playbooks, subject) = (&self.engine.playbooks, view.subject);
        let (uid, finding) = (Uid::default(), Name::new_static(MAINTENANCE));
        let proposal = |step| Proposal {
            view,
            playbooks,
            budgets: playbooks.budgets(),
            step,
            uid: &uid,
            finding: &finding,
            policy: work.policy.as_ref(),
            // Starting a campaign approves its steps.
            mode: Mode::Enforce,
        };
        let Some((first, later)) = work.steps.split_first() else { return Answer::Gone };
        if view.world.mode_for(&subject.cluster, Playbook::Machines, work.mode) == Mode::Observe {
            let message = format!("{subject} is in observe mode, where Salve changes nothing.");
            return Answer::Held(Box::new(Hold::new(Guard::Paused, subject.clone(), message)), true);
        }
        let Clearance { hold, claims, .. } = Clearance::of(&proposal(first), self.engine.sabotaged);
        if let Some(hold) = hold {
            let binds_alike = binds_alike(&hold, first, view);
            return Answer::Held(Box::new(hold), binds_alike);
        }
        let at_end = View { now: self.now + self.campaign.longest, ..*view };
        let shared = ahead_of_time::coming_freeze(&at_end)
            .or_else(|| ahead_of_time::full_pool(&proposal(first)))
            .or_else(|| full_zone(member, working, view));
        if let Some(hold) = shared {
            return Answer::Held(Box::new(hold), true);
        }
        let own = later.iter().find_map(|step| ahead_of_time::later_step(&proposal(step)));
        match own.or_else(|| playbooks.all().find_map(|rules| rules.not_whole(first, view))) {
            Some(hold) => Answer::Held(Box::new(hold), false),
            None => Answer::Clear(claims),
        }
    }
}

/// Stateful hosts go one at a time, so they start early. A canary should risk the least.
pub fn in_order<'a>(pending: impl Iterator<Item = Candidate<'a>>, is_canary: bool) -> Vec<Candidate<'a>> {
    let mut pending = Vec::from_iter(pending);
    pending.sort_by_key(|(_, member)| member.is_stateful == is_canary);
    pending
}

/// The hold rests on the host's cluster and labels alone, so a thousand like it need not be asked.
fn binds_alike(hold: &Hold, step: &Step, view: &View) -> bool {
    match hold.guard {
        Guard::ShortCircuit | Guard::CoolDown | Guard::Rate => true,
        Guard::InFlight => hold.in_turn,
        Guard::Budget => {
            Budgets::selecting(&step.places, view.world).any(|(budget, _)| budget.id == hold.cause)
        }
        _ => false,
    }
}

/// So many Nodes down at once would pass for an outage of their zone.
fn full_zone(member: &Member, working: &[Candidate], view: &View) -> Option<Hold> {
    let (cluster, scope) = (&member.node.cluster, &member.node.key.namespace);
    let zones = || view.topology.zones.within(cluster, scope).filter(|(name, _)| !name.is_empty());
    let (_, zone) = zones().find(|(name, _)| **name == member.zone).filter(|_| zones().count() > 1)?;
    let beside = working
        .iter()
        .filter(|(_, other)| (&other.node.cluster, &other.node.key.namespace) == (cluster, scope))
        .count();
    let message = format!("One more Node at once could pass for an outage of zone {}.", member.zone);
    (beside > 0 && count(beside) >= view.world.zone_not_ready_limit(cluster, zone.nodes))
        .then(|| Hold::new(Guard::ShortCircuit, zone_subject(cluster, scope, &member.zone), message))
}
