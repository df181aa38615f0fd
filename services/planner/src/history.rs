//! Questions to a journal, whether its planner is running or not. Every call blocks.

use std::path::Path;
use std::sync::Arc;

use salve_engine::Engine;
use salve_journal::{Position, Reader};
use salve_proto::wire::Record;
use salve_proto::{Decision, JournalHead, Timestamp};
use tempfile::TempDir;
use uuid::Uuid;

use crate::batch::Batch;
use crate::error::Error;
use crate::feed::{FeedBody, FeedEvent};
use crate::fold::Fold;
use crate::keys;
use crate::read_ahead::each_batch;

const PAGE: usize = 1024;

#[derive(Clone)]
pub struct History {
    pub(crate) reader: Reader,
    /// Holds a journal that was made from an export.
    pub(crate) _folder: Option<Arc<TempDir>>,
}

impl History {
    pub fn open(data_dir: &Path) -> Result<Self, Error> {
        Ok(Self::of(Reader::open(data_dir)?))
    }

    pub fn of(reader: Reader) -> Self {
        Self { reader, _folder: None }
    }

    pub fn head(&self) -> JournalHead {
        head_at(self.reader.id(), &self.reader.head())
    }

    /// The decisions and outcomes that are still kept after record `after`. Ends after its first error.
    pub fn events(&self, mut after: u64) -> impl Iterator<Item = Result<FeedEvent, Error>> + use<> {
        let (mut records, head) = (self.records(), self.reader.head().seq);
        let mut page = Vec::new().into_iter();
        std::iter::from_fn(move || {
            let mut next = || {
                if page.as_slice().is_empty() && after < head {
                    page = records.reader.find(keys::FEED, after, PAGE)?.into_iter();
                }
                let Some(seq) = page.next().filter(|&seq| after < seq && seq <= head) else {
                    return Ok(None);
                };
                after = seq;
                let (at, record) = records.get(seq)?;
                let misfiled = || Error::damaged(format!("the index is wrong about record {seq}"));
                FeedEvent::of(seq, at, record).map(Some).ok_or_else(misfiled)
            };
            let event = next();
            if event.is_err() {
                after = u64::MAX;
            }
            event.transpose()
        })
    }

    pub fn decisions(&self, after: u64) -> impl Iterator<Item = Result<Decision, Error>> + use<> {
        self.events(after).filter_map(|event| match event.map(|event| event.body) {
            Ok(FeedBody::Decision(decision)) => Some(Ok(decision)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// The engine as it was at `time` or at the head, and that time. Reads from the nearest snapshot on.
    pub fn engine_at(&self, time: Option<Timestamp>) -> Result<(Engine, Timestamp), Error> {
        let mut fold = Fold::nearest(&self.reader, time)?;
        each_batch(&self.reader, fold.position, time, |entry, batch| fold.follow(entry, batch))?;
        if let Some(asked) = time.filter(|_| fold.position.seq == 0 && self.reader.head().seq > 0) {
            return Err(Error::BeforeHistory {
                asked,
                kept: Timestamp::from_millis(self.reader.entry(1)?.end().at),
            });
        }
        let time = time.unwrap_or(fold.time());
        Ok((fold.engine, time))
    }

    pub(crate) fn records(&self) -> Records {
        Records { reader: self.reader.clone(), batch: None }
    }
}

pub(crate) fn head_at(journal: Uuid, position: &Position) -> JournalHead {
    JournalHead::new(journal, position.seq, position.hash.to_string(), Timestamp::from_millis(position.at))
}

/// Reads records by position, keeping the last batch for its neighbours.
pub(crate) struct Records {
    pub reader: Reader,
    batch: Option<Batch>,
}

impl Records {
    pub fn get(&mut self, seq: u64) -> Result<(Timestamp, &Record), Error> {
        let batch = match self.batch.take().filter(|batch| batch.get(seq).is_some()) {
            Some(batch) => batch,
            None => Batch::decode(&self.reader.entry(seq)?)?,
        };
        let batch = self.batch.insert(batch);
        Ok((batch.at, batch.get(seq).expect("the journal returns the entry that holds the record")))
    }
}
