//! A durable, hash-chained log of opaque entries, with snapshots and a small index.
//!
//! ```text
//! lock                      held by the one writer
//! head                      where the log begins and ends, so that a cut shows
//! segments/<seq>/           a sled database with the entries that follow record <seq>
//! segments/<seq>.index      seals that segment and holds its keys
//! snapshots/<seq>.snapshot  the owner's state after record <seq>
//! ```

mod catalog;
mod entry;
mod error;
mod files;
mod hash;
mod head;
mod index;
mod lock;
mod reader;
mod slot;
mod snapshot;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use entry::{Entry, Position};
pub use error::Error;
pub use hash::Hash;
pub use index::Key;
pub use reader::{Entries, Reader};
pub use slot::SnapshotSlot;
pub use writer::{Journal, Limits};
