//! Reads the events stream for the leader.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::{HeaderMap, HeaderValue};
use futures::StreamExt;
use salve_proto::Name;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::retry::Retry;
use super::shared::purge_before;
use super::streams::{ASIDE, EVENTS};
use super::{Doing, Nats};
use crate::names::{Down, Up};
use crate::{Arrival, BusError, MAX_BATCH_BYTES, Packet, Receipt, SetAside, Trace, Uplink};

const PULL_MESSAGES: usize = 512;
const PULL_BYTES: usize = 8 << 20;
const HEARTBEAT: Duration = Duration::from_secs(2);
const PURGE_EVERY: Duration = Duration::from_secs(1);

impl Nats {
    /// Whatever goes wrong, a new consumer begins again at the oldest message in the stream.
    pub async fn deliver(self: Arc<Self>, epoch: u64, inbox: mpsc::Sender<Arrival>) {
        let mut retry = Retry::new();
        while let Err(error) = self.consume(epoch, &inbox, &mut retry).await {
            retry.wait(error).await;
        }
    }

    async fn consume(
        self: &Arc<Self>,
        epoch: u64,
        inbox: &mpsc::Sender<Arrival>,
        retry: &mut Retry,
    ) -> Result<(), BusError> {
        let mut messages = self.new_consumer(epoch).await?;
        let (acks, to_acknowledge) = mpsc::unbounded_channel();
        tokio::spawn(self.clone().acknowledge(to_acknowledge));
        for expected in 1.. {
            let message = messages.next().await.ok_or("the consumer is gone").doing("read events")?;
            let message = message.doing("read events")?;
            let info = message.info().doing("read events")?;
            if info.consumer_sequence != expected {
                return Err("a delivery was lost").doing("read events");
            }
            *retry = Retry::new();
            let mut tokens = message.subject.rsplit('.');
            let (cluster, kind) = (tokens.next().unwrap_or_default(), tokens.next());
            let kind = Up::ALL.into_iter().find(|known| Some(known.token()) == kind).unwrap_or(Up::Events);
            let (acks, ack) = (acks.clone(), (Name::new(cluster), info.stream_sequence));
            let receipt = Receipt(Box::new(move || {
                let _ = acks.send(ack);
            }));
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

    /// Tells each cluster how far its messages are committed, and purges them from the stream. The last one
    /// stays, since emptying a stream costs far more. Ends with the last receipt.
    async fn acknowledge(self: Arc<Self>, mut acks: mpsc::UnboundedReceiver<(Name, u64)>) {
        let Ok(stream) = self.jetstream.get_stream_no_info(self.fleet.stream(EVENTS)).await else { return };
        let (mut received, mut last, mut next_purge) = (Vec::new(), 0, Instant::now());
        let mut purging = JoinSet::new();
        while acks.recv_many(&mut received, PULL_MESSAGES).await > 0 {
            for (cluster, sequence) in received.drain(..).collect::<BTreeMap<_, _>>() {
                last = sequence.max(last);
                let word =
                    Packet { payload: sequence.to_be_bytes().to_vec().into(), trace: Trace::default() };
                // The next word makes up for a lost one, as the next purge does for one that fails.
                let _ = self.send(Down::Progress, &cluster, word).await;
            }
            if Instant::now() >= next_purge {
                next_purge = Instant::now() + PURGE_EVERY;
                while purging.try_join_next().is_some() {}
                let stream = stream.clone();
                purging.spawn(async move { purge_before(&stream, last).await });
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
