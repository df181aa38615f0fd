//! Bounds what one agent can put in the planner's memory.

use std::collections::BTreeMap;

use salve_engine::Engine;
use salve_proto::Name;
use salve_proto::wire::{EventBatch, Input};

/// Over twice what a cluster at Kubernetes' own limits takes while it is listed again.
pub(crate) const CLUSTER_BYTES_MAX: usize = 512 << 20;
/// What even the smallest event may add.
const EVENT_BYTES: usize = 256;

pub(crate) struct Quota {
    limit: usize,
    clusters: BTreeMap<Name, Use>,
}

enum Use {
    /// Measuring reads every object, so it waits until this has grown to a part of the limit.
    ReceivedSinceMeasured(usize),
    Exceeded,
}

pub(crate) enum Admitted {
    Yes,
    /// With the input that says why, the first time.
    No(Option<Input>),
}

impl Quota {
    pub fn new(limit: usize) -> Self {
        Self { limit, clusters: BTreeMap::new() }
    }

    pub fn admit(&mut self, cluster: &Name, batch: &EventBatch, bytes: usize, engine: &Engine) -> Admitted {
        // Another planner may have left it full, so its first batch is measured.
        let used = self.clusters.entry(cluster.clone()).or_insert(Use::ReceivedSinceMeasured(self.limit));
        let received = match used {
            Use::Exceeded if engine.views().any(|(name, _)| name == cluster) => return Admitted::No(None),
            Use::Exceeded => 0,
            Use::ReceivedSinceMeasured(before) => *before + bytes + batch.events.len() * EVENT_BYTES,
        };
        let is_due = received > self.limit / 16;
        if is_due && engine.bytes_of(cluster) > self.limit {
            *used = Use::Exceeded;
            let cause = format!(
                "Its objects take more than the limit of {} MiB, so nothing more of it is read. Remove what has filled it, \
                 and run `salve forget --reason ... {}`.",
                self.limit >> 20,
                salve_proto::wire::shell::operand(cluster)
            );
            return Admitted::No(Some(Input::Distrusted { cluster: cluster.clone(), cause }));
        }
        *used = Use::ReceivedSinceMeasured(if is_due { 0 } else { received });
        Admitted::Yes
    }
}
