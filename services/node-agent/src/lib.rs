//! Reboots its own host when its Node is annotated `salve.dev/reboot`, at most once for each request.
//!
//! What it must remember is on the Node, so that it outlasts both a crash and the reboot.

use std::process::Stdio;
use std::time::Duration;

use salve_adapters::api::{Api, ApiError, Change, NODE, Scope};
use salve_adapters::json::Json;
use salve_adapters::machines::{REBOOT, REBOOT_FROM, REBOOTING};
use serde_json::{Value, json};
use tokio::process::Command;

const RETRY_AFTER: Duration = Duration::from_secs(2);
/// A command that hangs must not keep the agent from the next request.
const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(600);

pub struct NodeAgent {
    api: Api,
    node: String,
    reboot: Command,
    /// It has tried to mark the request and has not run the command. A write without an answer may have worked.
    owes_reboot: bool,
}

impl NodeAgent {
    pub fn new(api: Api, node: String, reboot: std::process::Command) -> Self {
        let mut reboot = Command::from(reboot);
        reboot.stdin(Stdio::null());
        Self { api, node, reboot, owes_reboot: false }
    }

    /// Outlasts every outage, and never returns.
    pub async fn run(mut self) {
        loop {
            match self.follow().await {
                // The Node changed under a write, or the watch fell behind.
                Err(error) if matches!(error.code(), Some(409 | 410)) => {}
                Err(error) => tracing::warn!(node = self.node, "cannot follow the Node: {error}"),
                Ok(()) => tracing::warn!(node = self.node, "there is no Node of this name"),
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// Returns `Ok` while there is no Node.
    async fn follow(&mut self) -> Result<(), ApiError> {
        let (scope, mut found) =
            (Scope { fields: format!("metadata.name={}", self.node), ..Scope::default() }, None);
        let mut version = self.api.list_each(&NODE, &scope, &mut |node| found = Some(node)).await?;
        let Some(node) = found else { return Ok(()) };
        self.serve(&node).await?;
        loop {
            let mut watch = self.api.watch(&NODE, &scope, version).await?;
            while let Some(change) = watch.next().await? {
                let Change::Applied(node) = change else { return Ok(()) };
                self.serve(&node).await?;
            }
            version = watch.version;
        }
    }

    async fn serve(&mut self, node: &Value) -> Result<(), ApiError> {
        // The planner judges a reboot by this same field.
        let boot = node.text("status.nodeInfo.bootID");
        let marks = [REBOOTING, REBOOT_FROM].map(|key| node.annotation(key));
        let is_requested = node.annotation(REBOOT).is_some();
        let has_rebooted = !boot.is_empty() && marks.iter().flatten().any(|marked| *marked != boot);
        if !is_requested || has_rebooted {
            self.owes_reboot = false;
            if marks.iter().any(Option::is_some) {
                self.annotate(node, json!({REBOOT: null, REBOOT_FROM: null, REBOOTING: null})).await?;
                let end = if has_rebooted { "the host has rebooted" } else { "the request was withdrawn" };
                tracing::info!(node = self.node, boot, "{end}");
            }
            return Ok(());
        }
        if node.annotation(REBOOTING).is_none() {
            self.owes_reboot = true;
            if let Err(error) = self.annotate(node, json!({REBOOTING: boot})).await {
                // After a conflict, a mark would be another agent's.
                self.owes_reboot = error.code().is_none_or(|code| code >= 500);
                return Err(error);
            }
        }
        if std::mem::take(&mut self.owes_reboot) {
            tracing::info!(node = self.node, boot, "running the reboot command");
            match self.run_command().await {
                Ok(()) => tracing::info!(node = self.node, "waiting for the boot id to change"),
                Err(cause) => tracing::error!(node = self.node, "the reboot command {cause}"),
            }
        }
        Ok(())
    }

    /// Fails with 409 if the Node has changed since it was read.
    async fn annotate(&self, node: &Value, annotations: Value) -> Result<Value, ApiError> {
        self.api.patch(&NODE, node, json!({"metadata": {"annotations": annotations}})).await
    }

    async fn run_command(&mut self) -> Result<(), String> {
        let mut child = self.reboot.spawn().map_err(|error| format!("could not be started: {error}"))?;
        match tokio::time::timeout(COMMAND_TIME_LIMIT, child.wait()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(format!("ended with {status}")),
            Ok(Err(error)) => Err(format!("could not be waited for: {error}")),
            Err(_) => Err(format!("is still running after {} s", COMMAND_TIME_LIMIT.as_secs())),
        }
    }
}
