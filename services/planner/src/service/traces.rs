//! Continues a watcher's trace through the decision to the executor, even when minutes lie between them.

use std::collections::VecDeque;
use std::ops::Range;

use salve_bus::Trace;
use salve_proto::{Decision, Verdict};
use uuid::Uuid;

use crate::feed::{FeedBody, FeedEvent};

/// A decision on older evidence begins a trace of its own.
const REMEMBERED: usize = 4096;

#[derive(Default)]
pub(super) struct Traces {
    /// The records that each message became, in order.
    messages: VecDeque<(Range<u64>, Trace)>,
    commands: VecDeque<(Uuid, Trace)>,
}

impl Traces {
    pub fn remember(&mut self, records: Range<u64>, trace: Trace) {
        if !records.is_empty() && !trace.is_empty() {
            push(&mut self.messages, (records, trace));
        }
    }

    fn of_record(&self, seq: u64) -> Option<&Trace> {
        let (records, trace) =
            self.messages.get(self.messages.partition_point(|(records, _)| records.end <= seq))?;
        records.contains(&seq).then_some(trace)
    }

    pub fn of_command(&self, id: Uuid) -> Trace {
        self.commands
            .iter()
            .rfind(|(command, _)| *command == id)
            .map(|(_, trace)| trace.clone())
            .unwrap_or_default()
    }

    /// Gives a decision or outcome its span and its log line.
    pub fn record(&mut self, event: &FeedEvent) {
        match &event.body {
            FeedBody::Decision(decision) => self.record_decision(decision),
            FeedBody::Outcome(outcome) => {
                let span = tracing::info_span!(parent: None, "outcome", decision = %outcome.decision, cluster = outcome.cluster);
                self.of_record(outcome.seq).unwrap_or(&self.of_command(outcome.decision)).adopt(&span);
                let (action, target, result) = (&outcome.action, &outcome.target, outcome.result);
                span.in_scope(|| tracing::info!("{action} on {target}: {result}. {}", outcome.message));
            }
            FeedBody::Head(_) => {}
        }
    }

    fn record_decision(&mut self, decision: &Decision) {
        let Decision { id, cluster, verdict, target, message, .. } = decision;
        let span =
            tracing::info_span!(parent: None, "decision", %id, cluster, %verdict, action = decision.action);
        let newest = decision.evidence.iter().filter(|&&seq| self.of_record(seq).is_some()).max();
        let parent = newest.and_then(|&seq| self.of_record(seq)).cloned().unwrap_or_default();
        parent.adopt(&span);
        let is_sent = *verdict == Verdict::Act && !decision.dry_run;
        span.in_scope(|| match matches!(verdict, Verdict::Act | Verdict::Escalate) {
            true if *verdict == Verdict::Act && decision.dry_run => {
                tracing::info!("{target}: dry run, so nothing is sent: {message}")
            }
            true => tracing::info!("{target}: {message}"),
            false => tracing::debug!("{target}: {message}"),
        });
        // A planner that exports no spans still passes the watcher's trace on.
        let trace = Some(Trace::of(&span)).filter(|own| !own.is_empty()).unwrap_or(parent);
        if is_sent && !trace.is_empty() {
            push(&mut self.commands, (*id, trace));
        }
    }
}

fn push<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == REMEMBERED {
        queue.pop_front();
    }
    queue.push_back(item);
}
