//! Runs fdbcli, beside Salve or in one of the database's pods.

use std::process::Stdio;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use salve_proto::Timestamp;
use salve_proto::wire::fdb::{Fdbcli, Status};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::script::{Reply, Script};
use crate::api::Api;

/// fdbcli gives up by itself after this; the operator uses the same.
const TIMEOUT_SECONDS: u64 = 10;
/// A status that hangs is answered after 30 s, with the state of the coordinators.
const PATIENT_TIMEOUT_SECONDS: u64 = 40;
/// For a client or a kubelet that hangs.
const OVERTIME_SECONDS: u64 = 7;
/// The operator's pods set it, and each run of fdbcli would then leave a trace file behind.
const TRACE_VARIABLE: &str = "FDB_NETWORK_OPTION_TRACE_ENABLE";
/// The status of 1,000 processes is about 10 MB.
const OUTPUT_MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0}")]
    NotStarted(String),
    /// It may have had its effect.
    #[error("{0}")]
    Lost(String),
}

pub struct Client<'a> {
    pub api: &'a Api,
    pub namespace: &'a str,
    pub fdbcli: &'a Fdbcli,
    /// Tried in order, until fdbcli starts in one.
    pub pods: Vec<&'a str>,
}

impl Client<'_> {
    pub async fn status(&self) -> Result<Status, String> {
        self.status_within(TIMEOUT_SECONDS).await
    }

    /// For a database that is known not to answer in time.
    pub async fn patient_status(&self) -> Result<Status, String> {
        self.status_within(PATIENT_TIMEOUT_SECONDS).await
    }

    async fn status_within(&self, seconds: u64) -> Result<Status, String> {
        let reply = self.run_within(seconds, &Script::status()).await.map_err(|error| error.to_string())?;
        reply.status(Timestamp::now())
    }

    pub async fn run(&self, script: &Script) -> Result<Reply, RunError> {
        self.run_within(TIMEOUT_SECONDS, script).await
    }

    async fn run_within(&self, seconds: u64, script: &Script) -> Result<Reply, RunError> {
        let timeout = seconds.to_string();
        let command =
            ["fdbcli", "-C", &self.fdbcli.cluster_file, "--timeout", &timeout, "--exec", script.as_str()];
        if self.fdbcli.local {
            return within(seconds, run_here(&command)).await;
        }
        let command = [&["env", "-u", TRACE_VARIABLE], &command[..]].concat();
        let none_runs = format!(
            "no pod of the database has a running container named {} (fdbcli.container)",
            self.fdbcli.container
        );
        let mut outcome = Err(RunError::NotStarted(none_runs));
        for pod in &self.pods {
            outcome = self.exec_within(seconds, pod, &command).await;
            if !matches!(outcome, Err(RunError::NotStarted(_))) {
                break;
            }
        }
        outcome
    }

    /// Runs any command in a pod's FoundationDB container.
    pub async fn exec(&self, pod: &str, command: &[&str]) -> Result<Reply, RunError> {
        self.exec_within(TIMEOUT_SECONDS, pod, command).await
    }

    async fn exec_within(&self, seconds: u64, pod: &str, command: &[&str]) -> Result<Reply, RunError> {
        if !pod.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)) {
            return Err(RunError::NotStarted(format!("{pod:?} is not the name of a pod")));
        }
        let pods = kube::Api::<Pod>::namespaced(self.api.client(), self.namespace);
        let params = AttachParams::default().container(self.fdbcli.container.as_str());
        let refused = |cause: String| {
            RunError::NotStarted(format!("cannot exec in a pod in {}: {cause}", self.namespace))
        };
        within(seconds, async {
            let mut process =
                pods.exec(pod, command.to_vec(), &params).await.map_err(|it| refused(it.to_string()))?;
            let (ending, stdout, stderr) = (process.take_status(), process.stdout(), process.stderr());
            let (stdout, stderr) = tokio::try_join!(read(stdout), read(stderr))?;
            let ending = match ending {
                Some(ending) => ending.await,
                None => None,
            };
            let ending =
                ending.ok_or_else(|| RunError::Lost("the connection to the pod broke".to_owned()))?;
            match (ending.status.as_deref(), ending.reason.as_deref()) {
                (Some("Success"), _) => Ok(Reply { succeeded: true, stdout, stderr }),
                (_, Some("NonZeroExitCode")) => Ok(Reply { succeeded: false, stdout, stderr }),
                _ => Err(RunError::Lost(format!("exec failed: {}", ending.message.unwrap_or_default()))),
            }
        })
        .await
    }
}

async fn run_here(command: &[&str; 7]) -> Result<Reply, RunError> {
    let mut child = tokio::process::Command::new(command[0])
        .args(&command[1..])
        .env_remove(TRACE_VARIABLE)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| RunError::NotStarted(format!("cannot run fdbcli from PATH: {error}")))?;
    let (stdout, stderr) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
    let exit = child.wait().await.map_err(|error| RunError::Lost(error.to_string()))?;
    match exit.code() {
        Some(code) => Ok(Reply { succeeded: code == 0, stdout, stderr }),
        None => Err(RunError::Lost(format!("fdbcli ended with {exit}"))),
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> Result<String, RunError> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let lost = |error| RunError::Lost(format!("cannot read fdbcli's output: {error}"));
        stream.take(OUTPUT_MAX_BYTES).read_to_end(&mut bytes).await.map_err(lost)?;
    }
    if bytes.len() as u64 == OUTPUT_MAX_BYTES {
        return Err(RunError::Lost(format!("fdbcli printed more than {} MiB", OUTPUT_MAX_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn within(seconds: u64, run: impl Future<Output = Result<Reply, RunError>>) -> Result<Reply, RunError> {
    let limit = seconds + OVERTIME_SECONDS;
    let late = |_| RunError::Lost(format!("no answer within {limit} s"));
    tokio::time::timeout(Duration::from_secs(limit), run).await.map_err(late)?
}
