//! An agent's end of the bus.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use salve_proto::Name;
use salve_proto::wire::gate::{Question, Reply};
use salve_proto::wire::{CommandResult, EventBatch, Hello, Vocabulary, codec};
use serde::Serialize;
use tokio::task::JoinSet;

use crate::names::{Down, QUESTIONS, Up};
use crate::{BusError, MAX_BATCH_BYTES, Orders, Packet, Trace, Transport};

/// A planner that has lost its journal learns this soon what the executor knows.
const HELLO_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Link {
    transport: Transport,
    cluster: Name,
}

impl Link {
    pub(crate) fn new(transport: Transport, cluster: Name) -> Self {
        Self { transport, cluster }
    }

    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// Returns once the batch is stored, however long an outage or a backlog makes that take.
    pub async fn publish_events(&self, batch: &EventBatch) -> Result<(), BusError> {
        self.store(Up::Events, pack(batch)?).await;
        Ok(())
    }

    /// Waits like [`Link::publish_events`].
    pub async fn publish_result(&self, result: &CommandResult) -> Result<(), BusError> {
        self.store(Up::Results, pack(result)?).await;
        Ok(())
    }

    /// At most once: a planner that is away never hears it.
    pub async fn ask(&self, question: &Question) -> Result<(), BusError> {
        match &self.transport {
            Transport::Memory(memory) => memory.ask(self.cluster.clone(), pack(question)?),
            Transport::Nats(nats) => nats.send_now(QUESTIONS, &self.cluster, pack(question)?).await?,
        }
        Ok(())
    }

    /// Those to every gate of this cluster. What is not a reply is passed over.
    pub async fn replies(&self) -> Result<BoxStream<'static, Reply>, BusError> {
        let packets = self.subscribe(Down::Replies).await?;
        Ok(packets.filter_map(async |packet| codec::decode(&packet.payload).ok()).boxed())
    }

    pub async fn relist_requests(&self) -> Result<RelistRequests, BusError> {
        Ok(RelistRequests(self.subscribe(Down::Relist).await?))
    }

    /// Also tells the planner, now and after each reconnection, what this release knows, and to send again whatever was
    /// missed.
    pub async fn orders(&self) -> Result<Orders, BusError> {
        let packets = self.subscribe(Down::Commands).await?;
        let overheard = match &self.transport {
            Transport::Memory(_) => futures::stream::pending().boxed(),
            Transport::Nats(nats) => nats.overhear(&self.cluster).await?,
        };
        let (link, mut announcer) = (self.clone(), JoinSet::new());
        announcer.spawn(async move {
            let mut reconnections = match &link.transport {
                Transport::Memory(_) => None,
                Transport::Nats(nats) => Some(nats.reconnections()),
            };
            let mut has_connected = true;
            while let Ok(hello) = pack(&Hello { knows: Vocabulary::own().clone(), has_connected }) {
                link.store(Up::Ready, hello).await;
                let Some(reconnections) = &mut reconnections else { return };
                has_connected = match tokio::time::timeout(HELLO_EVERY, reconnections.changed()).await {
                    Ok(Ok(())) => true,
                    Ok(Err(_)) => return,
                    Err(_) => false,
                };
            }
        });
        Ok(Orders::new(packets, overheard, announcer))
    }

    pub(crate) async fn store(&self, kind: Up, packet: Packet) {
        match &self.transport {
            Transport::Memory(memory) => memory.store(kind, &self.cluster, packet).await,
            Transport::Nats(nats) => nats.store(kind, &self.cluster, packet).await,
        }
    }

    async fn subscribe(&self, kind: Down) -> Result<BoxStream<'static, Packet>, BusError> {
        match &self.transport {
            Transport::Memory(memory) => Ok(memory.subscribe(kind, &self.cluster)),
            Transport::Nats(nats) => nats.subscribe(kind, &self.cluster).await,
        }
    }
}

fn pack(message: &impl Serialize) -> Result<Packet, BusError> {
    let payload = codec::encode(message)?;
    if payload.len() > MAX_BATCH_BYTES {
        return Err(BusError::TooLarge(payload.len()));
    }
    Ok(Packet { payload: payload.into(), trace: Trace::of(&tracing::Span::current()) })
}

pub struct RelistRequests(BoxStream<'static, Packet>);

impl RelistRequests {
    /// Cancel-safe.
    pub async fn next(&mut self) -> Option<()> {
        // A request is empty. Anything else is the server's reply to someone who named this subject for it.
        while !self.0.next().await?.payload.is_empty() {}
        Some(())
    }
}
