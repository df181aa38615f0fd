//! Reads an export back, checking every line.

use std::fs;
use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use salve_journal::{Entry, Hash, Journal, Position};
use salve_proto::JournalHead;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use uuid::Uuid;

use super::export::{FORMAT, Line};
use super::json::is_rendering;
use crate::batch::Batch;
use crate::core::Core;
use crate::error::Error;
use crate::fold::Fold;
use crate::history::{History, head_at};
use crate::log::Copying;
use crate::vouching::Vouching;

/// Far above any line that an export holds.
const LINE_BYTES_MAX: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub records: u64,
    pub first_seq: u64,
    pub head: JournalHead,
}

/// `export` is UTF-8. `known_head` is a hash that the journal is known to have had. The export has to reach it.
pub fn verify(export: impl BufRead, known_head: Option<&str>) -> Result<Verified, Error> {
    let known = known_head.map(|hash| hash.trim().parse::<Hash>()).transpose();
    let mut sought = known.map_err(|cause| Error::Unusable(format!("the known head {cause}")))?;
    let mut export = Export::open(export)?;
    loop {
        sought.take_if(|hash| *hash == export.position.hash);
        if export.next_entry()?.is_none() {
            break;
        }
    }
    match sought {
        None => Ok(export.verified()),
        Some(hash) => Err(Error::Altered(format!(
            "it ends at record {} without reaching the known head {hash}: its tail was cut or rewritten, \
             unless that head is older than record {}, where it begins",
            export.position.seq,
            export.base.seq + 1
        ))),
    }
}

/// Makes a journal in `data_dir`, which holds none. A failure leaves none there.
pub fn import(export: impl BufRead, data_dir: &Path) -> Result<Verified, Error> {
    const PARTS: [&str; 3] = ["snapshots", "segments", "head"];
    if PARTS.iter().any(|part| data_dir.join(part).exists()) {
        return Err(Error::Unusable(format!(
            "{} holds a journal already; import into a new folder",
            data_dir.display()
        )));
    }
    let export = Export::open(export)?;
    let failed = || Error::io(format!("write to {}", data_dir.display()));
    let draft = fs::create_dir_all(data_dir)
        .and_then(|()| TempDir::with_prefix_in("import-", data_dir))
        .map_err(failed())?;
    let (_, verified) = export.copy_to(draft.path())?;
    for part in PARTS {
        fs::rename(draft.path().join(part), data_dir.join(part)).map_err(failed())?;
    }
    fs::File::open(data_dir).and_then(|folder| folder.sync_all()).map_err(failed())?;
    Ok(verified)
}

impl History {
    /// Verifies an export into a temporary folder.
    pub fn from_export(export: impl BufRead) -> Result<Self, Error> {
        let folder = TempDir::with_prefix("salve-").map_err(Error::io("make a temporary folder"))?;
        let (journal, _) = Export::open(export)?.copy_to(folder.path())?;
        Ok(Self { reader: journal.reader(), _folder: Some(Arc::new(folder)) })
    }
}

struct Export<R> {
    lines: Lines<R>,
    journal: Uuid,
    base: Position,
    position: Position,
    /// The state at `base`.
    snapshot: Option<Vec<u8>>,
    /// Until a batch has vouched for it.
    vouching: Option<Vouching>,
}

impl<R: BufRead> Export<R> {
    fn open(input: R) -> Result<Self, Error> {
        let mut lines = Lines { input, number: 0, ahead: None };
        let (journal, seq, hash) = match lines.next() {
            Ok(Some(Line::Journal { format: FORMAT, journal, seq, hash })) => (journal, seq, hash),
            Ok(Some(Line::Journal { format, .. })) => {
                return Err(Error::Unusable(format!(
                    "the export has format {format}, and this release reads format {FORMAT}"
                )));
            }
            Ok(Some(_)) => return Err(lines.altered("the first line, which names the journal, is missing")),
            Err(error @ (Error::Io { .. } | Error::Unusable(_))) => return Err(error),
            Err(error) if matches!(lines.next(), Ok(Some(_))) => return Err(error),
            Ok(None) | Err(_) => {
                return Err(Error::Unusable(
                    "this is not the output of `salve journal export`, or it is still compressed".into(),
                ));
            }
        };
        let mut snapshot = Vec::new();
        loop {
            match lines.next()? {
                Some(Line::Snapshot { bytes }) => snapshot.extend(lines.decode(&bytes)?),
                other => break lines.ahead = other,
            }
        }
        let (owner, base) = match snapshot.is_empty() {
            true => (journal, Position::origin(journal)),
            false => Fold::place_of(&snapshot, seq).map_err(|error| lines.altered(error))?,
        };
        if (owner, base.seq, base.hash.to_string()) != (journal, seq, hash) {
            return Err(Error::Altered("line 1 does not match the start of the journal".into()));
        }
        let snapshot = (seq > 0).then_some(snapshot);
        Ok(Self {
            lines,
            journal,
            base,
            position: base,
            vouching: snapshot.as_deref().map(Vouching::of),
            snapshot,
        })
    }

    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let (lines, last) = (&mut self.lines, self.position.seq);
        let (hash, bytes) = match lines.next()? {
            Some(Line::Batch { hash, bytes }) => (hash, lines.decode(&bytes)?),
            Some(Line::Head { seq, hash }) if (seq, &hash) != (last, &self.position.hash.to_string()) => {
                return Err(
                    lines.altered(format!("the head is not that of record {last}, the last one here"))
                );
            }
            Some(Line::Head { .. }) if self.vouching.is_some() => {
                return Err(lines.altered("no batch follows the snapshot and vouches for it"));
            }
            Some(Line::Head { .. }) => {
                return lines.next()?.map_or(Ok(None), |_| Err(lines.altered("it follows the head")));
            }
            Some(_) => return Err(lines.altered(format!("a batch should follow record {last}"))),
            None => return Err(Error::Altered(format!("it is cut off after record {last}"))),
        };
        let entry = Entry::from_bytes(bytes).ok().filter(|entry| entry.end().hash.to_string() == hash);
        let entry = entry
            .ok_or_else(|| lines.altered(format!("the batch after record {last} does not match its hash")))?;
        if !entry.follows(&self.position) {
            let first = entry.first_seq();
            return Err(
                lines.altered(format!("the batch at record {first} does not follow from record {last}"))
            );
        }
        match self.vouching.as_mut().map(|vouching| vouching.hear(&entry)).transpose()?.flatten() {
            Some(true) => self.vouching = None,
            Some(false) => {
                return Err(lines.altered("the snapshot is not the one that this batch was written after"));
            }
            None => {}
        }
        let batch = Batch::decode(&entry)?;
        for (expected, content) in batch.numbered() {
            match lines.next()? {
                Some(Line::Record { seq, time, record }) if seq == expected => {
                    if time != batch.at || !is_rendering(&record, content) {
                        return Err(lines.altered(format!("record {seq} is not what its batch holds")));
                    }
                }
                _ => return Err(lines.altered(format!("record {expected} is missing or out of place"))),
            }
        }
        self.position = entry.end();
        Ok(Some(entry))
    }

    fn copy_to(mut self, dir: &Path) -> Result<(Journal, Verified), Error> {
        let mut journal = Journal::open(dir, self.journal)?;
        if let Some(snapshot) = self.snapshot.take() {
            journal.restart(self.journal, Some((self.base, &snapshot)))?;
        }
        // The first batch vouches for a small snapshot, so an altered one is named as such.
        let mut next = self.next_entry()?;
        let mut core = Core::recover(&journal.reader())?;
        while let Some(entry) = next {
            core.copy(&entry, &mut Copying(&mut journal))?;
            next = self.next_entry()?;
        }
        core.finish_snapshot()?;
        journal.sync()?;
        Ok((journal, self.verified()))
    }

    fn verified(&self) -> Verified {
        let head = head_at(self.journal, &self.position);
        Verified { records: self.position.seq - self.base.seq, first_seq: self.base.seq + 1, head }
    }
}

struct Lines<R> {
    input: R,
    number: u64,
    ahead: Option<Line>,
}

impl<R: BufRead> Lines<R> {
    fn next(&mut self) -> Result<Option<Line>, Error> {
        let mut text = Vec::new();
        while self.ahead.is_none() && text.trim_ascii().is_empty() {
            text.clear();
            self.number += 1;
            let read = (&mut self.input).take(LINE_BYTES_MAX).read_until(b'\n', &mut text);
            if read.map_err(Error::io("read the export"))? == 0 {
                return Ok(None);
            }
        }
        if self.ahead.is_some() {
            return Ok(self.ahead.take());
        }
        serde_json::from_slice(&text)
            .map(Some)
            .map_err(|cause| self.altered(format!("it cannot be read ({cause})")))
    }

    fn decode(&self, base64: &str) -> Result<Vec<u8>, Error> {
        BASE64_STANDARD
            .decode(base64)
            .map_err(|cause| self.altered(format!("its bytes are not base64 ({cause})")))
    }

    fn altered(&self, how: impl ToString) -> Error {
        Error::Altered(format!("line {}: {}", self.number, how.to_string()))
    }
}
