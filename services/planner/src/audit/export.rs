//! The journal as JSON Lines. docs/audit.md describes them.

use std::io::{BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use salve_journal::Position;
use salve_proto::{JournalHead, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::json::rendering;
use crate::batch::Batch;
use crate::error::Error;
use crate::history::{History, head_at};

pub(super) const FORMAT: u32 = 1;
const SNAPSHOT_LINE_BYTES: usize = 48 << 10;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Line {
    /// The export holds the records after `seq`.
    Journal {
        format: u32,
        journal: Uuid,
        seq: u64,
        hash: String,
    },
    Snapshot {
        bytes: String,
    },
    /// The hashed bytes, of which the record lines that follow are a rendering.
    Batch {
        hash: String,
        bytes: String,
    },
    Record {
        seq: u64,
        time: Timestamp,
        record: Value,
    },
    Head {
        seq: u64,
        hash: String,
    },
}

impl History {
    pub fn export(&self, out: &mut (impl Write + ?Sized)) -> Result<JournalHead, Error> {
        self.export_until(self.reader.head(), out)
    }

    pub(crate) fn export_until(
        &self,
        end: Position,
        out: &mut (impl Write + ?Sized),
    ) -> Result<JournalHead, Error> {
        let (journal, base, mut out) = (self.reader.id(), self.reader.base(), BufWriter::new(out));
        let mut write = |line: Line| {
            let written =
                serde_json::to_writer(&mut out, &line).map_err(Into::into).and_then(|()| writeln!(out));
            written.map_err(Error::io("write the export"))
        };
        write(Line::Journal { format: FORMAT, journal, seq: base.seq, hash: base.hash.to_string() })?;
        if base.seq > 0 {
            for part in self.reader.snapshot(&base)?.chunks(SNAPSHOT_LINE_BYTES) {
                write(Line::Snapshot { bytes: BASE64_STANDARD.encode(part) })?;
            }
        }
        for entry in self.reader.entries(base).take(end.number.saturating_sub(base.number) as usize) {
            let entry = entry?;
            let batch = Batch::decode(&entry)?;
            write(Line::Batch {
                hash: entry.end().hash.to_string(),
                bytes: BASE64_STANDARD.encode(entry.bytes()),
            })?;
            for (seq, record) in batch.numbered() {
                write(Line::Record { seq, time: batch.at, record: rendering(record) })?;
            }
        }
        write(Line::Head { seq: end.seq, hash: end.hash.to_string() })?;
        out.flush().map_err(Error::io("write the export"))?;
        Ok(head_at(journal, &end))
    }
}
