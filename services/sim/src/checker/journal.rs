//! Reads each entry as it is committed.

use salve_planner::{Batch, Entry};
use salve_proto::wire::{Ask, CommandResult, Ending, Input, Note, Output, Record, Request, Ruling, Subject};
use salve_proto::{Name, OutcomeKind, Span, Timestamp, Verdict};

use super::guards::Admission;
use super::repairs::{Repair, Step};
use super::{Checker, Invariant, Issued};

/// Far more than any scenario needs. Only a loop gets here.
const COMMANDS_MAX: usize = 1500;
/// What a campaign needs.
const COMMANDS_A_HOST: usize = 6;
const RECORDS_AT_ONCE_MAX: usize = 300;
/// A deadline may fall between two turns of the planner.
const DECIDED_WITHIN: Span = Span::seconds(1);

impl Checker {
    pub fn committed(&mut self, entry: &Entry, planner: u32, now: Timestamp) {
        let batch = match Batch::decode(entry) {
            Ok(batch) => batch,
            Err(error) => return self.fail(Invariant::Journal, error.to_string()),
        };
        let (number, at) = (entry.end().number, batch.at);
        let sets_clock =
            batch.records.iter().any(|record| matches!(record, Record::Input(Input::ClockSet { .. })));
        if sets_clock {
            self.reach("journal's clock set");
            if at < self.head.1 {
                self.rulings.values_mut().for_each(|ruling| ruling.next_check = None);
            }
            for mirror in self.mirrors.values_mut() {
                let pools = mirror.pools.values_mut().filter_map(|pool| pool.short_circuited_until.as_mut());
                // The right time at which each was last short-circuited is lost, so no cool-down is demanded.
                pools
                    .chain(mirror.outage_until.values_mut())
                    .filter(|until| **until > at)
                    .for_each(|until| *until = Timestamp::default());
            }
        }
        if number != self.head.0 + 1 || at < self.head.1 && !sets_clock {
            self.fail(Invariant::Journal, format!("entry {number} at {at} follows {:?}", self.head));
        }
        self.head = (number, at);
        for pool in self
            .mirrors
            .values_mut()
            .flat_map(|mirror| mirror.pools.values_mut())
            .filter(|pool| pool.is_short_circuited)
        {
            pool.short_circuited_until = Some(at);
        }
        for mirror in self.mirrors.values_mut() {
            mirror.outage_until.extend(mirror.outages.iter().map(|zone| (zone.clone(), at)));
        }
        let outputs = batch.records.iter().filter(|record| matches!(record, Record::Output(_))).count();
        let hosts: usize = self.mirrors.values().map(|mirror| mirror.hosts.len()).sum();
        if outputs > RECORDS_AT_ONCE_MAX + hosts || self.issued.len() > COMMANDS_MAX + COMMANDS_A_HOST * hosts
        {
            self.fail(
                Invariant::Bounded,
                format!("{outputs} records at once, and {} commands in all", self.issued.len()),
            );
        }
        for record in &batch.records {
            match record {
                Record::Input(input) => self.input(input, planner, now),
                Record::Output(output) => self.output(output, at, now),
            }
            if planner != self.leader.1 {
                self.fail(Invariant::CommitFirst, format!("planner {planner} committed in another's epoch"));
            }
        }
        self.digest();
        self.note_short_circuits();
    }

    fn digest(&mut self) {
        for mirror in self.mirrors.values_mut() {
            mirror.digest();
        }
        for (subject, repair) in &mut self.repairs.0 {
            let rules = repair.pool.as_ref().and_then(|pool| self.mirrors.get(&subject.cluster)?.rules(pool));
            repair.must_drain &= rules.is_some_and(|rules| rules.drains);
        }
    }

    fn input(&mut self, input: &Input, planner: u32, now: Timestamp) {
        match input {
            Input::Epoch(epoch) => {
                self.trace(now, || format!("planner {planner} leads"));
                if *epoch <= self.leader.0 {
                    self.fail(Invariant::Journal, format!("epoch {epoch} follows epoch {}", self.leader.0));
                }
                self.leader = (*epoch, planner);
                for mirror in self.mirrors.values_mut() {
                    mirror.is_fresh = false;
                }
            }
            Input::Configure(config) => self.mode = config.mode,
            Input::Event { cluster, event } => {
                let mirror = self.mirrors.entry(cluster.clone()).or_default();
                mirror.apply(event);
                if !mirror.tap.recorded(event) {
                    self.fail(
                        Invariant::ViewOrder,
                        format!("{event:?} of {cluster} was recorded out of its turn"),
                    );
                }
            }
            Input::View { cluster, fresh } => {
                self.trace(now, || format!("{cluster} is {}", if *fresh { "fresh" } else { "stale" }));
                self.mirrors.entry(cluster.clone()).or_default().is_fresh = *fresh;
            }
            Input::Result(result) => self.result(result, "result", now),
            Input::Request(request) => self.request(request, now),
            Input::Checkpoint
            | Input::Tick
            | Input::Executor { .. }
            | Input::ExecutorSilence { .. }
            | Input::Disruption(_)
            | Input::DisruptionDropped(_)
            | Input::Branch(_)
            | Input::ClockSet { .. }
            | Input::Distrusted { .. }
            | Input::Rules(_) => {}
        }
    }

    fn request(&mut self, request: &Request, now: Timestamp) {
        self.trace(now, || format!("ASK {:?}", request.ask));
        self.requests.push(request.clone());
        match &request.ask {
            Ask::Pause { reach, until } => _ = self.pauses.insert(reach.clone(), *until),
            Ask::Resume(reach) => _ = self.pauses.remove(reach),
            Ask::Approve { target, until } => _ = self.approvals.insert(target.clone(), *until),
            Ask::Deny { target, .. } => _ = self.approvals.remove(target),
            Ask::Release(target) => {
                self.repairs.0.remove(target);
                self.turns.remove(target);
                self.give_hope(&target.cluster);
            }
            Ask::Reset(target) | Ask::Repair { target, .. } => self.give_hope(&target.cluster),
            Ask::Forget(_) | Ask::Campaign { .. } => {}
        }
    }

    /// A request that has made way may wait as long again, and none lasts longer than this.
    fn ask_again(&mut self, subject: &Subject) {
        let ask = Ask::Repair {
            target: subject.clone(),
            action: None,
            overrides: Vec::new(),
            until: self.head.1 + Span::minutes(5),
        };
        self.requests.push(Request { actor: Name::default(), reason: String::new(), ask });
    }

    fn give_hope(&mut self, cluster: &Name) {
        let pools = self.mirrors.get_mut(cluster).into_iter().flat_map(|mirror| mirror.pools.values_mut());
        for pool in pools {
            pool.hopeless_repairs.0 = 0;
        }
    }

    fn result(&mut self, result: &CommandResult, source: &str, now: Timestamp) {
        let CommandResult { action, target, outcome, message, .. } = result;
        self.trace(now, || format!("{source} {outcome}: {action} of {target}: {message}"));
        self.reach(&format!("{source} {outcome}"));
        let had_token = self.repairs.disruptive(target).is_some();
        if !self.repairs.answer(result) {
            return self.fail(
                Invariant::AtMostOnce,
                format!("a result was recorded for an old {action} of {target}"),
            );
        }
        let never_ran = had_token && self.repairs.disruptive(target).is_none();
        if let Some(mirror) = self.mirrors.get_mut(&result.cluster).filter(|_| never_ran) {
            mirror.tokens_full_at = mirror.tokens_full_at - self.cluster_rate.every;
        }
        if *outcome != OutcomeKind::Done {
            return;
        }
        self.approvals.remove(target);
        let mirror = self.mirrors.entry(target.cluster.clone()).or_default();
        let is_stillborn = self
            .issued
            .get(&result.id)
            .is_some_and(|issued| super::guards::is_for_stillborn(&issued.command));
        if let Some(pool) = mirror.pools.get_mut(crate::fleet::WORKERS).filter(|_| is_stillborn) {
            pool.hopeless_repairs = (pool.hopeless_repairs.0 + 1, self.head.1);
        }
    }

    fn output(&mut self, output: &Output, at: Timestamp, now: Timestamp) {
        self.digest();
        self.last_decided = now;
        match output {
            Output::Ruling(ruling) => self.ruling(ruling, at, now),
            Output::Note(Note::Observed(result)) => self.result(result, "observed", now),
            Output::Note(Note::Ended { subject, ending }) => self.ended(subject, *ending, now),
            Output::Note(note @ Note::Turn { subject, .. }) => {
                self.trace(now, || format!("{note:?}"));
                self.turns.insert(subject.clone());
                self.give_hope(&subject.cluster);
            }
            Output::Note(note @ Note::Concluded { subject, ending, .. }) => {
                self.trace(now, || format!("{note:?}"));
                self.reach(&format!("planned work {ending:?}").to_lowercase());
                if *ending == Ending::Maintained {
                    self.note_proof(subject);
                }
                if !self.repairs.0.contains_key(subject) {
                    self.turns.remove(subject);
                }
            }
            Output::Note(note) => self.trace(now, || format!("{note:?}")),
        }
    }

    fn ended(&mut self, subject: &Subject, ending: Ending, now: Timestamp) {
        self.trace(now, || format!("ended {ending:?}: {subject}"));
        self.reach(&format!("repair {ending:?}").to_lowercase());
        let Some(repair) = self.repairs.0.remove(subject) else {
            return self.fail(Invariant::OneRepair, format!("a repair of {subject} ended that was not open"));
        };
        if repair.steps.last().is_some_and(|step| step.outcome.is_none()) {
            self.fail(
                Invariant::OneRepair,
                format!("{subject} gave up its slot while its command could still run"),
            );
        }
        let had_turn = self.turns.remove(subject);
        match ending {
            Ending::Helped => self.helped(subject, &repair),
            Ending::Maintained => self.maintained(subject, &repair),
            Ending::GaveWay if !had_turn => self.ask_again(subject),
            _ => {}
        }
        if ending != Ending::Failed {
            self.give_hope(&subject.cluster);
        }
    }

    fn ruling(&mut self, ruling: &Ruling, at: Timestamp, now: Timestamp) {
        let Ruling { subject, verdict, finding, .. } = ruling;
        let detail = ruling.guard.map(|guard| guard.as_str()).or(ruling.action.as_deref()).unwrap_or(finding);
        let dry = if ruling.dry_run { " (dry run)" } else { "" };
        self.trace(now, || {
            format!("{verdict} {detail}{dry}: {} {subject}: {}", subject.cluster, ruling.message)
        });
        self.reach(&if ruling.dry_run { "dry run".to_owned() } else { format!("{verdict} {detail}") });
        match *verdict {
            Verdict::Resolve => _ = self.rulings.remove(subject),
            _ => _ = self.rulings.insert(subject.clone(), ruling.clone()),
        }
        self.has_escalated_in_turn |= *verdict == Verdict::Escalate && self.turns.contains(subject);
        if ruling.dry_run {
            self.turns.remove(subject);
        }
        let Some(command) = ruling.issued.as_ref().filter(|_| !ruling.dry_run).map(|issued| &issued.command)
        else {
            return;
        };
        let Some(admission) = Admission::new(self, command, at, now) else {
            return self.fail(Invariant::ViewOrder, format!("{subject} is in no cluster that was seen"));
        };
        let (objection, is_requested, pool) =
            (admission.objection(), admission.requested_overrides.is_some(), admission.pool());
        let (seen_until, _) = admission.mirror.tap.seen_until();
        let hosts = &admission.mirror.hosts;
        let members = hosts.values().map(|host| host.uid.clone()).collect();
        let boot = hosts.get(&subject.name).and_then(|host| host.boot);
        let starts = !command.restorative && self.repairs.disruptive(subject).is_none();
        if let Some((invariant, why)) = objection {
            self.fail(
                invariant,
                format!("{} of {subject} in {} was admitted although {why}", command.action, subject.cluster),
            );
        }
        self.planned_step(ruling, command, starts);
        if let Some(mirror) = self.mirrors.get_mut(&command.cluster).filter(|_| starts) {
            mirror.tokens_full_at = mirror.tokens_full_at.max(at) + self.cluster_rate.every;
        }
        let must_drain = pool.as_ref().is_some_and(|(_, rules)| rules.drains);
        let new = Repair {
            began: at,
            uid: command.uid.clone(),
            pool: pool.map(|(name, _)| name),
            must_drain,
            members,
            drains_since: None,
            is_proved: false,
            steps: Vec::new(),
        };
        let repair = self.repairs.0.entry(subject.clone()).or_insert(new);
        if command.action == "drain" {
            repair.drains_since.get_or_insert(at);
        }
        repair.steps.push(Step { command: command.clone(), boot, outcome: None });
        self.issued
            .insert(command.id, Issued { command: command.clone(), seen_until, is_requested, effects: 0 });
    }

    /// The leader has decided all that it will at this time, so every machine that is due has a decision.
    pub fn caught_up(&mut self, clock: Timestamp) {
        let undecided =
            self.mirrors.iter().filter(|(_, mirror)| mirror.is_whole()).find_map(|(cluster, mirror)| {
                let mut due = mirror.hosts.iter().filter(|(_, host)| {
                    !host.is_deleting
                        && host.due.is_some_and(|(_, due)| due + DECIDED_WITHIN < clock)
                        && mirror.rules(&host.pool).is_some()
                });
                let is_decided = |name: &Name| {
                    self.rulings.keys().any(|subject| subject.name == *name && subject.cluster == *cluster)
                };
                due.find(|(name, _)| !is_decided(name))
                    .map(|(name, _)| format!("{name} in {cluster} is past its timeout, and has no decision"))
            });
        if let Some(message) = undecided {
            self.fail(Invariant::Decided, message);
        }
    }
}
