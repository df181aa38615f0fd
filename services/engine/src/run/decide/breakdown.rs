//! A subject on which the rules break down is left to a person, and holds up no other.

use std::panic::{AssertUnwindSafe, catch_unwind};

use salve_proto::wire::text::{MESSAGE_BYTES_MAX, clip};
use salve_proto::wire::{Output, Ruling, Subject, codec};
use salve_proto::{Name, Timestamp, Uid, Verdict};

use super::turn::Decider;
use crate::run::engine::Engine;

const FINDING: &str = "internal-error";
/// After a batch that is nearly full, it still fits a NATS message.
const RULING_BYTES_MAX: usize = 600 << 10;

impl Engine {
    /// Deciding changes nothing but the schedule, and panics alike in a replay.
    pub(super) fn contained(
        &mut self,
        subject: Subject,
        seq: u64,
        now: Timestamp,
        decide: impl FnOnce(&mut Self) -> Option<Output>,
    ) -> Option<Output> {
        let cause = match catch_unwind(AssertUnwindSafe(|| decide(self))) {
            Ok(Some(Output::Ruling(mut ruling))) => {
                clip(&mut ruling.message, MESSAGE_BYTES_MAX);
                if codec::encode(&ruling).is_ok_and(|bytes| bytes.len() <= RULING_BYTES_MAX) {
                    return Some(Output::Ruling(ruling));
                }
                "Its names or its step are too large to record"
            }
            Ok(output) => return output,
            Err(_) => "Salve's rules broke down on it, as the planner's log shows",
        };
        let current = self.state.ledger.incidents.get(&subject).map(|incident| &incident.current.ruling);
        if current.is_some_and(|current| current.finding == FINDING && current.verdict == Verdict::Escalate) {
            self.schedule.rest(subject, now, None, None);
            return None;
        }
        let message =
            format!("{cause}, so nothing is decided about it. Look after it yourself, and report this.");
        let ruling = Decider::unassessed(self, &subject, seq, now).ruling(Verdict::Escalate, message);
        let ruling =
            Ruling { finding: Name::new_static(FINDING), uid: Uid::default(), policy: None, ..ruling };
        Some(Output::Ruling(Box::new(ruling)))
    }
}

#[cfg(test)]
mod tests {
    use salve_proto::wire::{Playbook, Record};
    use uuid::Uuid;

    use super::*;

    #[test]
    fn a_subject_that_panics_is_escalated_once() {
        let (mut engine, now) = (Engine::new(Uuid::nil()), Timestamp::from_seconds(1));
        let subject = Subject::new(Playbook::Machines, "lab", "Node", "", "n1");
        let output = engine.contained(subject.clone(), 1, now, |_| panic!("a fault in a rule")).unwrap();
        assert!(matches!(&output, Output::Ruling(it) if it.finding == FINDING && it.subject == subject));
        engine.apply(1, now, &Record::Output(output));
        assert_eq!(engine.contained(subject, 2, now, |_| panic!("the same fault")), None);
    }
}
