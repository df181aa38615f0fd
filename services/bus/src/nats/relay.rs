//! Carries a person's request from a standby to the leader, and the answer back. No stream stores either.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Request, RequestErrorKind, Subject};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use uuid::Uuid;

use super::{Doing, LEASE, Nats};
use crate::BusError;

/// The leader gives up on a commit after one lease.
const ANSWER_WAIT: Duration = LEASE.saturating_add(Duration::from_secs(5));

/// Both subjects are the fleet's own, where only planners may publish. Their `_INBOX` they may only read.
const REQUESTS: &str = "relay";
const ANSWERS: &str = "relayed";

#[derive(Clone)]
pub struct Relay(Arc<Nats>);

#[derive(Debug, PartialEq, Eq)]
pub enum RelayError {
    /// No leader listens, or NATS is away.
    NotDelivered,
    /// The leader may or may not have had it.
    Unanswered,
}

pub struct Relayed {
    pub request: Bytes,
    reply_to: Subject,
    nats: Arc<Nats>,
}

impl Relay {
    pub(crate) fn new(nats: Arc<Nats>) -> Self {
        Self(nats)
    }

    pub async fn ask_leader(&self, request: Vec<u8>) -> Result<Bytes, RelayError> {
        // The client would hold it back, and send it after the outage when nobody expects it.
        if !self.0.is_connected() {
            return Err(RelayError::NotDelivered);
        }
        let inbox = self.0.fleet.subject(ANSWERS, &Uuid::new_v4().simple().to_string());
        let request = Request::new().payload(request.into()).inbox(inbox).timeout(Some(ANSWER_WAIT));
        match self.0.client.send_request(self.subject(), request).await {
            Ok(answer) => Ok(answer.payload),
            Err(error) if error.kind() == RequestErrorKind::NoResponders => Err(RelayError::NotDelivered),
            Err(_) => Err(RelayError::Unanswered),
        }
    }

    /// For as long as this planner leads. While two believe so, only one gets each request.
    pub async fn requests(&self) -> Result<BoxStream<'static, Relayed>, BusError> {
        let messages =
            self.0.client.queue_subscribe(self.subject(), "leader".into()).await.doing("subscribe")?;
        let (nats, answers) = (self.0.clone(), self.0.fleet.subject(ANSWERS, ""));
        let relayed = move |message: async_nats::Message| {
            // Any user can have the server write to any subject, but not with a reply subject of its choice.
            let reply_to = message.reply.filter(|subject| subject.starts_with(&answers))?;
            Some(Relayed { request: message.payload, reply_to, nats: nats.clone() })
        };
        Ok(messages.map(relayed).filter_map(std::future::ready).boxed())
    }

    fn subject(&self) -> String {
        self.0.fleet.subject(REQUESTS, "leader")
    }
}

impl Relayed {
    pub async fn answer(self, answer: Vec<u8>) -> Result<(), BusError> {
        self.nats.client.publish(self.reply_to, answer.into()).await.doing("answer a standby")
    }
}
