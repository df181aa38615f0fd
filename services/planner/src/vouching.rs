//! Whether the chain of hashes vouches for a snapshot.

use salve_journal::{Entry, Hash};

use crate::batch::Header;
use crate::error::Error;

/// Hears the entries that follow a snapshot, in their order.
pub(crate) struct Vouching {
    hash: [u8; 32],
    is_awaited: bool,
}

impl Vouching {
    pub fn of(snapshot: &[u8]) -> Self {
        Self { hash: Hash::of(&[snapshot]).0, is_awaited: false }
    }

    /// `None` while a later entry may still say.
    pub fn hear(&mut self, entry: &Entry) -> Result<Option<bool>, Error> {
        let header = Header::of(entry)?;
        Ok(match (self.is_awaited, header.awaited_snapshot) {
            (false, _) if header.awaits_snapshot => {
                self.is_awaited = true;
                None
            }
            (false, _) => Some(header.snapshot == Some(self.hash)),
            (true, Some(hash)) => Some(hash == self.hash),
            // Its planner ended before it was written.
            (true, None) => header.follows_snapshot().then_some(false),
        })
    }
}

pub(crate) fn vouches_for(
    following: impl IntoIterator<Item = Result<Entry, Error>>,
    snapshot: &[u8],
) -> Result<bool, Error> {
    let mut vouching = Vouching::of(snapshot);
    let verdict = following.into_iter().find_map(|entry| entry.and_then(|it| vouching.hear(&it)).transpose());
    verdict.unwrap_or(Ok(false))
}
