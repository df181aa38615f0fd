//! SafetyChecks: their projection, their expressions, and the reading of their sources.

pub(crate) mod check;
mod client;
mod expression;
pub(crate) mod inquiry;
pub(crate) mod saved;
#[cfg(test)]
mod tests;

pub use client::{Reader, TIME_LIMIT};
pub use inquiry::{Inquiry, Origin};
