//! Puts the engine's memory into the journal where the rules change, and takes it out again.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use salve_engine::{Engine, RULES};
use salve_proto::Timestamp;
use salve_proto::wire::{Input, RulesCheckpoint};

use crate::error::Error;

/// In base64, and after a batch that is nearly full, it still fits a NATS message.
const PIECE_BYTES: usize = 192 << 10;

pub(crate) fn records(engine: &Engine) -> Result<Vec<Input>, Error> {
    let memory = engine.memory().map_err(|_| Error::TooLarge("the memory under new rules".into()))?;
    let pieces = memory.chunks(PIECE_BYTES);
    let last = pieces.len() - 1;
    let record = |(index, piece)| {
        let memory = BASE64_STANDARD.encode(piece);
        Input::Rules(RulesCheckpoint { rules: RULES, memory, is_last: index == last }.into())
    };
    Ok(pieces.enumerate().map(record).collect())
}

/// The pieces so far. A planner may stop between two, and the next leader then starts again.
#[derive(Default)]
pub(crate) struct Pieces(Vec<u8>);

impl Pieces {
    /// With the last piece, the engine takes the memory up.
    pub fn add(&mut self, piece: &RulesCheckpoint, engine: &mut Engine, at: Timestamp) -> Result<(), String> {
        BASE64_STANDARD.decode_vec(&piece.memory, &mut self.0).map_err(|cause| cause.to_string())?;
        if piece.is_last {
            engine.adopt_memory(&std::mem::take(&mut self.0), at).map_err(|cause| cause.to_string())?;
        }
        Ok(())
    }
}
