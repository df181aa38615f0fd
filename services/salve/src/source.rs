//! Where a reading command gets its answers: a journal's folder, an export or a running planner.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use clap::Args;
use salve_adapters::input::as_utf8;
use salve_planner::History;

use crate::client::{Client, ServerFlags};
use crate::failure::{Failure, Result};

pub const DEFAULT_DATA_DIR: &str = "salve-data";

#[derive(Args)]
pub struct SourceFlags {
    /// A planner's folder, stopped or running; it goes before --server [default: salve-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerFlags,
}

pub enum Source {
    Journal(History),
    Server(Client),
}

impl SourceFlags {
    pub fn open(&self) -> Result<Source> {
        match &self.data_dir {
            Some(folder) => Ok(Source::Journal(History::open(folder)?)),
            None if self.server.is_given() => self.server.client().map(Source::Server),
            None if Path::new(DEFAULT_DATA_DIR).is_dir() => {
                Ok(Source::Journal(History::open(Path::new(DEFAULT_DATA_DIR))?))
            }
            None => Err(Failure::unusable(
                "give --data-dir DIR to read a journal, or --server URL to ask a planner",
            )),
        }
    }
}

#[derive(Args)]
pub struct SourceOrExport {
    #[command(flatten)]
    source: SourceFlags,
    /// Read an export; - is standard input
    #[arg(short, long, conflicts_with = "data_dir")]
    file: Option<PathBuf>,
}

impl SourceOrExport {
    pub fn open(&self) -> Result<Source> {
        match &self.file {
            Some(file) => read_export(file, History::from_export).map(Source::Journal),
            None => self.source.open(),
        }
    }

    /// A planner's journal is copied into a temporary folder, so that a long read costs the planner little.
    pub fn history(&self) -> Result<History> {
        match self.open()? {
            Source::Journal(history) => Ok(history),
            Source::Server(client) => Ok(History::from_export(BufReader::new(client.open("journal", &())?))?),
        }
    }
}

pub fn read_export<T>(
    path: &Path,
    read: impl FnOnce(Box<dyn BufRead>) -> Result<T, salve_planner::Error>,
) -> Result<T> {
    if path == "-" {
        return read(Box::new(as_utf8(io::stdin().lock())))
            .map_err(|error| Failure::from(error).about("standard input"));
    }
    let opened = File::open(path).map(BufReader::new).and_then(|mut export| {
        // A folder opens like a file, and fails only when it is read.
        export.fill_buf()?;
        Ok(export)
    });
    let export = opened.map_err(|error| Failure::unusable(error).about(path.display()))?;
    read(Box::new(as_utf8(export))).map_err(|error| Failure::from(error).about(path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_is_read_however_a_shell_saved_it() {
        let (plain, marked) = ("{\"é\":1}\r\n", "\u{feff}{\"é\":1}\r\n");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        let saved: [Vec<u8>; 4] =
            [plain.into(), marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in saved {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let text = read_export(file.path(), |export| Ok(io::read_to_string(export).unwrap()));
            assert_eq!(text.ok().as_deref(), Some(plain));
        }
    }
}
