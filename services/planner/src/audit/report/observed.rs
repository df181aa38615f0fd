//! In observe mode: what something else did to a machine, beside what Salve had decided.
//!
//! The journal does not show who deleted a Machine or asked for its repair. Mostly it is the stock controller.

use std::collections::BTreeMap;

use salve_engine::status::TargetState;
use salve_engine::{Engine, is_fault};
use salve_proto::wire::{Body, Event, Kind, Mode, Object, Playbook, Ruling, Subject};
use salve_proto::{Name, Span, Timestamp, Verdict};

use super::figures::{Divergence, Observed};

/// One repair shows as several acts, such as a request and then a deletion.
const SAME_REPAIR: Span = Span::hours(1);

#[derive(Default)]
pub struct Comparison {
    found: Observed,
    /// The open incidents, each with the decision that stands for it and that decision's time.
    open: BTreeMap<Subject, Watched>,
    /// When something else acted on a machine that had no incident.
    early: BTreeMap<Subject, Timestamp>,
}

struct Watched {
    /// Its dry run, or else its latest decision.
    ruling: Ruling,
    time: Timestamp,
    is_counted: bool,
}

fn would_repair(ruling: &Ruling) -> bool {
    ruling.verdict == Verdict::Act
}

impl Comparison {
    pub fn decided(&mut self, now: Timestamp, ruling: &Ruling) {
        let subject = &ruling.subject;
        if subject.playbook != Playbook::Machines || !is_fault(subject, &ruling.finding) {
            return;
        }
        if !ruling.dry_run {
            self.open.remove(subject);
            return;
        }
        let watched = self.open.entry(subject.clone()).or_insert_with(|| Watched {
            ruling: ruling.clone(),
            time: now,
            is_counted: self.early.remove(subject).is_some_and(|acted| now < acted + SAME_REPAIR),
        });
        if !would_repair(&watched.ruling) {
            (watched.ruling, watched.time) = (ruling.clone(), now);
        }
    }

    pub fn resolved(&mut self, now: Timestamp, subject: &Subject, is_removed: bool) {
        if is_removed {
            self.count_act_on_incident(now, subject);
        }
        if let Some(watched) = self.open.remove(subject) {
            self.count_if_left_alone(&watched);
        }
    }

    /// `engine` has yet to apply the event.
    pub fn saw(&mut self, engine: &Engine, now: Timestamp, cluster: &Name, event: &Event) {
        let Some(subject) = acted_on(engine, cluster, event) else { return };
        if self.open.contains_key(&subject) {
            return self.count_act_on_incident(now, &subject);
        }
        let (target, outlook) = engine.outlook(&subject, now);
        if outlook.mode != Mode::Observe || outlook.state != TargetState::Pending {
            return;
        }
        self.early.retain(|_, acted| now < *acted + SAME_REPAIR);
        if self.early.insert(subject, now).is_none() {
            self.found.before_timeout += 1;
            self.found.differences.push(Divergence {
                time: now,
                cluster: cluster.to_string(),
                target,
                difference: "beforeTimeout",
                guard: None,
                message: outlook.message,
            });
        }
    }

    fn count_act_on_incident(&mut self, now: Timestamp, subject: &Subject) {
        let Some(watched) = self.open.get_mut(subject).filter(|watched| !watched.is_counted) else { return };
        watched.is_counted = true;
        if would_repair(&watched.ruling) {
            self.found.both += 1;
        } else {
            self.found.while_held += 1;
            self.found.differences.push(divergence(now, "whileHeld", &watched.ruling));
        }
    }

    fn count_if_left_alone(&mut self, watched: &Watched) {
        if would_repair(&watched.ruling) && !watched.is_counted {
            self.found.only_salve += 1;
            self.found.differences.push(divergence(watched.time, "onlySalve", &watched.ruling));
        }
    }

    pub fn finish(mut self) -> Observed {
        for watched in std::mem::take(&mut self.open).values() {
            self.count_if_left_alone(watched);
        }
        self.found.differences.items.make_contiguous().sort_by_key(|difference| difference.time);
        self.found
    }
}

fn divergence(time: Timestamp, difference: &'static str, ruling: &Ruling) -> Divergence {
    Divergence {
        time,
        cluster: ruling.subject.cluster.to_string(),
        target: ruling.subject.target(&ruling.uid),
        difference,
        guard: ruling.guard,
        message: ruling.message.clone(),
    }
}

/// The machine that this event shows being deleted, or handed over for a repair.
fn acted_on(engine: &Engine, cluster: &Name, event: &Event) -> Option<Subject> {
    let is_taken =
        |it: &Object| it.meta.deleting.is_some() || matches!(&it.body, Body::Machine(it) if it.handed_over);
    let (key, after) = match event {
        Event::Upsert(object) => (object.meta.key(), Some(&**object)),
        Event::Delete(key) => (key.clone(), None),
        _ => return None,
    };
    match (key.kind, after) {
        (Kind::OpenShiftMachine | Kind::CapiMachine, _) => {
            let before = engine.object(cluster, &key)?;
            let is_new = !is_taken(before) && after.is_none_or(is_taken);
            is_new.then(|| Subject::of(Playbook::Machines, cluster, &before.meta))
        }
        (_, Some(Object { body: Body::Remediation { by_salve: false, .. }, .. }))
            if engine.object(cluster, &key).is_none() =>
        {
            let named = engine.find(key.name.rsplit('/').next()?, Some(cluster));
            named.into_iter().find(|subject| subject.playbook == Playbook::Machines)
        }
        _ => None,
    }
}
