//! The planner's end of the bus.

use salve_proto::Name;
use salve_proto::wire::{CommandResult, EventBatch, Hello, Order, Vocabulary, codec};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::names::{self, Down, Up};
use crate::{BusError, MAX_BATCH_BYTES, Packet, Shared, Trace, Transport};

/// Decoded messages that wait for the planner. The rest wait in the stream.
const INBOX_MESSAGES: usize = 64;

#[derive(Clone)]
pub struct Hub {
    transport: Transport,
    shared: Option<Shared>,
}

pub struct Arrival {
    /// From the subject, which the server's permissions vouch for.
    pub cluster: Name,
    pub message: Uplink,
    pub bytes: usize,
    pub trace: Trace,
    pub receipt: Receipt,
}

#[derive(Debug, PartialEq)]
pub enum Uplink {
    Events(EventBatch),
    Result(Box<CommandResult>),
    Executor(Box<Hello>),
    SetAside(SetAside),
}

/// Why a message could not be used.
#[derive(Debug, PartialEq)]
pub struct SetAside {
    /// `malformed`, `oversized`, `newer-version` or `wrong-cluster`.
    pub reason: &'static str,
    pub detail: String,
}

/// Without an ack, the message comes again in the next inbox. An ack may also cover all earlier messages.
pub struct Receipt(pub(crate) Box<dyn FnOnce() + Send + Sync>);

impl Receipt {
    pub fn ack(self) {
        (self.0)();
    }
}

/// Each cluster's messages in the order in which it published them, at least once.
pub struct Inbox {
    arrivals: mpsc::Receiver<Arrival>,
    _reader: JoinSet<()>,
}

impl Inbox {
    /// Cancel-safe.
    pub async fn next(&mut self) -> Option<Arrival> {
        self.arrivals.recv().await
    }

    pub fn try_next(&mut self) -> Option<Arrival> {
        self.arrivals.try_recv().ok()
    }
}

impl Hub {
    pub(crate) fn new(transport: Transport, shared: Option<Shared>) -> Self {
        Self { transport, shared }
    }

    /// What planners share on NATS. The in-process bus has one planner, and so none of it.
    pub fn shared(&self) -> Option<&Shared> {
        self.shared.as_ref()
    }

    /// Begins at the oldest message without an ack, or a little before. The epoch names the reader.
    pub async fn inbox(&self, epoch: u64) -> Result<Inbox, BusError> {
        let (sender, arrivals) = mpsc::channel(INBOX_MESSAGES);
        let mut reader = JoinSet::new();
        match self.transport.clone() {
            Transport::Memory(memory) => reader.spawn(memory.deliver(sender)),
            Transport::Nats(nats) => reader.spawn(nats.deliver(epoch, sender)),
        };
        Ok(Inbox { arrivals, _reader: reader })
    }

    /// At most once: an executor that is not listening misses it. It goes in the oldest format that holds it, since
    /// an executor may have been rolled back a moment ago.
    pub async fn send_order(&self, cluster: &str, order: &Order, trace: &Trace) -> Result<(), BusError> {
        self.send(
            Down::Commands,
            cluster,
            Packet { payload: codec::encode_for_oldest(order)?.into(), trace: trace.clone() },
        )
        .await
    }

    pub async fn request_relist(&self, cluster: &str) -> Result<(), BusError> {
        self.send(Down::Relist, cluster, Packet { payload: Default::default(), trace: Trace::default() })
            .await
    }

    async fn send(&self, kind: Down, cluster: &str, packet: Packet) -> Result<(), BusError> {
        let cluster = names::checked(cluster)?;
        match &self.transport {
            Transport::Memory(memory) => {
                memory.send(kind, cluster, packet);
                Ok(())
            }
            Transport::Nats(nats) => nats.send(kind, &cluster, packet).await,
        }
    }
}

impl Arrival {
    pub(crate) fn decode(kind: Up, cluster: &str, packet: Packet, receipt: Receipt) -> Self {
        let message = read(kind, cluster, &packet.payload).unwrap_or_else(Uplink::SetAside);
        let cluster = names::checked(cluster).unwrap_or(Name::new_static("_invalid"));
        Self { cluster, message, bytes: packet.payload.len(), trace: packet.trace, receipt }
    }
}

fn read(kind: Up, cluster: &str, payload: &[u8]) -> Result<Uplink, SetAside> {
    let aside = |reason, detail: &dyn ToString| SetAside { reason, detail: detail.to_string() };
    let unreadable = |error| match error {
        // Formats count up from 1. A printable first byte is somebody's text.
        codec::Error::NewerFormat { found: ..b' ', .. } | codec::Error::NewerTerm(_) => {
            aside("newer-version", &error)
        }
        codec::Error::NewerFormat { .. } => aside("malformed", &"it is not in Salve's encoding"),
        _ => aside("malformed", &error),
    };
    names::checked(cluster).map_err(|error| aside("wrong-cluster", &error))?;
    if payload.len() > MAX_BATCH_BYTES {
        return Err(aside("oversized", &BusError::TooLarge(payload.len())));
    }
    match kind {
        Up::Ready if payload.is_empty() => {
            let knows = Vocabulary::of_first_release().clone();
            Ok(Uplink::Executor(Hello { knows, has_connected: true }.into()))
        }
        Up::Ready => codec::decode(payload).map(Uplink::Executor).map_err(unreadable),
        Up::Events => codec::decode(payload).map(Uplink::Events).map_err(unreadable),
        Up::Results => match codec::decode::<CommandResult>(payload).map_err(unreadable)? {
            result if result.cluster == cluster => Ok(Uplink::Result(Box::new(result))),
            result => Err(aside("wrong-cluster", &format!("it is a result of {:?}", result.cluster))),
        },
    }
}
