//! The one binary: flags, wiring, telemetry and terminal output.

mod cli;
mod client;
mod commands;
mod failure;
mod flags;
#[cfg(test)]
mod message_tests;
mod output;
mod serve;
mod source;
mod telemetry;

use std::process::ExitCode;

use clap::Parser;

use crate::output::{Terminal, remark};

/// Events are decoded on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Dependencies bring two providers, and rustls panics rather than choose between them.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let command = cli::Command::parse();
    let mut terminal = Terminal::new();
    let result = command.run(&mut terminal);
    match terminal.finish().and(result) {
        Ok(exit) => exit.into(),
        Err(failure) => {
            if tracing::dispatcher::has_been_set() {
                tracing::error!("{}", failure.message);
            } else {
                remark(format_args!("error: {}", failure.message));
            }
            failure.exit.into()
        }
    }
}
