//! The bus on NATS.

mod connect;
mod feed;
mod inbox;
mod relay;
mod retry;
mod shared;
mod streams;
mod trouble;
mod window;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use async_nats::jetstream;
use futures::StreamExt;
use futures::stream::BoxStream;
use salve_proto::Name;
use tokio::sync::{Mutex, watch};

pub use connect::NatsOptions;
pub use feed::{FeedCursor, FeedWriter};
pub use relay::{Relay, RelayError, Relayed};
pub use shared::{Appended, LEASE, Shared, Stored};
pub(crate) use streams::{EVENTS, FEED, STREAMS};

use self::retry::Retry;
use crate::names::{Down, Fleet, QUESTIONS, Up};
use crate::{BusError, Packet, Trace};

pub(crate) struct Nats {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    fleet: Fleet,
    replicas: usize,
    bytes_max: Option<u64>,
    connections: watch::Receiver<()>,
    windows: Mutex<HashMap<String, Arc<Mutex<window::Window>>>>,
}

impl Nats {
    pub fn reconnections(&self) -> watch::Receiver<()> {
        let mut connections = self.connections.clone();
        connections.mark_unchanged();
        connections
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    pub async fn store(&self, kind: Up, cluster: &str, packet: Packet) {
        if kind != Up::Events {
            self.store_now(kind, cluster, packet).await;
            return;
        }
        let window = self.windows.lock().await.entry(cluster.to_owned()).or_default().clone();
        let mut window = window.lock().await;
        if window.progress.is_none() {
            window.progress = self.subscribe(Down::Progress, cluster).await.ok();
        }
        window.wait_for_room().await;
        window.sent(self.store_now(kind, cluster, packet).await);
    }

    /// A retry may store the message twice. The planner drops repeats by their sequence.
    async fn store_now(&self, kind: Up, cluster: &str, packet: Packet) -> u64 {
        let subject = self.fleet.subject(kind.token(), cluster);
        let message = jetstream::message::PublishMessage::build().payload(packet.payload);
        let message = message.headers(packet.trace.to_headers());
        let mut retry = Retry::new();
        loop {
            let error = match self.publish(subject.clone(), message.clone()).await {
                Ok(sequence) => return sequence,
                Err(error) => error.to_string(),
            };
            let hint = match trouble::is_lack_of_room(&error) {
                true => trouble::NO_ROOM,
                false => "has a planner been started, and may this user publish there?",
            };
            retry.wait(format!("cannot publish to {subject} ({hint}): {error}")).await;
        }
    }

    async fn publish(
        &self,
        subject: String,
        message: jetstream::message::PublishMessage,
    ) -> Result<u64, jetstream::context::PublishError> {
        Ok(self.jetstream.send_publish(subject, message).await?.await?.sequence)
    }

    pub async fn subscribe(&self, kind: Down, cluster: &str) -> Result<BoxStream<'static, Packet>, BusError> {
        let subject = self.fleet.subject(kind.token(), cluster);
        let messages = match kind {
            // While an executor is being replaced, only one of the two gets each order.
            Down::Commands => self.client.queue_subscribe(subject, "executor".into()).await,
            Down::Relist | Down::Progress | Down::Replies => self.client.subscribe(subject).await,
        };
        Ok(packets(messages.doing("subscribe")?))
    }

    /// Every order to the cluster, whichever executor gets it.
    pub async fn overhear(&self, cluster: &str) -> Result<BoxStream<'static, Packet>, BusError> {
        Ok(packets(
            self.client
                .subscribe(self.fleet.subject(Down::Commands.token(), cluster))
                .await
                .doing("subscribe")?,
        ))
    }

    /// Each with its cluster.
    pub async fn questions(&self) -> Result<BoxStream<'static, (Name, Packet)>, BusError> {
        let messages = self.client.subscribe(self.fleet.subject(QUESTIONS, "*")).await.doing("subscribe")?;
        let question = |message: async_nats::Message| {
            let cluster = message.subject.rsplit('.').next().unwrap_or_default().into();
            (cluster, Packet { payload: message.payload, trace: Trace::default() })
        };
        Ok(messages.map(question).boxed())
    }

    pub async fn send(&self, kind: Down, cluster: &str, packet: Packet) -> Result<(), BusError> {
        self.send_now(kind.token(), cluster, packet).await
    }

    pub async fn send_now(&self, token: &str, cluster: &str, packet: Packet) -> Result<(), BusError> {
        // The client would hold it back and send it after the outage, when this planner may no longer lead, or
        // nobody waits for the answer.
        if !self.is_connected() {
            return Err("not connected to NATS").doing("send a message");
        }
        let subject = self.fleet.subject(token, cluster);
        let headers = packet.trace.to_headers();
        self.client.publish_with_headers(subject, headers, packet.payload).await.doing("send a message")
    }
}

/// Any user can name any subject for a reply, and the server then writes its own status there.
fn packets(messages: async_nats::Subscriber) -> BoxStream<'static, Packet> {
    let packet = |message: async_nats::Message| Packet {
        trace: Trace::from_headers(message.headers.as_ref()),
        payload: message.payload,
    };
    messages.filter(|message| std::future::ready(message.status.is_none())).map(packet).boxed()
}

trait Doing<T> {
    fn doing(self, action: &'static str) -> Result<T, BusError>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str) -> Result<T, BusError> {
        self.map_err(|cause| BusError::Nats { action, cause: cause.to_string() })
    }
}
