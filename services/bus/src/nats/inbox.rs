//! Reads the events stream for the leader.
//!
//! An ack purges the stream up to its message. A work queue would be simpler, but there acks reach the replicas
//! outside the stream's own log. They then disagree on whether a window is full, drift apart, and lose stored
//! messages when the leader changes (seen with NATS 2.10.27).

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::{HeaderMap, HeaderValue};
use futures::StreamExt;
use tokio::sync::{mpsc, watch};
use uuid::Uuid;

use super::streams::{ASIDE, EVENTS};
use super::{Doing, Nats, Patience};
use crate::names::Up;
use crate::{Arrival, BusError, MAX_BATCH_BYTES, Packet, Receipt, SetAside, Trace, Uplink, WINDOW};

const PULL_MESSAGES: usize = 512;
const PULL_BYTES: usize = 8 << 20;
const HEARTBEAT: Duration = Duration::from_secs(2);
/// How long a few acks wait for others to share a purge with.
const ACK_DELAY: Duration = Duration::from_millis(500);

impl Nats {
    /// Whatever goes wrong, a new consumer begins again at the oldest message in the stream.
    pub async fn deliver(self: Arc<Self>, epoch: u64, inbox: mpsc::Sender<Arrival>) {
        let mut patience = Patience::new();
        while let Err(error) = self.consume(epoch, &inbox, &mut patience).await {
            patience.wait(error).await;
        }
    }

    async fn consume(
        self: &Arc<Self>,
        epoch: u64,
        inbox: &mpsc::Sender<Arrival>,
        patience: &mut Patience,
    ) -> Result<(), BusError> {
        let mut messages = self.new_consumer(epoch).await?;
        let acked = watch::Sender::new(0);
        tokio::spawn(self.clone().purge(acked.subscribe()));
        for expected in 1.. {
            let message = messages.next().await.ok_or("the consumer is gone").doing("read events")?;
            let message = message.doing("read events")?;
            let info = message.info().doing("read events")?;
            if info.consumer_sequence != expected {
                return Err("a delivery was lost").doing("read events");
            }
            *patience = Patience::new();
            let (acked, sequence) = (acked.clone(), info.stream_sequence);
            let receipt = Receipt(Box::new(move || acked.send_modify(|last| *last = sequence.max(*last))));
            let mut tokens = message.subject.rsplit('.');
            let (cluster, kind) = (tokens.next().unwrap_or_default(), tokens.next());
            let kind = Up::ALL.into_iter().find(|known| Some(known.token()) == kind).unwrap_or(Up::Events);
            let packet = Packet {
                payload: message.payload.clone(),
                trace: Trace::from_headers(message.headers.as_ref()),
            };
            let arrival = Arrival::decode(kind, cluster, packet, receipt);
            if let Uplink::SetAside(why) = &arrival.message {
                self.set_aside(&arrival.cluster, why, message.payload.clone()).await;
            }
            if inbox.send(arrival).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    async fn new_consumer(&self, epoch: u64) -> Result<pull::Stream, BusError> {
        let config = pull::Config {
            name: Some(format!("epoch-{epoch}-{}", Uuid::new_v4().simple())),
            ack_policy: AckPolicy::None,
            inactive_threshold: Duration::from_secs(30),
            memory_storage: true,
            num_replicas: 1,
            ..Default::default()
        };
        let consumer =
            self.ensure_stream(EVENTS).await.create_consumer(config).await.doing("create a consumer")?;
        let pull = consumer.stream().max_messages_per_batch(PULL_MESSAGES).max_bytes_per_batch(PULL_BYTES);
        pull.heartbeat(HEARTBEAT).expires(HEARTBEAT * 10).messages().await.doing("read events")
    }

    /// Ends with the last receipt. The last acknowledged message stays, since emptying a stream costs far more.
    async fn purge(self: Arc<Self>, mut acked: watch::Receiver<u64>) {
        let Ok(stream) = self.jetstream.get_stream_no_info(self.fleet.stream(EVENTS)).await else { return };
        let (mut purged, mut patience) = (1, Patience::new());
        while acked.wait_for(|&last| last > purged).await.is_ok() {
            let many = async { acked.wait_for(|&last| last >= purged + WINDOW as u64 / 4).await.is_ok() };
            let _ = tokio::time::timeout(ACK_DELAY, many).await;
            let last = *acked.borrow();
            match stream.purge().sequence(last).await {
                Ok(_) => (purged, patience) = (last, Patience::new()),
                Err(_) if acked.has_changed().is_err() => return,
                Err(error) => patience.wait(format!("cannot acknowledge events: {error}")).await,
            }
        }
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
