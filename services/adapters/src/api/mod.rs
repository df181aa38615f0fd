//! The Kubernetes API, on plain JSON.

mod client;
mod connect;
mod discovery;
mod error;
mod lean;
mod pulse;
mod renewal;
mod stream;
mod url;

pub use client::{Api, Eviction};
pub use discovery::Discovery;
pub use error::ApiError;
pub use pulse::Pulse;
pub use stream::{Change, Listed, Scope, Watch};

pub use crate::resource::*;
