//! `salve journal`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use salve_adapters::input::as_utf8;
use salve_planner::Verified;

use crate::failure::{Exit, Failure, Result};
use crate::flags::OutputFlag;
use crate::output::text::count;
use crate::output::{Format, Terminal};
use crate::source::{Source, SourceFlags};

#[derive(Subcommand)]
pub enum Journal {
    /// Write the journal to standard output as JSON Lines
    Export {
        #[command(flatten)]
        source: SourceFlags,
    },
    /// Check that no record of an export was changed, dropped or reordered
    Verify {
        /// An export; - is standard input
        #[arg(short, long)]
        file: PathBuf,
        /// A head hash kept elsewhere, which the export must reach
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        #[command(flatten)]
        output: OutputFlag,
    },
    /// Restore a journal from an export
    Import {
        /// An export; - is standard input
        #[arg(short, long)]
        file: PathBuf,
        /// A folder that holds no journal yet
        #[arg(long, value_name = "DIR")]
        data_dir: PathBuf,
        #[command(flatten)]
        output: OutputFlag,
    },
}

impl Journal {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        match self {
            Self::Export { source } => {
                let exported = export(source.open()?, terminal);
                if !terminal.is_closed() {
                    exported?;
                }
            }
            Self::Verify { file, head, output } => {
                let verified = read_export(&file, |export| salve_planner::verify(export, head.as_deref()))?;
                report("Verified", &verified, output.format, terminal);
            }
            Self::Import { file, data_dir, output } => {
                let imported = read_export(&file, |export| salve_planner::import(export, &data_dir))?;
                report("Imported", &imported, output.format, terminal);
            }
        }
        Ok(Exit::Success)
    }
}

fn export(source: Source, terminal: &mut Terminal) -> Result<()> {
    match source {
        Source::Journal(history) => history.export(terminal).map(drop).map_err(Failure::from),
        Source::Server(client) => {
            let mut export = client.open("journal", &())?;
            io::copy(&mut export, terminal).map(drop).map_err(|error| client.broke_off(error))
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

fn report(verb: &str, verified: &Verified, format: Format, terminal: &mut Terminal) {
    let Verified { records, first_seq, head } = verified;
    match format {
        Format::Json => terminal.json(verified),
        Format::Table => terminal.line(format_args!(
            "{verb} {}, {first_seq} to {}. The head hash is {}.",
            count(*records, "record"),
            head.seq,
            head.hash
        )),
    }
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
