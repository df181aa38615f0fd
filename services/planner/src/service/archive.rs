//! The folder to which history is exported before it is dropped.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use salve_journal::Position;

use crate::error::Error;
use crate::history::History;

/// As `tempfile` names them, here and in the first release.
const DRAFT_PREFIX: &str = ".tmp";
const EXPORT_START: &[u8] = br#"{"type":"journal""#;

/// Also removes the drafts that a kill has left.
pub(super) fn prepare(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    tempfile::tempfile_in(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_draft = entry.file_name().to_str().is_some_and(|name| name.starts_with(DRAFT_PREFIX));
        if is_draft && entry.file_type()?.is_file() && is_abandoned(&entry.path()).unwrap_or(false) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Planners may share the folder, so each locks its draft.
fn is_abandoned(draft: &Path) -> io::Result<bool> {
    let (file, mut start) = (File::open(draft)?, Vec::new());
    (&file).take(EXPORT_START.len() as u64).read_to_end(&mut start)?;
    Ok(EXPORT_START.starts_with(&start) && file.try_lock().is_ok())
}

pub(super) fn write(history: &History, end: Position, folder: &Path) -> Result<(), Error> {
    let path = folder.join(format!("{}-{:020}.jsonl", history.reader.id(), history.reader.base().seq + 1));
    let failed = || Error::io(format!("write {}", path.display()));
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder).map_err(failed())?;
    // Where nothing can be locked, nothing is swept either.
    let _ = draft.as_file().try_lock();
    history.export_until(end, &mut draft)?;
    let stored = draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&path)?));
    stored.and_then(|_| File::open(folder)?.sync_all()).map_err(failed())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_drafts_that_nobody_is_writing_are_swept() {
        let folder = tempfile::tempdir().unwrap();
        let export = r#"{"type":"journal","format":1"#;
        for (name, text) in
            [(".tmpKilled", export), (".tmpAtWork", export), (".tmpOthers", "notes"), ("whole.jsonl", export)]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let at_work = File::open(folder.path().join(".tmpAtWork")).unwrap();
        at_work.lock().unwrap();
        prepare(folder.path()).unwrap();
        let mut left =
            Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()));
        left.sort();
        assert_eq!(left, [".tmpAtWork", ".tmpOthers", "whole.jsonl"]);
    }
}
