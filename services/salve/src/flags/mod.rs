//! Flags that several commands share.

pub mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use salve_adapters::api::Api;
use salve_adapters::input::{self, Document};
use salve_bus::{Bus, NatsOptions};
use salve_proto::wire::{Config, Input, Mode};

use crate::failure::{Failure, Result};
use crate::output::Format;

#[derive(Args)]
pub struct OutputFlag {
    /// How to print
    #[arg(short = 'o', long = "output", value_enum, default_value = "table")]
    pub format: Format,
}

#[derive(Args, Clone)]
pub struct PolicyFlag {
    /// A file or folder of policies; may be repeated
    #[arg(long = "policy", value_name = "FILE")]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Policies {
    pub documents: Vec<Document>,
    pub parsed: Vec<salve_proto::wire::Policy>,
    /// What is wrong with the files as they are now. These are then the last good ones.
    pub fault: Option<String>,
}

impl PolicyFlag {
    /// A flag that yields no policy is an error: its brakes would be missing without a word.
    pub fn read(&self) -> Result<Policies> {
        self.parse(self.documents()?)
    }

    pub fn parse(&self, documents: Vec<Document>) -> Result<Policies> {
        let parsed = salve_adapters::policies(&documents)?;
        if let (Some(path), true) = (self.paths.first(), parsed.is_empty()) {
            return Err(
                Failure::unusable("there is no policy of a kind that Salve knows").about(path.display())
            );
        }
        Ok(Policies { documents, parsed, fault: None })
    }

    pub fn documents(&self) -> Result<Vec<Document>> {
        Ok(if self.paths.is_empty() { Vec::new() } else { input::read(&self.paths)? })
    }
}

impl Policies {
    /// What a planner journals when it takes the lead.
    pub fn opening(&self, mode: Mode) -> Vec<Input> {
        vec![Input::Configure(Box::new(Config {
            mode,
            policies: self.parsed.clone(),
            fault: self.fault.clone(),
        }))]
    }
}

#[derive(Args)]
pub struct ModeFlag {
    /// The most that Salve may do; a policy may ask for less
    #[arg(long, default_value = "observe", value_parser = values::one_of(Mode::ALL))]
    pub mode: Mode,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClustersFlags {
    /// [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A kubeconfig context; repeat it for more clusters [default: the current one]
    #[arg(long = "context", value_name = "CONTEXT")]
    pub contexts: Vec<String>,
    /// What to call a single cluster [default: its context's name]
    #[arg(long, env = "SALVE_CLUSTER", value_name = "NAME", value_parser = values::name)]
    pub cluster: Option<String>,
}

impl ClustersFlags {
    /// By cluster name.
    pub async fn connect(&self) -> Result<BTreeMap<String, Api>> {
        if self.cluster.is_some() && self.contexts.len() > 1 {
            return Err(Failure::unusable(
                "--cluster names one cluster, but there are several --context flags",
            ));
        }
        let named = self.contexts.iter().map(|context| Some(context.as_str()));
        let mut clusters = BTreeMap::new();
        for context in named.chain(self.contexts.is_empty().then_some(None)) {
            let api = Api::connect(self.kubeconfig.as_deref(), context).await?;
            let name = self.cluster.clone().unwrap_or_else(|| salve_bus::cluster_name(api.context()));
            if clusters.insert(name.clone(), api).is_some() {
                return Err(Failure::unusable(format!("two --context flags give the cluster name {name}")));
            }
        }
        Ok(clusters)
    }
}

/// The one cluster that a watcher or an executor serves.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct AgentFlags {
    /// The cluster's name in the fleet
    #[arg(long, env = "SALVE_CLUSTER", value_name = "NAME", value_parser = values::name)]
    pub cluster: String,
    /// [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// A kubeconfig context [default: the current one]
    #[arg(long)]
    context: Option<String>,
}

impl AgentFlags {
    pub async fn connect(&self) -> Result<Api> {
        Ok(Api::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?)
    }
}

#[derive(Args)]
pub struct FleetFlag {
    /// Fleets that share a NATS deployment need different names
    #[arg(long = "fleet", id = "fleet", value_name = "NAME", env = "SALVE_FLEET", default_value = "default", value_parser = values::name)]
    pub name: String,
}

#[derive(Args)]
#[command(next_help_heading = "Bus")]
pub struct BusFlags {
    /// NATS servers with JetStream, separated by commas
    #[arg(long, env = "SALVE_NATS", value_name = "URL", hide_env_values = true)]
    nats: Option<String>,
    #[command(flatten)]
    pub fleet: FleetFlag,
    /// A .creds or NKey seed file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_credentials: Option<PathBuf>,
    /// The user to log in as
    #[arg(long, env = "SALVE_NATS_USER", value_name = "USER")]
    nats_user: Option<String>,
    /// Prefer the variable, which other users cannot see
    #[arg(long, env = "SALVE_NATS_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    nats_password: Option<String>,
    /// The authority that signed the servers' certificates (PEM)
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_ca: Option<PathBuf>,
    /// A client certificate (PEM)
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"])]
    nats_cert: Option<PathBuf>,
    /// The client certificate's key (PEM)
    #[arg(long, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
}

impl BusFlags {
    /// The in-process bus without `--nats`. An agent gives its cluster, and a planner its streams' replicas and size.
    pub async fn connect(
        &self,
        cluster: Option<&str>,
        (replicas, bytes_max): (usize, Option<u64>),
    ) -> Result<Bus> {
        let Some(url) = self.nats.clone() else { return Ok(Bus::in_process()) };
        let options = NatsOptions {
            url,
            fleet: self.fleet.name.clone(),
            credentials: self.nats_credentials.clone(),
            user: self.nats_user.clone(),
            password: self.nats_password.clone(),
            ca: self.nats_ca.clone(),
            certificate: self.nats_cert.clone(),
            key: self.nats_key.clone(),
            replicas,
            bytes_max,
            cluster: cluster.map(str::to_owned),
        };
        Ok(Bus::connect(options).await?)
    }
}
