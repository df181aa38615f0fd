//! The fleet as the one who asks may see it.

use salve_engine::Engine;
use salve_engine::status::Clusters;
use salve_proto::Timestamp;

#[derive(Clone, Copy)]
pub struct Asking<'a> {
    pub engine: &'a Engine,
    pub now: Timestamp,
    pub visible: &'a Clusters,
}

impl<'a> Asking<'a> {
    /// Whoever can read a journal's folder sees every cluster.
    pub fn without_limits(engine: &'a Engine, now: Timestamp) -> Self {
        Self { engine, now, visible: Clusters::ALL }
    }
}
