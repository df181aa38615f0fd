//! Where a reading command gets its answers: a journal's folder or a running planner.

use std::path::PathBuf;

use clap::Args;
use salve_planner::History;

use crate::client::{Client, ServerFlags};
use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct SourceFlags {
    /// A planner's folder, stopped or running; it goes before --server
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
            None => Err(Failure::unusable(
                "give --data-dir DIR to read a journal, or --server URL to ask a planner",
            )),
        }
    }
}
