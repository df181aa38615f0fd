//! Where a reading command gets its answers: a journal's folder or a running planner.

use std::path::{Path, PathBuf};

use clap::Args;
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
