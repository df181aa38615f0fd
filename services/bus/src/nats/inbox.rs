//! Reads the events stream for the leader.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use async_nats::{HeaderMap, HeaderValue, Subject};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::streams::{ASIDE, EVENTS};
use super::{Doing, Nats, Patience};
use crate::names::Up;
use crate::{Arrival, BusError, MAX_BATCH_BYTES, Packet, Receipt, SetAside, Trace, Uplink};

const PULL_MESSAGES: usize = 512;
const PULL_BYTES: usize = 8 << 20;
const HEARTBEAT: Duration = Duration::from_secs(3);

impl Nats {
    /// Whatever goes wrong, a new consumer begins again at the oldest message without an ack.
    /// Waiting for the old one to deliver a lost message again would put it out of order.
    pub async fn deliver(self: Arc<Self>, epoch: u64, inbox: mpsc::Sender<Arrival>) {
        let (acks, mut to_ack) = mpsc::unbounded_channel::<Subject>();
        let client = self.client.clone();
        // Ends with the last receipt, so that acks given just before a shutdown still go out.
        tokio::spawn(async move {
            while let Some(reply) = to_ack.recv().await {
                // Without its ack a message comes again, and is then dropped as a repeat.
                let _ = client.publish(reply, Default::default()).await;
            }
        });
        let mut patience = Patience::new();
        while let Err(error) = self.consume(epoch, &inbox, &acks, &mut patience).await {
            patience.wait(error).await;
        }
    }

    async fn consume(
        &self,
        epoch: u64,
        inbox: &mpsc::Sender<Arrival>,
        acks: &mpsc::UnboundedSender<Subject>,
        patience: &mut Patience,
    ) -> Result<(), BusError> {
        let mut messages = self.replace_consumer(epoch).await?;
        for expected in 1.. {
            let message = messages.next().await.ok_or("the consumer is gone").doing("read events")?;
            let message = message.doing("read events")?;
            if message.info().doing("read events")?.consumer_sequence != expected {
                return Err("a delivery was lost").doing("read events");
            }
            *patience = Patience::new();
            let message = message.message;
            let mut tokens = message.subject.rsplit('.');
            let (cluster, kind) = (tokens.next().unwrap_or_default(), tokens.next());
            let kind = Up::ALL.into_iter().find(|known| Some(known.token()) == kind).unwrap_or(Up::Events);
            let (acks, reply) = (acks.clone(), message.reply);
            let receipt = Receipt(Box::new(move || drop(reply.map(|reply| acks.send(reply)))));
            let trace = Trace::from_headers(message.headers.as_ref());
            let arrival =
                Arrival::decode(kind, cluster, Packet { payload: message.payload.clone(), trace }, receipt);
            if let Uplink::SetAside(why) = &arrival.message {
                self.set_aside(&arrival.cluster, why, message.payload).await;
            }
            if inbox.send(arrival).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    async fn replace_consumer(&self, epoch: u64) -> Result<pull::Stream, BusError> {
        let stream = self.ensure_stream(EVENTS).await;
        let names: Vec<String> = stream.consumer_names().try_collect().await.doing("list consumers")?;
        for name in names {
            let owner = name.split('-').nth(1).and_then(|epoch| epoch.parse::<u64>().ok());
            if owner.is_some_and(|owner| owner > epoch) {
                return Err("a later leader is reading them").doing("read events");
            }
            stream.delete_consumer(&name).await.doing("delete the last consumer")?;
        }
        let config = pull::Config {
            durable_name: Some(format!("epoch-{epoch}-{}", Uuid::new_v4().simple())),
            ack_wait: Duration::from_secs(60),
            max_ack_pending: 4096,
            inactive_threshold: Duration::from_secs(60),
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await.doing("create a consumer")?;
        let pull = consumer.stream().max_messages_per_batch(PULL_MESSAGES).max_bytes_per_batch(PULL_BYTES);
        pull.heartbeat(HEARTBEAT).expires(HEARTBEAT * 10).messages().await.doing("read events")
    }

    /// Keeps a copy for a person to look at. Nothing waits for it to be stored.
    async fn set_aside(&self, cluster: &str, why: &SetAside, mut payload: bytes::Bytes) {
        let mut headers = HeaderMap::new();
        headers.insert("Salve-Reason", why.reason);
        headers.insert(
            "Salve-Detail",
            HeaderValue::from_lossy(&why.detail.chars().take(300).collect::<String>()),
        );
        payload.truncate(MAX_BATCH_BYTES);
        let subject = self.fleet.subject(ASIDE, cluster);
        if let Err(error) = self.client.publish_with_headers(subject, headers, payload).await {
            tracing::warn!("cannot keep a message that was set aside: {error}");
        }
    }
}
