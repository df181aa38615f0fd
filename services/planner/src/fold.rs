//! The state that a journal's records add up to, and its snapshots.

use std::collections::BTreeMap;

use salve_engine::{Engine, Frozen, RULES};
use salve_journal::{Entry, Hash, Position};
use salve_proto::wire::{Ask, Config, Input, Record, codec};
use salve_proto::{Name, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::batch::{Batch, Header};
use crate::compression::{compress, expand};
use crate::error::Error;
use crate::log::Recorded;
use crate::rules_checkpoint::Pieces;
use crate::sources::Progress;

pub(crate) struct Fold {
    pub journal: Uuid,
    pub engine: Engine,
    pub position: Position,
    /// The last flags that were recorded, which a backtest starts from.
    pub config: Option<Config>,
    pub progress: BTreeMap<Name, Progress>,
    /// The size of the snapshot that it began from.
    pub restored_bytes: u64,
    /// The rules that the journal began under, or those of its last rules checkpoint.
    pub rules: u32,
    pieces: Pieces,
}

/// Follows the engine's bytes in a snapshot, and is followed by its own length.
#[derive(Serialize, Deserialize)]
struct Trailer {
    journal: Uuid,
    position: (u64, u64, i64, [u8; 32]),
    config: Option<Config>,
    progress: BTreeMap<Name, Progress>,
    /// Absent under the first rules.
    rules: Option<u32>,
}

/// Of every type in a batch or a snapshot, beside the engine's own.
pub fn stored_layout() -> Result<codec::Layout, codec::Error> {
    codec::layout_of::<(Header, Record, Trailer)>()
}

impl Trailer {
    fn split(state: &[u8], seq: u64) -> Result<(&[u8], Self), Error> {
        let split = || {
            let (rest, length) = state.split_last_chunk()?;
            rest.split_at_checked(rest.len().checked_sub(u64::from_be_bytes(*length).try_into().ok()?)?)
        };
        let (engine, trailer) = split().ok_or_else(|| unreadable(seq, "it is cut short"))?;
        Ok((engine, codec::SNAPSHOT.decode(trailer).map_err(|cause| unreadable(seq, cause))?))
    }

    fn position(&self) -> Position {
        let (number, seq, at, hash) = self.position;
        Position { number, seq, at, hash: Hash(hash) }
    }
}

fn unreadable(seq: u64, cause: impl ToString) -> Error {
    Error::unreadable(format!("the snapshot at record {seq}"), cause)
}

fn too_large(_: codec::Error) -> Error {
    Error::TooLarge("a snapshot".into())
}

/// A snapshot that has yet to be turned into bytes.
pub(crate) struct FrozenFold {
    engine: Frozen,
    trailer: Trailer,
}

impl FrozenFold {
    pub fn objects(&self) -> usize {
        self.engine.objects()
    }

    /// The format, each of the engine's pieces compressed and after its length, and the trailer.
    pub fn into_bytes(self) -> Result<Vec<u8>, Error> {
        /// Room that is never written takes no memory, and growing would hold a large snapshot twice.
        const AMPLE_BYTES_AN_OBJECT: usize = 96;
        let mut state = codec::SNAPSHOT.begin();
        state.reserve(self.engine.objects() * AMPLE_BYTES_AN_OBJECT);
        for piece in self.engine.pieces() {
            let frame = piece.and_then(|piece| compress(&piece)).map_err(too_large)?;
            state.extend((frame.len() as u64).to_be_bytes());
            state.extend(frame);
        }
        let trailer = codec::SNAPSHOT.encode(&self.trailer).map_err(too_large)?;
        state.extend_from_slice(&trailer);
        state.extend((trailer.len() as u64).to_be_bytes());
        Ok(state)
    }
}

fn restore_engine(state: &[u8]) -> Result<Engine, codec::Error> {
    /// Twice what one cluster may hold.
    const PIECE_BYTES_MAX: usize = 1 << 30;
    let from = codec::SNAPSHOT.open(state)?;
    if from.version() < 3 {
        return Engine::restore(state);
    }
    let mut rest = from.rest();
    Engine::restore_pieces(std::iter::from_fn(|| {
        let (length, after) = rest.split_first_chunk()?;
        let (frame, after) = after.split_at_checked(u64::from_be_bytes(*length).try_into().ok()?)?;
        rest = after;
        Some(expand(frame, PIECE_BYTES_MAX))
    }))
}

impl Fold {
    pub fn new(journal: Uuid) -> Self {
        let (engine, position) = (Engine::new(journal), Position::origin(journal));
        Self {
            journal,
            engine,
            position,
            config: None,
            progress: BTreeMap::new(),
            restored_bytes: 0,
            rules: RULES,
            pieces: Pieces::default(),
        }
    }

    /// The state at the newest usable snapshot that is no later than `until`, or else at the origin.
    pub fn nearest(recorded: &impl Recorded, until: Option<Timestamp>) -> Result<Self, Error> {
        let base = recorded.base();
        let is_early_enough = |position: &Position| until.is_none_or(|until| position.at <= until.millis());
        if let Some(asked) = until.filter(|_| base.seq > 0 && !is_early_enough(&base)) {
            return Err(Error::BeforeHistory { asked, kept: Timestamp::from_millis(base.at) });
        }
        for position in recorded.snapshots().iter().rev().filter(|it| **it != base && is_early_enough(it)) {
            match Self::at(recorded, position) {
                // Another release wrote it. The records before it still tell the same story.
                Err(error @ Error::Unreadable { .. }) => tracing::warn!("{error}; going further back"),
                result => return result,
            }
        }
        Self::at_base(recorded)
    }

    pub fn at_base(recorded: &impl Recorded) -> Result<Self, Error> {
        match recorded.base() {
            base if base.seq == 0 => Ok(Self::new(recorded.id())),
            base => Self::at(recorded, &base),
        }
    }

    fn at(recorded: &impl Recorded, position: &Position) -> Result<Self, Error> {
        let fold = Self::restore(&recorded.snapshot(position)?, position.seq)?;
        if (fold.journal, fold.position) != (recorded.id(), *position) {
            return Err(Error::damaged(format!(
                "the snapshot at record {} is of another journal",
                position.seq
            )));
        }
        Ok(fold)
    }

    pub fn freeze(&self) -> Result<FrozenFold, Error> {
        let Position { number, seq, at, hash } = self.position;
        let (journal, config, progress) = (self.journal, self.config.clone(), self.progress.clone());
        let trailer = Trailer {
            journal,
            position: (number, seq, at, hash.0),
            config,
            progress,
            rules: Some(self.rules),
        };
        Ok(FrozenFold { engine: self.engine.freeze().map_err(too_large)?, trailer })
    }

    /// `seq` names the snapshot in an error.
    fn restore(state: &[u8], seq: u64) -> Result<Self, Error> {
        let (engine, trailer) = Trailer::split(state, seq)?;
        let engine = restore_engine(engine).map_err(|cause| unreadable(seq, cause))?;
        let (position, Trailer { journal, config, progress, rules, .. }) = (trailer.position(), trailer);
        Ok(Self {
            journal,
            engine,
            position,
            config,
            progress,
            restored_bytes: state.len() as u64,
            rules: rules.unwrap_or(1),
            pieces: Pieces::default(),
        })
    }

    /// The journal that a snapshot is of, and where in it it was taken.
    pub fn place_of(state: &[u8], seq: u64) -> Result<(Uuid, Position), Error> {
        Trailer::split(state, seq).map(|(_, trailer)| (trailer.journal, trailer.position()))
    }

    /// Applies what was recorded, and decides nothing.
    pub fn follow(&mut self, entry: &Entry, batch: &Batch) -> Result<(), Error> {
        entry.check_follows(&self.position)?;
        for (seq, record) in batch.numbered() {
            self.apply(seq, batch.at, record)?;
        }
        self.close(entry, &batch.header);
        Ok(())
    }

    pub fn apply(&mut self, seq: u64, at: Timestamp, record: &Record) -> Result<(), Error> {
        match record {
            Record::Input(Input::Epoch(_)) => self.pieces = Pieces::default(),
            Record::Input(Input::Rules(piece)) => {
                let unreadable = |cause| Error::unreadable(format!("record {seq} of the journal"), cause);
                self.pieces.add(piece, &mut self.engine, at).map_err(unreadable)?;
                if piece.is_last {
                    self.rules = piece.rules;
                }
            }
            Record::Input(Input::Configure(config)) => self.config = Some(Config::clone(config)),
            Record::Input(input) => {
                if let Some(cluster) = forgotten(input) {
                    self.progress.remove(cluster);
                }
            }
            Record::Output(_) => {}
        }
        self.engine.apply(seq, at, record);
        Ok(())
    }

    /// Ends a batch whose records have been applied.
    pub fn close(&mut self, entry: &Entry, header: &Header) {
        if entry.first_seq() == 1 {
            self.rules = header.rules;
        }
        for (cluster, cursor) in &header.cursors {
            self.progress.entry(cluster.clone()).or_default().advance(*cursor);
        }
        self.position = entry.end();
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_millis(self.position.at)
    }
}

pub(crate) fn forgotten(input: &Input) -> Option<&Name> {
    let Input::Request(request) = input else { return None };
    if let Ask::Forget(cluster) = &request.ask { Some(cluster) } else { None }
}
