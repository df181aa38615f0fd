//! Follows each incident through the period, and counts what comes of it.

use std::collections::{BTreeMap, BTreeSet};

use salve_engine::{Engine, is_fault};
use salve_proto::wire::{Action, Ask, Ending, Input, Note, Output, Playbook, Record, Ruling, Subject};
use salve_proto::{Guard, Name, Resolution, Timestamp, Verdict};

use super::durations::Spread;
use super::figures::{Answers, Fates, Held, Report};
use super::observed::Comparison;
use super::offenders::Offenders;
use super::repairs::RepairCounts;

/// A kubelet or a Job can be a caller of its own, so further ones are counted together.
const CALLERS_MAX: usize = 200;
const OTHER_CALLERS: Name = Name::new_static("(others)");

pub struct Tally {
    report: Report,
    open: BTreeMap<Subject, Followed>,
    repairs: RepairCounts,
    to_detect: Spread,
    to_repair: Spread,
    guards: BTreeMap<Guard, (u64, Fates)>,
    gate: BTreeMap<(Name, Name), Answers>,
    offenders: Offenders,
    comparison: Comparison,
}

#[derive(Default)]
struct Followed {
    /// Set once it has had a fault: the target, or a pod's workload.
    offender: Option<Subject>,
    fault_since: Option<Timestamp>,
    is_maintenance: bool,
    was_escalated: bool,
    /// The gate's last answer.
    answer: Option<Verdict>,
    held_by: BTreeSet<Guard>,
}

/// Its decisions are about one machine, pod or database, and not about the fleet.
fn repairs(playbook: Playbook) -> bool {
    matches!(playbook, Playbook::Machines | Playbook::Pods | Playbook::Mongodb | Playbook::Fdb)
}

impl Tally {
    /// `engine` stands at the start of the period.
    pub fn new(engine: &Engine, from: Timestamp, to: Timestamp) -> Self {
        let mut tally = Self {
            report: Report { from, to: to.max(from), ..Report::default() },
            open: BTreeMap::new(),
            repairs: RepairCounts::new(from, to),
            to_detect: Spread::default(),
            to_repair: Spread::default(),
            guards: BTreeMap::new(),
            gate: BTreeMap::new(),
            offenders: Offenders::default(),
            comparison: Comparison::default(),
        };
        for (ruling, _) in engine.rulings() {
            let followed = tally.follow(engine, from, ruling);
            followed.was_escalated = ruling.verdict == Verdict::Escalate;
            followed.answer = Some(ruling.verdict);
        }
        tally
    }

    /// `engine` has yet to apply the record.
    pub fn count(&mut self, engine: &Engine, now: Timestamp, record: &Record) {
        match record {
            Record::Output(Output::Ruling(ruling)) if ruling.verdict == Verdict::Resolve => {
                self.resolve(now, ruling, engine.resolution(ruling).unwrap_or(Resolution::Closed));
            }
            Record::Output(Output::Ruling(ruling)) => self.decide(engine, now, ruling),
            Record::Output(Output::Note(Note::Ended { subject, ending })) => {
                self.end_repair(engine, now, subject, *ending);
            }
            Record::Input(Input::Event { cluster, event }) => {
                self.comparison.saw(engine, now, cluster, event)
            }
            Record::Input(Input::Request(request)) => match &request.ask {
                Ask::Release(subject) => self.end_repair(engine, now, subject, Ending::Abandoned),
                Ask::Forget(cluster) => {
                    let there = self.open.keys().filter(|subject| subject.cluster == *cluster);
                    for subject in Vec::from_iter(there.cloned()) {
                        self.end_repair(engine, now, &subject, Ending::Abandoned);
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn follow(&mut self, engine: &Engine, now: Timestamp, ruling: &Ruling) -> &mut Followed {
        let subject = &ruling.subject;
        self.comparison.decided(now, ruling);
        let followed = self.open.entry(subject.clone()).or_default();
        followed.is_maintenance = ruling.finding == "maintenance";
        if followed.offender.is_none() && is_fault(subject, &ruling.finding) {
            let workload = engine.workload_of(subject).filter(|_| subject.playbook == Playbook::Pods);
            followed.offender = Some(workload.unwrap_or_else(|| subject.clone()));
            let can_be_assessed = repairs(subject.playbook) && ruling.finding != "internal-error";
            followed.fault_since =
                ruling.fault_since.or_else(|| can_be_assessed.then(|| engine.fault_since(subject, now))?);
        }
        followed.held_by.extend(ruling.guard.filter(|_| repairs(subject.playbook)));
        followed
    }

    fn decide(&mut self, engine: &Engine, now: Timestamp, ruling: &Ruling) {
        let had_fault = self.open.get(&ruling.subject).is_some_and(|followed| followed.offender.is_some());
        let followed = self.follow(engine, now, ruling);
        let (offender, fault_since) = (followed.offender.clone(), followed.fault_since);
        let is_new_answer = followed.answer.replace(ruling.verdict) != Some(ruling.verdict);
        if ruling.verdict == Verdict::Escalate && !std::mem::replace(&mut followed.was_escalated, true) {
            self.report.incidents.escalated += 1;
        }
        if let Some(offender) = offender.filter(|_| !had_fault) {
            self.report.incidents.opened += 1;
            if ruling.subject.playbook != Playbook::Stuck {
                self.offenders.of(&offender).incidents += 1;
            }
            // A fault whose start is not known is dated to its first decision.
            if let Some(since) = fault_since.filter(|since| *since < now && repairs(ruling.subject.playbook))
            {
                self.to_detect.add(now - since);
            }
        }
        if ruling.subject.playbook == Playbook::Gate && (is_new_answer || ruling.reservation.is_some()) {
            self.answer(ruling);
        }
    }

    fn answer(&mut self, ruling: &Ruling) {
        let Some(mut key) = ruling.actor.clone().zip(ruling.action.clone()) else { return };
        if self.gate.len() >= CALLERS_MAX && !self.gate.contains_key(&key) {
            key.0 = OTHER_CALLERS;
        }
        let answers = self.gate.entry(key).or_default();
        match ruling.verdict {
            Verdict::Act => answers.granted += 1,
            Verdict::Hold if ruling.dry_run => answers.would_refuse += 1,
            Verdict::Hold => answers.refused += 1,
            _ => {}
        }
    }

    fn resolve(&mut self, now: Timestamp, ruling: &Ruling, resolution: Resolution) {
        self.comparison.resolved(now, &ruling.subject, resolution == Resolution::Removed);
        let Some(followed) = self.open.remove(&ruling.subject) else { return };
        if let Some(since) = followed.fault_since.filter(|_| resolution == Resolution::Repaired) {
            self.to_repair.add(now - since);
        }
        self.count_fate(&followed, |fates| fates.count(resolution));
    }

    fn count_fate(&mut self, followed: &Followed, count: impl Fn(&mut Fates)) {
        if followed.offender.is_some() {
            count(&mut self.report.incidents.fates);
        }
        for guard in &followed.held_by {
            let (held, fates) = self.guards.entry(*guard).or_default();
            *held += 1;
            count(fates);
        }
    }

    fn end_repair(&mut self, engine: &Engine, now: Timestamp, subject: &Subject, ending: Ending) {
        let Some(action) = engine.repair_under_way(subject) else { return };
        let followed = self.open.get(subject);
        if followed.is_some_and(|followed| followed.is_maintenance) {
            return self.report.maintenance.count(ending);
        }
        let offender = followed.and_then(|followed| followed.offender.as_ref());
        // A healthy primary makes way for the repair of its host, which is counted by itself.
        if action == Action::StepDown && offender.is_none() {
            return;
        }
        self.repairs.count(now, action, ending);
        if let Some(offender) = offender {
            self.offenders.of(offender).repairs += 1;
        }
    }

    /// `engine` stands at the end of the period.
    pub fn finish(mut self, engine: &Engine) -> Report {
        let mut under_way = 0;
        for (subject, followed) in std::mem::take(&mut self.open) {
            self.count_fate(&followed, |fates| fates.open += 1);
            under_way += u64::from(!followed.is_maintenance && engine.repair_under_way(&subject).is_some());
        }
        let (repairs, timeline) = self.repairs.finish(under_way);
        let held = |(guard, (held, fates))| Held { guard, held, fates };
        let answers = |((caller, action), answers): ((Name, Name), _)| Answers {
            caller: caller.into(),
            action: action.into(),
            ..answers
        };
        Report {
            repairs,
            timeline,
            time_to_detect: self.to_detect.finish(),
            time_to_repair: self.to_repair.finish(),
            guards: self.guards.into_iter().map(held).collect(),
            gate: self.gate.into_iter().map(answers).collect(),
            repeat_offenders: self.offenders.finish(),
            observed: self.comparison.finish(),
            ..self.report
        }
    }
}
