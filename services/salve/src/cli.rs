//! The commands, in the order that `--help` lists them.

use clap::{CommandFactory, Parser};

use crate::commands::{
    adopt, audit, check, decisions, demo, doctor, gate, journal, maintain, people, plan, replay, setup,
};
use crate::failure::{Exit, Result};
use crate::output::Terminal;
use crate::serve;

const EXIT_CODES: &str = "Exit codes: 0 success; 1 a fault was found, a request was refused or the planner \
    halted; 2 unusable input or flags; 3 a replay differs under other rules.";

/// Repairs Kubernetes machines, pods and databases across a fleet, and can show and replay why.
#[derive(Parser)]
#[command(name = "salve", version, max_term_width = 110, after_help = EXIT_CODES)]
pub enum Command {
    /// Watch Salve repair a simulated fleet; needs no cluster
    Demo(demo::Demo),
    /// Run the watcher, planner and executor in one process
    Run(Box<serve::Run>),
    /// Send one cluster's state to the planner
    Watcher(serve::WatcherService),
    /// Decide for the fleet, keep the journal and serve the console
    Planner(serve::PlannerService),
    /// Carry out the planner's commands in one cluster
    Executor(serve::ExecutorService),
    /// Answer one cluster's evictions, apart from its watcher
    Gate(serve::GateService),
    /// Reboot this host when its Node asks for that
    NodeAgent(serve::node_agent::NodeAgentService),
    #[command(hide = true)]
    Chroot(serve::node_agent::Chroot),
    /// Show what Salve would do now, for saved objects or a live cluster
    Plan(plan::Plan),
    /// Validate policies and database manifests
    Check(check::Check),
    /// List what is covered in a cluster, and what would keep Salve from working
    Doctor(doctor::Doctor),
    /// Take health checks over from their stock controller, or give them back
    Adopt(adopt::Adopt),
    /// Show the fleet and its open incidents
    Status(audit::Status),
    /// List decisions, oldest first
    Decisions(decisions::Decisions),
    /// Show why Salve did or did not act on a target
    Explain(audit::Explain),
    /// Sum up a period: repairs, their times, what the guards held, and who overrode them
    Report(crate::commands::report::Report),
    /// Decide again from the journal and compare, or try other policies on it
    Replay(replay::Replay),
    /// Export, verify or import a journal
    #[command(subcommand)]
    Journal(journal::Journal),
    /// Stop repairs in the fleet, a cluster, a policy or a target
    Pause(people::Pause),
    /// End a pause
    Resume(people::Resume),
    /// Allow the step that awaits approval; the guards are checked again
    Approve(people::Answer),
    /// Refuse the step that awaits approval
    Deny(people::Answer),
    /// Ask for a repair, through the guards
    Request(people::Repair),
    /// Reboot, replace or drain every Node of a selection, through the guards
    #[command(subcommand)]
    Maintain(maintain::Maintain),
    /// Say whether a Node could go down now; exit 1 if not
    CanDisrupt(gate::CanDisrupt),
    /// Reserve a Node that you are about to disrupt, if the gate allows it
    Reserve(gate::Reserve),
    /// End a reservation, or a repair and its slot, or withdraw a request
    Release(people::Clear),
    /// Forget the failed repairs that stop a target, pool or workload
    Reset(people::Clear),
    /// Drop a cluster that has left the fleet
    Forget(people::Forget),
    /// Print a new line for the planner's --tokens file
    Token(setup::Token),
    /// Print the NATS users and permissions for a fleet
    NatsConfig(setup::NatsConfig),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self, terminal: &mut Terminal) -> Result<Exit> {
        match self {
            Self::Demo(command) => command.run(terminal),
            Self::Run(command) => command.run(),
            Self::Watcher(command) => command.run(),
            Self::Planner(command) => command.run(),
            Self::Executor(command) => command.run(),
            Self::Gate(command) => command.run(),
            Self::NodeAgent(command) => command.run(),
            Self::Chroot(command) => command.run(),
            Self::Plan(command) => command.run(terminal),
            Self::Check(command) => command.run(terminal),
            Self::Doctor(command) => command.run(terminal),
            Self::Adopt(command) => command.run(terminal),
            Self::Status(command) => command.run(terminal),
            Self::Decisions(command) => command.run(terminal),
            Self::Explain(command) => command.run(terminal),
            Self::Report(command) => command.run(terminal),
            Self::Replay(command) => command.run(terminal),
            Self::Journal(command) => command.run(terminal),
            Self::Pause(command) => command.run(terminal),
            Self::Resume(command) => command.run(terminal),
            Self::Approve(command) => command.run("approve", terminal),
            Self::Deny(command) => command.run("deny", terminal),
            Self::Request(command) => command.run(terminal),
            Self::Maintain(command) => command.run(terminal),
            Self::CanDisrupt(command) => command.run(terminal),
            Self::Reserve(command) => command.run(terminal),
            Self::Release(command) => command.run("release", terminal),
            Self::Reset(command) => command.run("reset", terminal),
            Self::Forget(command) => command.run(terminal),
            Self::Token(command) => command.run(terminal),
            Self::NatsConfig(command) => command.run(terminal),
            Self::Completions { shell } => setup::completions(shell, Self::command(), terminal),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_do_not_contradict_each_other() {
        Command::command().debug_assert();
    }
}
