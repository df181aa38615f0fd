//! FoundationDB, as a model, on the real API server.

mod api;
mod decisions;
mod direct;
mod guard;
mod incidents;
mod manifests;
mod removal;
mod world;

use decisions::{act, assert_says, count, escalation, steps};
