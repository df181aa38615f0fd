//! Commands that print something to install: a token, NATS permissions, shell completions.

use std::io::Write;

use clap::{Args, ValueEnum};
use salve_console::status::Clusters;
use salve_console::{Access, Limits, Tokens, Verb};

use crate::failure::{Exit, Failure, Result};
use crate::flags::{FleetFlag, values};
use crate::output::Terminal;

#[derive(Args)]
pub struct Token {
    /// The holder's name, which the journal records with each request
    name: String,
    /// It may read but not write
    #[arg(long)]
    read_only: bool,
    /// It sees and changes only this cluster; may be repeated [default: every cluster]
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',', value_parser = values::name)]
    clusters: Option<Vec<String>>,
    /// It may make only this write: pause, resume, approve, deny, request, override, release, reset, reserve,
    /// maintain or forget; may be repeated [default: every write]
    #[arg(long = "verb", value_name = "VERB", value_delimiter = ',', conflicts_with = "read_only")]
    verbs: Option<Vec<Verb>>,
}

impl Token {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let access = if self.read_only { Access::Read } else { Access::Write };
        let limits = Limits {
            clusters: self.clusters.map(Clusters::named).unwrap_or_default(),
            verbs: self.verbs.map(FromIterator::from_iter),
        };
        terminal.line(Tokens::new_limited_line(&self.name, access, &limits).map_err(Failure::unusable)?);
        Ok(Exit::Success)
    }
}

#[derive(Args)]
pub struct NatsConfig {
    /// A cluster that gets a user of its own; may be repeated
    #[arg(long = "cluster", value_name = "NAME", required = true, value_delimiter = ',', value_parser = values::name)]
    clusters: Vec<String>,
    #[command(flatten)]
    fleet: FleetFlag,
    /// How users prove who they are
    #[arg(long, value_enum, default_value = "password")]
    login: Login,
}

#[derive(Clone, Copy, ValueEnum)]
enum Login {
    Password,
    Certificate,
}

impl NatsConfig {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        let login = match self.login {
            Login::Password => salve_bus::Login::Password,
            Login::Certificate => salve_bus::Login::Certificate,
        };
        for line in salve_bus::permissions(&self.fleet.name, &self.clusters, login)?.lines() {
            terminal.line(line);
        }
        Ok(Exit::Success)
    }
}

pub fn completions(
    shell: clap_complete::Shell,
    mut command: clap::Command,
    terminal: &mut Terminal,
) -> Result<Exit> {
    // The generator panics when a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "salve", &mut script);
    let _kept = terminal.write_all(&script);
    Ok(Exit::Success)
}
