//! A campaign's life, and the turns of its hosts.

use salve_proto::wire::campaign::{self, Change};
use salve_proto::wire::{Action, Ask, Ending, Playbook, Request, Ruling, Subject};
use salve_proto::{Name, Span, Timestamp, Verdict};

use crate::run::engine::Engine;
use crate::state::ledger::{Boot, Member, Progress, RepairRequest, Signature};
use crate::state::world::{World, hosts};

fn boot_of(member: &Member, world: &World) -> Option<Boot> {
    hosts::node(world.at(&member.node)?).map(Boot::of)
}

impl Engine {
    pub(super) fn change_campaign(&mut self, name: &Name, change: &Change, by: Signature, now: Timestamp) {
        self.schedule.subject(campaign::subject(name));
        if let Change::Start(spec) = change {
            let campaign = self.new_campaign(spec, by, now);
            return self.state.ledger.campaigns.start(name.clone(), campaign);
        }
        let Some(campaign) = self.state.ledger.campaigns.get_mut(name) else { return };
        self.schedule.subjects(campaign.with(Progress::Working).map(|(subject, _)| subject.clone()));
        match change {
            Change::Start(_) => {}
            Change::Pause => campaign.paused = Some(by),
            Change::Resume => {
                campaign.paused = None;
                if campaign.is_stopped() {
                    campaign.excused = campaign.count(Progress::Failed);
                }
            }
            Change::Cancel => {
                campaign.cancelled = Some(by);
                self.call_off(|people, command, _| {
                    command.effect.action() == Action::Drain
                        && people
                            .requests
                            .get(&command.target)
                            .is_some_and(|it| it.campaign.as_ref() == Some(name))
                });
            }
        }
    }

    pub(super) fn begin_turn(&mut self, name: &Name, subject: &Subject, now: Timestamp) {
        let Self { state, schedule, playbooks, .. } = self;
        let Some(campaign) = state.ledger.campaigns.get_mut(name) else { return };
        let Some(member) = campaign.members.get_mut(subject) else { return };
        (member.progress, member.began, member.turns) = (Progress::Working, Some(now), member.turns + 1);
        member.before = boot_of(member, &state.world);
        let (by, action, until) =
            (campaign.by.clone(), Some(campaign.spec.action.clone()), now + Span::FOREVER);
        let ask =
            Ask::Repair { target: subject.clone(), action: action.clone(), overrides: Vec::new(), until };
        let request = Request { actor: by.actor.clone(), reason: by.reason.clone(), ask };
        playbooks.get_mut(subject.playbook).asked(subject, &request, now, schedule);
        let wanted =
            RepairRequest { campaign: Some(name.clone()), ..RepairRequest::new(by, action, now, until) };
        state.ledger.people.requests.insert(subject.clone(), wanted);
        schedule.subjects([subject.clone(), campaign::subject(name)]);
        self.forget_setback(subject);
    }

    pub(super) fn pass_over(
        &mut self,
        name: &Name,
        subject: &Subject,
        progress: Progress,
        why: &str,
        now: Timestamp,
    ) {
        if let Some(member) =
            self.state.ledger.campaigns.get_mut(name).and_then(|it| it.members.get_mut(subject))
        {
            member.settle(progress, why.to_owned(), now);
        }
        self.schedule.subject(campaign::subject(name));
    }

    pub(super) fn conclude(&mut self, subject: &Subject, ending: Ending, why: &str, now: Timestamp) {
        let Some(request) = self.state.ledger.people.requests.get_mut(subject) else { return };
        request.concluded = Some((ending, why.to_owned()));
        self.forget_setback(subject);
        self.schedule.subject(subject.clone());
        if self.state.ledger.repairs.get(subject).is_none() {
            self.end_turn(subject, ending, None, now);
        }
    }

    /// Ends a campaign's request for this host, if it has one. `ending` is that of its repair.
    pub(super) fn end_turn(
        &mut self,
        subject: &Subject,
        ending: Ending,
        replacement: Option<Name>,
        now: Timestamp,
    ) {
        let ledger = &mut self.state.ledger;
        let Some(name) = ledger.people.requests.get(subject).and_then(|request| request.campaign.clone())
        else {
            return;
        };
        let concluded = ledger.people.requests.remove(subject).and_then(|request| request.concluded);
        let (ending, why) = concluded.unwrap_or_else(|| match (ending, &replacement) {
            (Ending::Helped, Some(_)) => (Ending::Maintained, String::new()),
            (Ending::Failed, Some(name)) => (Ending::Failed, format!("Its replacement, {name}, has failed.")),
            _ => (Ending::Abandoned, "It went in its turn, and nothing replaces it.".to_owned()),
        });
        let Some(campaign) = ledger.campaigns.get_mut(&name) else { return };
        if let Some(member) = campaign.members.get_mut(subject) {
            member.after = boot_of(member, &self.state.world).filter(|_| replacement.is_none());
            member.replacement = replacement;
        }
        campaign.end_turn(subject, ending, why, now);
        self.schedule.subjects([subject.clone(), campaign::subject(&name)]);
    }

    /// What a decision means to a campaign: its own, or one on a host in its turn.
    pub(super) fn note_in_campaign(&mut self, ruling: &Ruling, now: Timestamp) {
        let (subject, ledger) = (&ruling.subject, &mut self.state.ledger);
        if let Some(campaign) =
            ledger.campaigns.get_mut(&subject.name).filter(|_| subject.playbook == Playbook::Campaigns)
        {
            campaign.ended = (ruling.verdict == Verdict::Resolve).then_some(now);
        }
        let Some(name) = ledger.people.requests.get(subject).and_then(|request| request.campaign.clone())
        else {
            return;
        };
        self.schedule.subject(campaign::subject(&name));
        if ruling.verdict == Verdict::Escalate {
            self.pass_over(&name, subject, Progress::Failed, &ruling.message, now);
        } else if ruling.dry_run {
            self.conclude(subject, Ending::GaveWay, "It was put in observe mode in its turn.", now);
            self.end_turn(subject, Ending::GaveWay, None, now);
        }
    }
}
