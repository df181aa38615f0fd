//! One subject's turn: from its playbook's assessment to a decision, a note, or a rest.

use salve_proto::wire::{
    Action, Class, Command, Ending, FLEET, Issued, Mode, Note, Output, Playbook, Ruling, Subject, numbers,
};
use salve_proto::{Guard, Name, OutcomeKind, Span, Timestamp, Verdict};
use uuid::Uuid;

use super::gate;
use crate::contract::View;
use crate::guards::{Clearance, Proposal, row_of};
use crate::model::{Assessment, Hold, MAINTENANCE, Next, REQUESTED, Step, soonest};
use crate::run::engine::Engine;
use crate::run::registry::Playbooks;
use crate::state::ledger::{Incident, REMOVED, Taken, is_fault};

const DISRUPTIVE_EXPIRY: Span = Span::seconds(15);
const RESTORATIVE_EXPIRY: Span = Span::minutes(2);
/// Longer than any executor works on one command.
const OUTCOME_TIMEOUT: Span = Span::minutes(5);
const SUSTAINED_HEALTH: Span = Span::seconds(30);
/// A member that is Ready again may be counted as it was by the others' last status.
const SUCCESSOR_SETTLES: Span = Span::seconds(10);
/// How long a finished step may take to show in the watcher's view.
const ECHO: Span = Span::seconds(30);
const UNFINISHED_PAUSE: Span = Span::seconds(5);
/// After a takeover, decisions stand while the first heartbeats arrive.
const TAKEOVER_GRACE: Span = Span::seconds(30);
/// A long queue would otherwise get a new decision each time slots and tokens trade places as the limit.
const PACING_REVIEW: Span = Span::minutes(5);
const DATABASE_REVIEW: Span = Span::seconds(30);
/// Longer than a hold takes to escalate, so that a command that never gets through reaches a person.
const SETBACK_WAIT_MAX: Span = Span::minutes(20);

pub enum Turn {
    Record(Output),
    Rest { until: Option<Timestamp>, hold: Option<Hold> },
}

fn rest(until: Option<Timestamp>) -> Turn {
    Turn::Rest { until, hold: None }
}

fn note(note: Note) -> Turn {
    Turn::Record(Output::Note(note))
}

fn record(ruling: Ruling) -> Turn {
    Turn::Record(Output::Ruling(Box::new(ruling)))
}

fn is_pacing(ruling: &Ruling) -> bool {
    ruling.guard.and_then(row_of).is_some_and(|row| row.paces)
}

pub fn assess(playbooks: &Playbooks, view: &View) -> Assessment {
    let subject = view.subject;
    match view.world.view_of(&subject.cluster) {
        None if subject.cluster != FLEET => Next::Gone.into(),
        Some(seen) if !seen.ever_fresh && subject.playbook != Playbook::Fleet => Next::Gone.into(),
        _ => playbooks.get(subject.playbook).assess(subject, view),
    }
}

pub struct Decider<'a> {
    engine: &'a Engine,
    view: View<'a>,
    subject: &'a Subject,
    incident: Option<&'a Incident>,
    pub assessment: Assessment,
    mode: Mode,

    seq: u64,
}

impl<'a> Decider<'a> {
    /// `seq` is the position that its record would have.
    pub fn new(engine: &'a Engine, subject: &'a Subject, seq: u64, now: Timestamp) -> Self {
        let mut view = engine.view(subject, now);
        let mut assessment = assess(&engine.playbooks, &view);
        if let Some((finding, held)) = assessment.finding.as_mut().zip(assessment.quotes_hold_of.as_ref()) {
            let recorded = || Some(view.ledger.incidents.get(held)?.current.ruling.message.clone());
            let reason = Decider::new(engine, held, 0, now).newer_reason().or_else(recorded);
            finding.message = format!("{} {}", finding.message, reason.unwrap_or_default());
        }
        let mode = view.world.mode_for(&subject.cluster, subject.playbook, assessment.mode);
        // A reservation is real in any mode.
        view.dry_run = mode == Mode::Observe && subject.playbook != Playbook::Gate;
        Self { engine, view, subject, incident: view.ledger.incidents.get(subject), assessment, mode, seq }
    }

    /// For a subject that its playbook cannot assess.
    pub fn unassessed(engine: &'a Engine, subject: &'a Subject, seq: u64, now: Timestamp) -> Self {
        let view = engine.view(subject, now);
        let incident = view.ledger.incidents.get(subject);
        Self { engine, view, subject, incident, assessment: Assessment::default(), mode: Mode::Observe, seq }
    }

    /// Its turn then gives the decision in today's words, even where the recorded one stands.
    pub fn without_incident(self) -> Self {
        Self { incident: None, ..self }
    }

    /// A hold stands while its guard and cause do, so its record can give a reason that has since given way to another.
    pub fn newer_reason(&self) -> Option<String> {
        let recorded = &self.incident?.current.ruling;
        let Turn::Rest { hold: Some(hold), .. } = self.turn() else { return None };
        (recorded.verdict == Verdict::Hold && hold.message != recorded.message).then_some(hold.message)
    }

    pub fn turn(&self) -> Turn {
        if let Some(asked) = self.view.ledger.gate.asked(self.subject, self.view.now) {
            let question = self.ruling(Verdict::Act, self.explained(""));
            return record(gate::answer(self.engine, &asked.disruption, question, self.view.now));
        }
        let next = &self.assessment.next;
        if let Some(open) = self.view.repair().and_then(|repair| repair.last()).filter(|last| last.is_open())
        {
            return self.await_outcome(open);
        }
        if let Some(turn) = self.while_stale().or_else(|| self.close_earlier_life()) {
            return turn;
        }
        let is_recovering = self.incident.is_some_and(|incident| incident.healthy_since.is_some());
        match next {
            Next::Healthy => self.end(Ending::Helped).unwrap_or_else(|| self.recover()),
            Next::Gone => self.end(Ending::Abandoned).unwrap_or_else(|| self.resolve_gone()),
            Next::End(ending) => self.end(*ending).unwrap_or(rest(None)),
            Next::Conclude(ending, why) => {
                note(Note::Concluded { subject: self.subject.clone(), ending: *ending, why: why.clone() })
            }
            _ if is_recovering => note(Note::Recovering { subject: self.subject.clone(), healthy: false }),
            Next::Wait | Next::Observed(..) => rest(None),
            Next::Step(step) => self.step(step),
            Next::Hold(hold) => self.hold(hold.clone(), hold.action, Clearance::default()),
            Next::Escalate(escalation) => self.escalate(Ruling {
                numbers: escalation.numbers.clone(),
                ..self.escalation(&escalation.message)
            }),
        }
    }

    /// A timeout escalates and frees nothing: only the world, or a person, can say what happened.
    fn await_outcome(&self, step: &Taken) -> Turn {
        let is_unknown = step.outcome == Some(OutcomeKind::Unknown);
        let is_fresh = self.view.world.is_fresh(&self.subject.cluster);
        let due = step.updated + OUTCOME_TIMEOUT;
        match &self.assessment.next {
            Next::Observed(outcome, message)
                if is_fresh && (*outcome == OutcomeKind::Done || is_unknown && *outcome != OutcomeKind::Unknown) =>
            {
                note(Note::Observed(Box::new(step.command.result(*outcome, message))))
            }
            Next::End(ending) if is_fresh && is_unknown => note(Note::Ended { subject: self.subject.clone(), ending: *ending }),
            _ if self.view.now < due => rest(Some(due)),
            _ => self.escalate(self.escalation(&format!(
                "It is not known what came of {}, sent at {}, so the repair keeps its slot. Check that the executor \
                 in {} is running, look at the target, and free the slot with `salve release {} --reason ...`.",
                step.command.action, step.began, step.command.cluster, self.subject.arguments()
            ))),
        }
    }

    /// What a stale view shows may be long over, so it ends nothing and pages nobody.
    fn while_stale(&self) -> Option<Turn> {
        let seen = self
            .view
            .world
            .view_of(&self.subject.cluster)
            .filter(|_| self.subject.playbook != Playbook::Fleet)?;
        let grace = seen.stale_since? + TAKEOVER_GRACE;
        let current = self.incident.map(|incident| incident.current.ruling.verdict);
        match (&self.assessment.next, current) {
            (_, Some(Verdict::Escalate)) => Some(rest(None)),
            (_, Some(_)) if seen.taken_over && self.view.now < grace => Some(rest(Some(grace))),
            (Next::Step(_) | Next::Hold(_), _) => None,
            (Next::Escalate(_), None) if self.subject.playbook != Playbook::Stuck => {
                let hold = self.view.stale_cluster(&self.subject.cluster)?;
                Some(self.hold(hold, None, Clearance::default()))
            }
            _ => Some(rest(None)),
        }
    }

    fn close_earlier_life(&self) -> Option<Turn> {
        let (earlier, now) = (&self.incident?.current.ruling.uid, &self.assessment.uid);
        let was_replaced =
            self.view.repair().is_none() && earlier != now && !earlier.is_empty() && !now.is_empty();
        was_replaced.then(|| {
            match self.assessment.why_over.filter(|_| self.subject.playbook == Playbook::Fleet) {
                Some(why) => self.resolve(why, false),
                None => self.resolve("Another object has taken its name.", true),
            }
        })
    }

    fn end(&self, ending: Ending) -> Option<Turn> {
        self.view.repair().map(|_| note(Note::Ended { subject: self.subject.clone(), ending }))
    }

    fn recover(&self) -> Turn {
        let Some(incident) = self.incident else { return rest(None) };
        let is_settled = incident.ending == Some(Ending::Helped)
            || incident.current.ruling.finding == MAINTENANCE
            || self.subject.playbook == Playbook::Stuck;
        let lasts =
            if self.subject.playbook == Playbook::Gate { SUCCESSOR_SETTLES } else { SUSTAINED_HEALTH };
        match incident.healthy_since.map(|since| since + lasts) {
            None => note(Note::Recovering { subject: self.subject.clone(), healthy: true }),
            Some(due) if self.view.now < due && !is_settled => rest(Some(due)),
            Some(_) => self.resolve(self.assessment.why_over.unwrap_or("The finding is over."), false),
        }
    }

    fn resolve_gone(&self) -> Turn {
        if self.assessment.uid.is_empty() && self.assessment.why_over.is_none() {
            self.resolve("It is gone.", true)
        } else {
            self.resolve(self.assessment.why_over.unwrap_or("No policy covers it now."), false)
        }
    }

    fn resolve(&self, why: &str, removed: bool) -> Turn {
        let Some(incident) = self.incident else { return rest(None) };
        let repair = match incident.ending {
            Some(Ending::Helped) => " Its repair succeeded.",
            Some(Ending::Failed) => " Its repair did not help.",
            Some(Ending::Unproved) => " It recovered before its repair was seen to happen.",
            _ => "",
        };
        let last = &incident.current.ruling;
        let planned =
            self.view.ledger.campaigns.account_of(self.subject).filter(|_| last.finding == MAINTENANCE);
        record(Ruling {
            resolution: Some(incident.resolution(removed)),
            fault_since: last.fault_since,
            uid: last.uid.clone(),
            finding: last.finding.clone(),
            numbers: numbers(removed.then_some((REMOVED, 1))),
            ..self.ruling(Verdict::Resolve, planned.unwrap_or_else(|| format!("{why}{repair}")))
        })
    }

    fn step(&self, step: &Step) -> Turn {
        if let Some(due) = self.too_soon_to_repeat(step) {
            return rest(Some(due));
        }
        let act = Ruling {
            action: Some(Name::new_static(step.action().as_str())),
            ..self.ruling(Verdict::Act, self.explained(&step.message))
        };
        // A dry run has had its turn, and a new request is a new question.
        if act.dry_run && self.stands(&act) && self.view.request().is_none() {
            return rest(None);
        }
        if let Some(turn) = self.after_setback(step) {
            return turn;
        }
        let proposal = Proposal {
            view: &self.view,
            playbooks: &self.engine.playbooks,
            budgets: self.engine.playbooks.budgets(),
            step,
            uid: &act.uid,
            finding: &act.finding,
            policy: act.policy.as_ref(),
            mode: self.mode,
        };
        let mut clearance = Clearance::of(&proposal, self.engine.sabotaged);
        match clearance.hold.take() {
            Some(hold) if clearance.gives_up => self.escalate(Ruling {
                action: act.action,
                cause: Some(hold.cause),
                numbers: hold.numbers,
                checks: clearance.checks,
                ..self.escalation(&hold.message)
            }),
            Some(hold) => self.hold(hold, Some(step.action()), clearance),
            None => record(self.issue(act, step, clearance)),
        }
    }

    fn too_soon_to_repeat(&self, step: &Step) -> Option<Timestamp> {
        // Another step may have cut in before this one's effect showed. Protection waits for none but its own.
        let earlier = self.view.repair()?.steps.iter().rev();
        let mut earlier = earlier.take(if step.class() == Class::Protective { 1 } else { usize::MAX });
        let last = earlier.find(|taken| taken.command.effect == step.effect)?;
        let wait = if last.outcome == Some(OutcomeKind::Unfinished) { UNFINISHED_PAUSE } else { ECHO };
        soonest(self.view.now, [Some(last.updated + wait)])
    }

    fn after_setback(&self, step: &Step) -> Option<Turn> {
        let setback = self.incident?.setback.as_ref()?;
        let wait = (Span::seconds(1) * 2u64.saturating_pow(setback.count - 1)).min(SETBACK_WAIT_MAX);
        let due = soonest(self.view.now, [Some(setback.last + wait)])?;
        // A refusal usually means that the executor saw a recovery which the watcher is about to report.
        if !setback.failed && !setback.needs_person && setback.count < 3 {
            return Some(rest(Some(due)));
        }
        let what = if setback.failed { "failed" } else { "was refused" };
        let message = format!(
            "The last command {what}: {}. Trying again in {wait}.",
            setback.message.trim_end_matches('.')
        );
        let hold = Hold::new(Guard::Futile, self.subject.clone(), message)
            .with(numbers([("setbacks", setback.count)]));
        Some(self.hold(hold.until(due), Some(step.action()), Clearance::default()))
    }

    fn issue(&self, mut act: Ruling, step: &Step, clearance: Clearance) -> Ruling {
        let restorative = !step.is_disruptive();
        let command = Command {
            id: act.id,
            cluster: step.cluster.clone().unwrap_or_else(|| self.subject.cluster.clone()),
            target: self.subject.clone(),
            uid: act.uid.clone(),
            action: Name::new_static(step.action().as_str()),
            restorative,
            effect: step.effect.clone(),
            expires: self.view.now + if restorative { RESTORATIVE_EXPIRY } else { DISRUPTIVE_EXPIRY },
        };
        let circuit = clearance.checks.iter().find(|check| check.guard == Guard::ShortCircuit);
        act.numbers = circuit.map(|check| check.numbers.clone()).unwrap_or_default();
        act.evidence.extend(clearance.signed.as_ref().map(|by| by.seq));
        act.actor = clearance.signed.map(|by| by.actor);
        act.checks = clearance.checks;
        act.issued = Some(Box::new(Issued { command, claims: clearance.claims, tokens: clearance.tokens }));
        act
    }

    fn hold(&self, hold: Hold, action: Option<Action>, clearance: Clearance) -> Turn {
        let now = self.view.now;
        let review = clearance.vetoed.then(|| now + DATABASE_REVIEW);
        let ruling = Ruling {
            action: action.map(|action| Name::new_static(action.as_str())),
            guard: Some(hold.guard),
            cause: Some(hold.cause.clone()),
            numbers: hold.numbers.clone(),
            checks: clearance.checks,
            actor: hold.actor.clone(),
            next_check: soonest(now, [hold.until, review, self.assessment.recheck]),
            ..self.ruling(Verdict::Hold, hold.message.clone())
        };

        let still_queued = self.incident.map(|incident| &incident.current).and_then(|current| {
            let is_same_step =
                current.ruling.action == ruling.action && current.ruling.dry_run == ruling.dry_run;
            let both_pace = is_same_step && is_pacing(&ruling) && is_pacing(&current.ruling);
            soonest(now, [both_pace.then(|| current.time + PACING_REVIEW)])
        });
        let stands = self.stands(&ruling);
        if !stands && still_queued.is_none() {
            return record(ruling);
        }

        let until =
            soonest(now, [hold.until.filter(|_| !hold.in_turn), review, still_queued.filter(|_| !stands)]);
        Turn::Rest { until, hold: Some(hold) }
    }

    fn escalation(&self, advice: &str) -> Ruling {
        self.ruling(Verdict::Escalate, self.explained(advice))
    }

    fn escalate(&self, ruling: Ruling) -> Turn {
        // A stop for futility lifts when its scope is reset.
        let hold = ruling.cause.clone().map(|scope| Hold::new(Guard::Futile, scope, ""));
        if self.stands(&ruling) { Turn::Rest { until: None, hold } } else { record(ruling) }
    }

    /// Whether the current decision already says this. Counts alone make no new decision, but another pool or
    /// budget does, or the record would give a reason that is no longer true.
    fn stands(&self, new: &Ruling) -> bool {
        self.incident.map(|incident| &incident.current.ruling).is_some_and(|current| {
            (&current.finding, current.verdict, &current.action, current.guard)
                == (&new.finding, new.verdict, &new.action, new.guard)
                && (new.verdict == Verdict::Escalate
                    || current.dry_run == new.dry_run && (current.cause == new.cause || is_pacing(new)))
        })
    }

    fn explained(&self, sentence: &str) -> String {
        let finding = self.assessment.finding.as_ref().map_or("", |finding| &finding.message);
        format!("{finding} {sentence}").trim().to_owned()
    }

    /// It stays as the incident's first decision on a fault gave it, since later findings date from later changes.
    pub fn fault_since(&self) -> Option<Timestamp> {
        let recorded = self.incident.and_then(|incident| incident.current.ruling.fault_since);
        recorded.or_else(|| {
            let fault = self.assessment.finding.as_ref().filter(|it| is_fault(self.subject, &it.name))?;
            Some(fault.since.min(self.view.now))
        })
    }

    pub(super) fn ruling(&self, verdict: Verdict, message: String) -> Ruling {
        let Assessment { uid, finding, .. } = &self.assessment;
        let (finding, last) = (finding.as_ref(), self.incident.map(|incident| &incident.current.ruling));
        let id = self.engine.decision_id(self.seq);
        let uid = last.map(|last| &last.uid).filter(|_| uid.is_empty()).unwrap_or(uid);
        let name = finding.map(|finding| &finding.name).or(last.map(|last| &last.finding));
        let unprompted = if self.view.request().is_some() { REQUESTED } else { "left-over" };
        let mut evidence = finding.map(|finding| finding.evidence.clone()).unwrap_or_default();
        evidence.sort_unstable();
        evidence.dedup();
        let incident = self.view.ledger.incidents.id_for(self.subject, uid, self.view.now);
        Ruling {
            id,
            incident: incident.unwrap_or_else(|| Uuid::new_v5(&id, b"incident")),
            subject: self.subject.clone(),
            uid: uid.clone(),
            finding: name.cloned().unwrap_or(Name::new_static(unprompted)),
            verdict,
            action: None,
            guard: None,
            cause: None,
            numbers: Vec::new(),
            checks: Vec::new(),
            policy: finding
                .map_or_else(|| last.and_then(|last| last.policy.clone()), |finding| finding.policy.clone()),
            dry_run: self.view.dry_run,
            evidence,
            message,
            actor: None,
            next_check: None,
            issued: None,
            reservation: None,
            fault_since: self.fault_since(),
            resolution: None,
        }
    }
}
