//! What subscribers see of the journal: decisions, outcomes, and now and then its head.

use salve_proto::wire::Record;
use salve_proto::wire::text::{MESSAGE_BYTES_MAX, clip};
use salve_proto::{Decision, JournalHead, Outcome, Timestamp, subjects};

#[derive(Clone, Debug, PartialEq)]
pub struct FeedEvent {
    /// Where to resume from. A head repeats the position of the last record.
    pub seq: u64,
    pub body: FeedBody,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FeedBody {
    Decision(Decision),
    Outcome(Outcome),
    Head(JournalHead),
}

impl FeedBody {
    /// The first release recorded text of any length, and one event that NATS refuses would block all after it.
    fn bounded(mut self) -> Self {
        let (target, message, policy) = match &mut self {
            Self::Decision(it) => (&mut it.target, &mut it.message, it.policy.as_mut()),
            Self::Outcome(it) => (&mut it.target, &mut it.message, None),
            Self::Head(_) => return self,
        };
        let texts = [&mut target.kind, &mut target.namespace, &mut target.name, &mut target.uid, message];
        texts.into_iter().chain(policy).for_each(|text| clip(text, MESSAGE_BYTES_MAX));
        self
    }
}

impl FeedEvent {
    pub(crate) fn of(seq: u64, at: Timestamp, record: &Record) -> Option<Self> {
        let decision = record.decision(seq, at).map(FeedBody::Decision);
        Some(Self { seq, body: decision.or_else(|| record.outcome(seq, at).map(FeedBody::Outcome))? })
    }

    pub fn subject(&self, fleet: &str) -> String {
        match &self.body {
            FeedBody::Decision(decision) => subjects::decisions(fleet, &decision.cluster, decision.verdict),
            FeedBody::Outcome(outcome) => subjects::outcomes(fleet, &outcome.cluster),
            FeedBody::Head(_) => subjects::heads(fleet),
        }
    }

    /// The CloudEvent.
    pub fn to_json(&self, fleet: &str) -> String {
        match self.body.clone().bounded() {
            FeedBody::Decision(decision) => serde_json::to_string(&decision.into_event(fleet)),
            FeedBody::Outcome(outcome) => serde_json::to_string(&outcome.into_event(fleet)),
            FeedBody::Head(head) => serde_json::to_string(&head.into_event(fleet)),
        }
        .expect("public types are plain JSON")
    }
}
