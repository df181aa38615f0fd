//! A short circuit: how much of a pool is unhealthy, and whether that lets repairs through.

use salve_proto::Span;
use salve_proto::wire::{Mode, ObjectRef};

#[derive(Clone, Debug, Default)]
pub struct Circuit {
    pub open: bool,
    pub unhealthy: u32,
    pub total: u32,
    pub limit: u32,
    /// A sentence with those numbers.
    pub message: String,
    /// The policy's own, if it has one.
    pub cool_down: Option<Span>,
    pub mode: Option<Mode>,
    /// Where the Kubernetes Event goes when it closes.
    pub policy: Option<ObjectRef>,
}
