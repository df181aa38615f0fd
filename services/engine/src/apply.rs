//! Folds records into the state. Recovery runs only this half, so it holds whichever rules wrote the journal.

use std::collections::BTreeMap;

use salve_proto::wire::{
    Body, CommandResult, Config, Ending, Event, Feed, Input, Issued, Key, Kind, Note, Output, Playbook,
    Record, Ruling, Subject,
};
use salve_proto::{Name, OutcomeKind, Timestamp, Verdict};

use crate::Engine;
use crate::fleet::invalid_subject;
use crate::ledger::{GateState, Recorded, Repair, Setback, Taken, stuck_subject};
use crate::people::Wish;
use crate::world::{Change, Cluster, FeedState, Seen};

impl Engine {
    pub fn apply(&mut self, seq: u64, now: Timestamp, record: &Record) {
        self.ledger.expire(now, &mut self.schedule);
        match record {
            Record::Input(input) => self.apply_input(seq, now, input),
            Record::Output(Output::Ruling(ruling)) => self.apply_ruling(seq, now, ruling),
            Record::Output(Output::Note(note)) => self.apply_note(now, note),
        }
    }

    fn apply_input(&mut self, seq: u64, now: Timestamp, input: &Input) {
        match input {
            Input::Epoch(epoch) => {
                self.epoch = *epoch;
                self.outbox.clear();
                let fresh = self.world.clusters.values_mut().filter(|cluster| cluster.sight.is_fresh());
                fresh.for_each(|cluster| {
                    (cluster.sight.stale_since, cluster.sight.taken_over) = (Some(now), true)
                });
                self.checkpoint(now);
            }
            Input::Checkpoint => self.checkpoint(now),
            Input::Tick => {}
            Input::Configure(config) => self.configure(seq, config),
            Input::Event { cluster, event } => self.apply_event(seq, now, cluster, event),
            Input::View { cluster, fresh } => {
                let sight = &mut self.world.cluster_mut(cluster, now).sight;
                sight.stale_since = if *fresh { None } else { sight.stale_since.or(Some(now)) };
                sight.ever_fresh |= fresh;
                sight.taken_over = false;
                if *fresh {
                    self.drop_unwatched_nodes(now, cluster);
                }
                self.wake_cluster(cluster);
            }
            Input::Result(result) => self.apply_result(now, result),
            Input::Request(request) => self.apply_request(seq, now, request),
        }
    }

    fn checkpoint(&mut self, now: Timestamp) {
        self.ledger.prune(now);
        self.world.drop_unused_labels();
        self.restart_schedule();
    }

    fn configure(&mut self, seq: u64, config: &Config) {
        let same_policies = self.world.has_policies_of(config);
        if same_policies && self.world.mode == config.mode {
            return;
        }
        if config.mode < self.world.mode {
            self.call_off(|_, _, _| true);
        }
        self.world.mode = config.mode;
        if !same_policies {
            self.world
                .set_files(config.policies.iter().map(|policy| Seen { object: policy.clone().into(), seq }));
            self.reindex();
        }
        self.ledger.discard_rehearsals();
        self.restart_schedule();
    }

    fn apply_event(&mut self, seq: u64, now: Timestamp, cluster: &Name, event: &Event) {
        let sight = &mut self.world.cluster_mut(cluster, now).sight;
        let (key, new) = match event {
            Event::Upsert(object) => (object.meta.key(), Some(Seen { object: object.clone(), seq })),
            Event::Delete(key) => (key.clone(), None),
            Event::Started => {
                sight.feeds.clear();
                sight.stale_since = sight.stale_since.or(Some(now));
                return self.wake_cluster(cluster);
            }
            Event::ListBegin(feed) => {
                sight.feeds.insert(feed.clone(), FeedState::Listing(BTreeMap::new()));
                return;
            }
            Event::ListEnd(feed) => return self.swap_in(now, cluster, feed),
            Event::Lost { feed, cause } => {
                let since = sight.lost().find(|(lost, _)| *lost == feed).map_or(now, |(_, since)| since);
                sight.feeds.insert(feed.clone(), FeedState::Lost { cause: cause.clone(), since });
                return self.wake_cluster(cluster);
            }
        };
        match (sight.listing_for(key.kind, &key.namespace), new) {
            (Some(listing), Some(new)) => _ = listing.insert(key, new),
            (Some(listing), None) => _ = listing.remove(&key),
            (None, new) => self.observe(now, cluster, &key, new, false),
        }
    }

    /// No list would ever remove the Nodes of a workload cluster that went while the watcher was down.
    fn drop_unwatched_nodes(&mut self, now: Timestamp, cluster: &Name) {
        let Cluster { objects, sight, .. } = &*self.world.cluster_mut(cluster, now);
        let is_unwatched =
            |scope: &&Name| !scope.is_empty() && !sight.feeds.contains_key(&Feed::within(Kind::Node, scope));
        let nodes = objects
            .namespaces(Kind::Node)
            .filter(is_unwatched)
            .flat_map(|scope| objects.within(Kind::Node, scope));
        for key in nodes.map(|node| node.meta.key()).collect::<Vec<_>>() {
            self.put(cluster, &key, None, Some(now), true);
        }
    }

    fn swap_in(&mut self, now: Timestamp, cluster: &Name, feed: &Feed) {
        let known = self.world.cluster_mut(cluster, now);
        let Some(state) = known.sight.feeds.get_mut(feed) else { return };
        let FeedState::Listing(listed) = state else { return };
        let listed = std::mem::take(listed);
        *state = FeedState::Listed;
        let keys = known
            .objects
            .all(feed.kind)
            .map(|object| object.meta.key())
            .chain(known.sight.invalid.keys().cloned());
        let gone: Vec<Key> =
            keys.filter(|key| feed.covers(key.kind, &key.namespace) && !listed.contains_key(key)).collect();
        let is_fresh = known.sight.is_fresh();
        gone.iter().rev().for_each(|key| self.observe(now, cluster, key, None, true));
        listed.into_iter().for_each(|(key, new)| self.observe(now, cluster, &key, Some(new), true));
        if is_fresh {
            self.wake_cluster(cluster);
        }
    }

    fn observe(&mut self, now: Timestamp, cluster: &Name, key: &Key, new: Option<Seen>, listed: bool) {
        let invalid = &mut self.world.cluster_mut(cluster, now).sight.invalid;
        match new {
            Some(new) if matches!(new.body, Body::Invalid { .. }) => {
                invalid.insert(key.clone(), new);
                self.schedule.subject(invalid_subject(cluster, key));
                return self.wake_cluster(cluster);
            }
            _ if invalid.remove(key).is_some() => self.wake_cluster(cluster),
            _ => {}
        }
        self.put(cluster, key, new, Some(now), listed);
    }

    /// Stores or removes one object. `now` is `None` when it is only being indexed again.
    pub(crate) fn put(
        &mut self,
        cluster: &Name,
        key: &Key,
        new: Option<Seen>,
        now: Option<Timestamp>,
        listed: bool,
    ) {
        let old = self.world.objects(cluster).at(key);
        if old.map(|old| &old.object) == new.as_ref().map(|new| &new.object) {
            return;
        }
        let old = old.cloned();
        let new = new.map(|new| self.world.compact(cluster, new, old.as_ref()));
        let Some(newest) = new.as_ref().or(old.as_ref()) else { return };
        let change = Change { cluster, old: old.as_ref(), new: new.as_ref(), meta: &newest.meta, listed };
        let Self { world, playbooks, schedule, .. } = self;
        playbooks.each_mut(|rules| rules.before(&change, world, schedule));
        world.commit(&change);
        playbooks.each_mut(|rules| rules.after(&change, world, schedule));
        let Some(now) = now else { return };
        playbooks.each_mut(|rules| rules.remember(&change, now, world, schedule));
        if key.kind == Kind::FleetPolicy {
            self.ledger.discard_rehearsals();
            self.wake_incidents();
        }
        // No pool is counted for a policy that a file stands in for, but its pause holds.
        let is_shadowed = self.world.files.has(key.kind) && self.world.stand_in(&newest.meta).is_some();
        if is_shadowed || matches!(key.kind, Kind::FleetPolicy | Kind::FreezeWindow | Kind::Brake) {
            self.wake_cluster(cluster);
        }
    }

    fn apply_ruling(&mut self, seq: u64, now: Timestamp, ruling: &Ruling) {
        let subject = &ruling.subject;
        let current = Recorded { seq, time: now, ruling: Ruling { issued: None, ..ruling.clone() } };
        let (before, causes) = self.ledger.incidents.record(current);
        for stuck in causes {
            self.playbooks.fleet.holds_changed(&stuck, &mut self.schedule);
            self.schedule.subject(stuck);
        }
        if let Some(before) = before.filter(|before| before.current.ruling.verdict == Verdict::Escalate)
            && let Some(scope) = &before.current.ruling.cause
        {
            self.ledger.attempts.stood_down(scope, subject, before.healthy_since.is_some(), now);
            self.schedule.waiters(scope);
        }
        match (ruling.verdict, &ruling.cause, &ruling.issued) {
            (Verdict::Escalate, Some(scope), _) => self.ledger.attempts.escalated(scope, subject),
            (Verdict::Act, _, Some(issued)) => self.apply_step(now, ruling, issued),
            (Verdict::Resolve, ..) => _ = self.ledger.people.answers.remove(subject),
            _ => {}
        }
        let stuck = stuck_subject(subject);
        if self.ledger.incidents.held.contains_key(&stuck) {
            self.schedule.subject(stuck);
        }
        self.schedule.subject(subject.clone());
        self.schedule.report(subject.clone());
    }

    fn apply_step(&mut self, now: Timestamp, ruling: &Ruling, issued: &Issued) {
        let Self { ledger, schedule, .. } = self;
        let slots = issued.claims.slots.iter().map(|slot| &slot.scope);
        for cause in slots.chain(&issued.claims.budgets).chain(issued.tokens.iter().map(|(bucket, _)| bucket))
        {
            let stuck = stuck_subject(cause);
            if ledger.incidents.held.contains_key(&stuck) {
                ledger.progress.insert(stuck.clone(), now);
                schedule.subject(stuck);
            }
        }
        let repairs = if ruling.dry_run {
            ledger.rehearsed(&ruling.subject, now);
            ledger.people.wishes.remove(&ruling.subject);
            &mut ledger.rehearsals
        } else {
            self.playbooks.get_mut(ruling.subject.playbook).taken(
                &issued.command,
                now,
                &self.world,
                schedule,
            );
            issued.claims.budgets.iter().for_each(|budget| schedule.report(budget.clone()));
            &mut ledger.repairs
        };
        repairs.take_step(ruling, issued, now);
        issued.tokens.iter().for_each(|(bucket, rate)| ledger.tokens.take(bucket, *rate, now));
    }

    fn apply_result(&mut self, now: Timestamp, result: &CommandResult) {
        let Some(Taken { command, updated, .. }) = self.ledger.repairs.open_step(&result.id).cloned() else {
            return;
        };
        let subject = &command.target;
        let outcome = match result.outcome {
            // A restorative step is safe to repeat.
            OutcomeKind::Unknown if command.restorative => OutcomeKind::Failed,
            outcome => outcome,
        };
        let ran = !matches!(outcome, OutcomeKind::Refused | OutcomeKind::Failed);
        if let Some(incident) = self.ledger.incidents.get_mut(subject) {
            let count = incident.setback.take().map_or(1, |setback| setback.count + 1);
            let failed = outcome == OutcomeKind::Failed;
            incident.setback =
                (!ran).then(|| Setback { count, last: now, failed, message: result.message.clone() });
        }
        if ran {
            self.ledger.people.answers.remove(subject);
            // Only a step sent while a request stood is for it, and tidying up a host is not the step it names.
            let tidies = command.restorative && subject.playbook == Playbook::Machines;
            let is_for = |wish: &&mut Wish| {
                (wish.since..wish.until).contains(&updated) && !(tidies && wish.action.is_some())
            };
            if let Some(wish) = self.ledger.people.wishes.get_mut(subject).filter(is_for) {
                (wish.started, wish.overrides) = (true, Vec::new());
            }
        }
        self.playbooks.get_mut(subject.playbook).answered(&command, result, now, &mut self.schedule);
        if let Some(never_ran) = self.ledger.repairs.answer(subject, outcome, now) {
            self.free(subject, &never_ran, Ending::Abandoned, now);
        }
        self.schedule.subject(subject.clone());
    }

    fn apply_note(&mut self, now: Timestamp, note: &Note) {
        let (pool, state) = match note {
            Note::Ended { subject, ending } => return self.end_repair(subject, *ending, now),
            Note::Observed(result) => return self.apply_result(now, result),
            Note::Recovering { subject, healthy } => {
                let incident = self.ledger.incidents.get_mut(subject);
                incident.into_iter().for_each(|incident| incident.healthy_since = healthy.then_some(now));
                return self.schedule.subject(subject.clone());
            }
            Note::GateClosed(pool) => (pool, Some(GateState::Closed)),
            Note::GateCooling { pool, unhealthy, cool_down } => {
                (pool, Some(GateState::Cooling { until: now + *cool_down, unhealthy: *unhealthy }))
            }
            Note::GateSettled(pool) => (pool, None),
        };
        let before = match state {
            Some(state) => self.ledger.gates.insert(pool.clone(), state),
            None => self.ledger.gates.remove(pool),
        };
        self.schedule.pool(pool.clone());
        self.playbooks.fleet.holds_changed(pool, &mut self.schedule);
        // A longer cool-down changes nothing for those who wait.
        if !matches!((before, state), (Some(GateState::Cooling { .. }), Some(GateState::Cooling { .. }))) {
            self.schedule.waiters(pool);
        }
    }

    pub(crate) fn end_repair(&mut self, subject: &Subject, ending: Ending, now: Timestamp) {
        let Some(repair) = self.ledger.repairs.remove(subject) else { return };
        for futility in &repair.claims.futility {
            self.ledger.attempts.count(futility, ending, repair.started, now);
            self.schedule.waiters(futility.scope());
        }
        repair.claims.places.iter().for_each(|place| self.ledger.settle(place, subject, now));
        if let Some(incident) = self.ledger.incidents.get_mut(subject).filter(|_| repair.is_disruptive()) {
            incident.ending = Some(ending);
        }
        // Whoever asked for the policy's own steps has what they wanted once the target is well.
        let is_met = |wish: &Wish| wish.started || wish.action.is_none() && ending == Ending::Helped;
        if self.ledger.people.wishes.get(subject).is_some_and(is_met) {
            self.ledger.people.wishes.remove(subject);
        }
        self.free(subject, &repair, ending, now);
    }

    fn free(&mut self, subject: &Subject, repair: &Repair, ending: Ending, now: Timestamp) {
        self.playbooks.get_mut(subject.playbook).ended(
            subject,
            repair,
            ending,
            now,
            &self.world,
            &mut self.schedule,
        );
        repair.claims.slots.iter().for_each(|slot| self.schedule.next_in_turn(&slot.scope));
        repair.claims.budgets.iter().for_each(|budget| self.schedule.report(budget.clone()));
        self.schedule.repair_ended();
        self.schedule.subject(subject.clone());
    }
}
