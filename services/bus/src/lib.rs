//! Carries messages between the agents and the planner, in one process or over NATS.
//!
//! Events and results are stored until the planner has committed them. Orders are not stored: the journal is
//! their queue, and the planner sends a command again until it has a result. Nor are a gate's questions and
//! their replies, since whoever evicts asks again.

mod hub;
mod link;
mod memory;
mod names;
mod nats;
mod orders;
mod permissions;
#[cfg(test)]
mod tests;
mod trace;

use std::sync::Arc;

pub use hub::{Arrival, Hub, Inbox, Receipt, SetAside, Uplink};
pub use link::{Link, RelistRequests};
pub use names::cluster_name;
pub use nats::{
    Appended, FeedCursor, FeedWriter, LEASE, NatsOptions, Relay, RelayError, Relayed, Shared, Stored,
};
pub use orders::Orders;
pub use permissions::{Login, permissions};
pub use trace::{Trace, Traced};

/// The largest message that an agent may publish. With its framing it fits one journal entry.
pub const MAX_BATCH_BYTES: usize = 512 << 10;

/// How many batches a cluster may have waiting. Beyond it the cluster's publisher waits,
/// so no flood puts more than this in front of another cluster.
const WINDOW: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum BusError {
    #[error(
        "{0:?} is not a usable name: give 1 to 63 letters, digits, - and _, starting with a letter or digit"
    )]
    Name(String),
    #[error("the message takes {0} bytes, and the limit is {MAX_BATCH_BYTES}")]
    TooLarge(usize),
    #[error("cannot encode the message: {0}")]
    Codec(#[from] salve_proto::wire::codec::Error),
    /// Trying again will not help.
    #[error("{0}")]
    Setup(String),
    #[error("cannot {action}: {cause}")]
    Nats { action: &'static str, cause: String },
}

#[derive(Clone)]
pub struct Bus(Transport);

#[derive(Clone)]
enum Transport {
    Memory(Arc<memory::Memory>),
    Nats(Arc<nats::Nats>),
}

impl Bus {
    pub fn in_process() -> Self {
        Self(Transport::Memory(Arc::default()))
    }

    /// Waits for a server to answer. Fails on what waiting cannot fix: bad files, a refused login, an old server.
    pub async fn connect(options: NatsOptions) -> Result<Self, BusError> {
        Ok(Self(Transport::Nats(Arc::new(nats::Nats::connect(options).await?))))
    }

    /// One cluster's end.
    pub fn link(&self, cluster: &str) -> Result<Link, BusError> {
        Ok(Link::new(self.0.clone(), names::checked(cluster)?))
    }

    /// From a standby to the leader. The in-process bus has one planner, and so none.
    pub fn relay(&self) -> Option<Relay> {
        match &self.0 {
            Transport::Memory(_) => None,
            Transport::Nats(nats) => Some(Relay::new(nats.clone())),
        }
    }

    /// The planner's end. On NATS it creates the fleet's streams, waiting until that succeeds.
    pub async fn hub(&self) -> Result<Hub, BusError> {
        let shared = match &self.0 {
            Transport::Memory(_) => None,
            Transport::Nats(nats) => Some(Shared::open(nats.clone()).await?),
        };
        Ok(Hub::new(self.0.clone(), shared))
    }
}

/// A message as both transports carry it.
#[derive(Clone)]
struct Packet {
    payload: bytes::Bytes,
    trace: Trace,
}
