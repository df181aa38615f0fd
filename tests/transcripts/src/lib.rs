//! Runs transcripts: text files whose commands feed manifests through the real projections into the planner, with
//! the expected decisions under each command. docs/testing.md describes the language.

mod cluster;
mod command;
mod fixture;
mod gate;
mod hub;
mod people;
mod recordings;
mod script;
mod session;
mod show;
#[cfg(test)]
mod tests;
mod watcher;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use salve_planner::{Batch, MemoryLog};
use salve_proto::wire::{Output, Record};
use walkdir::WalkDir;

pub struct Transcript {
    /// `machines::gate` for `cases/machines/gate.txt`.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
}

pub struct Run {
    pub name: String,
    /// The transcript, with what was decided in the place of what was expected.
    pub text: String,
    pub journal: MemoryLog,
}

/// Runs every transcript, in the order of their names, whether or not it decides what its file expects.
pub fn run_all() -> Result<Vec<Run>> {
    Transcript::all()?.iter().map(Transcript::run).collect()
}

impl Transcript {
    pub fn all() -> Result<Vec<Self>> {
        let (cases, mut transcripts) = (folder("cases"), Vec::new());
        for entry in WalkDir::new(&cases).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                let name = path.strip_prefix(&cases)?.with_extension("").to_string_lossy().replace('/', "::");
                transcripts.push(Self { name, text: fs::read_to_string(&path)?, path });
            }
        }
        ensure!(!transcripts.is_empty(), "{} is empty", cases.display());
        Ok(transcripts)
    }

    /// Fails if a command does, or if the journal does not replay.
    pub fn run(&self) -> Result<Run> {
        let mut session = session::Session::default();
        let run = script::run(&self.text, |commands| session.run(commands))
            .and_then(|text| Ok(Run { name: self.name.clone(), text, journal: session.finish()? }));
        run.with_context(|| self.path.display().to_string())
    }
}

impl Run {
    /// Every decision and note in the journal, in order.
    pub fn outputs(&self) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for entry in self.journal.entries() {
            for record in Batch::decode(entry)?.records {
                if let Record::Output(output) = record {
                    outputs.push(output);
                }
            }
        }
        Ok(outputs)
    }
}

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}
