//! `salve journal`.

use std::io;
use std::path::PathBuf;

use clap::Subcommand;
use salve_planner::Verified;

use crate::failure::{Exit, Failure, Result};
use crate::flags::OutputFlag;
use crate::output::text::count;
use crate::output::{Format, Terminal};
use crate::source::{Source, SourceFlags, read_export};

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
