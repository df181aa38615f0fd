//! The planner's end of the bus.

use futures::StreamExt;
use salve_proto::Name;
use salve_proto::wire::gate::{Question, Reply};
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
    Question(Box<Question>),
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
        let mut questions = match &self.transport {
            Transport::Memory(memory) => memory.questions(),
            Transport::Nats(nats) => nats.questions().await?,
        };
        let asked = sender.clone();
        reader.spawn(async move {
            while let Some((cluster, packet)) = questions.next().await {
                let question =
                    |payload: &[u8]| codec::decode(payload).map(Uplink::Question).map_err(unreadable);
                if asked
                    .send(Arrival::new(&cluster, packet, Receipt(Box::new(|| {})), question))
                    .await
                    .is_err()
                {
                    return;
                }
            }
        });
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

    pub async fn reply(&self, cluster: &str, reply: &Reply) -> Result<(), BusError> {
        self.send(
            Down::Replies,
            cluster,
            Packet { payload: codec::encode(reply)?.into(), trace: Trace::default() },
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
        Self::new(cluster, packet, receipt, |payload| read(kind, cluster, payload))
    }

    fn new(
        cluster: &str,
        packet: Packet,
        receipt: Receipt,
        read: impl FnOnce(&[u8]) -> Result<Uplink, SetAside>,
    ) -> Self {
        let (name, bytes) = (names::checked(cluster), packet.payload.len());
        let message = match &name {
            Err(error) => Err(aside("wrong-cluster", error)),
            Ok(_) if bytes > MAX_BATCH_BYTES => Err(aside("oversized", &BusError::TooLarge(bytes))),
            Ok(_) => read(&packet.payload),
        };
        let cluster = name.unwrap_or(Name::new_static("_invalid"));
        Self {
            cluster,
            message: message.unwrap_or_else(Uplink::SetAside),
            bytes,
            trace: packet.trace,
            receipt,
        }
    }
}

fn aside(reason: &'static str, detail: &dyn ToString) -> SetAside {
    SetAside { reason, detail: detail.to_string() }
}

fn unreadable(error: codec::Error) -> SetAside {
    match error {
        // Formats count up from 1. A printable first byte is somebody's text.
        codec::Error::NewerFormat { found: ..b' ', .. } | codec::Error::NewerTerm(_) => {
            aside("newer-version", &error)
        }
        codec::Error::NewerFormat { .. } => aside("malformed", &"it is not in Salve's encoding"),
        _ => aside("malformed", &error),
    }
}

fn read(kind: Up, cluster: &str, payload: &[u8]) -> Result<Uplink, SetAside> {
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
