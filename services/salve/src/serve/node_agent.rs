//! `salve node-agent`, and the way from its container to the host's programs.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;
use salve_adapters::api::Api;
use salve_node_agent::NodeAgent;

use super::process::{LogFlag, serve};
use crate::failure::{Exit, Failure, Result};

#[derive(Args)]
pub struct NodeAgentService {
    /// The name of this host's Node
    #[arg(long, env = "SALVE_NODE", value_name = "NAME", value_parser = node_name)]
    node: String,
    /// What reboots the host, such as "systemctl reboot". It is split into words, and no shell runs it
    #[arg(long, env = "SALVE_REBOOT_COMMAND", value_name = "COMMAND")]
    reboot_command: String,
    /// Run the command with this folder as its root, such as /proc/1/root in a hostPID pod
    #[arg(long, value_name = "DIR")]
    host_root: Option<PathBuf>,
    /// [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    log: LogFlag,
}

fn node_name(text: &str) -> std::result::Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    is_valid.then(|| text.to_owned()).ok_or("a Node's name has lower-case letters, digits, - and .")
}

impl NodeAgentService {
    pub fn run(self) -> Result<Exit> {
        let reboot = self.reboot()?;
        serve("salve-node-agent", self.log, None, async |services| {
            let api = Api::connect(self.kubeconfig.as_deref(), None).await?;
            let (agent, stop) = (NodeAgent::new(api, self.node, reboot), services.stop.clone());
            services.spawn("the node agent", async move {
                stop.run_until_cancelled(agent.run()).await;
            });
            Ok(())
        })
    }

    fn reboot(&self) -> Result<Command> {
        let words = shlex::split(&self.reboot_command)
            .ok_or_else(|| Failure::unusable("--reboot-command has a quote that is not closed"))?;
        let (program, arguments) =
            words.split_first().ok_or_else(|| Failure::unusable("--reboot-command names no program"))?;
        let mut command = Command::new(program);
        if let Some(root) = &self.host_root {
            command = Command::new(std::env::current_exe()?);
            command.args(["chroot", "--"]).arg(root).arg(program);
        }
        command.args(arguments);
        Ok(command)
    }
}

/// The image has no chroot of its own. A process that changed its own root would lose its service account's files.
#[derive(Args)]
pub struct Chroot {
    root: PathBuf,
    program: String,
    arguments: Vec<String>,
}

impl Chroot {
    pub fn run(self) -> Result<Exit> {
        std::os::unix::fs::chroot(&self.root)
            .map_err(|error| Failure::failed(error).about(self.root.display()))?;
        let error = Command::new(&self.program).args(&self.arguments).current_dir("/").exec();
        Err(Failure::failed(error).about(&self.program))
    }
}
