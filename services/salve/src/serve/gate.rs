//! The gate's flags.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use salve_adapters::api::Api;
use salve_bus::Link;
use salve_gate::{Files, Gate, Options};
use tokio::sync::oneshot;

use super::policy_files::PolicyFiles;
use super::process::Services;
use crate::failure::{Failure, Result};
use crate::flags::values;

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// Serve admission reviews of pods/eviction here, at /evictions
    #[arg(long, value_name = "ADDR", value_parser = values::address, requires_all = ["gate_cert", "gate_key"])]
    gate_listen: Option<SocketAddr>,
    /// The gate's certificate (PEM); it is read again as it is renewed
    #[arg(long, value_name = "FILE", requires = "gate_listen")]
    gate_cert: Option<PathBuf>,
    /// That certificate's key (PEM)
    #[arg(long, value_name = "FILE", requires = "gate_listen")]
    gate_key: Option<PathBuf>,
    /// Answer only at /evictions/SECRET, so that nobody but the API server can take a reservation
    #[arg(long, value_name = "FILE", requires = "gate_listen")]
    gate_secret: Option<PathBuf>,
    /// Admit every eviction, and warn of those that would be refused, whatever the planner's mode is
    #[arg(long, requires = "gate_listen")]
    gate_observe: bool,
}

/// The cluster that a gate answers for.
pub struct Gated<'a> {
    pub cluster: &'a str,
    pub api: &'a Api,
    pub namespace: Option<&'a str>,
    pub policies: &'a PolicyFiles,
    pub observes: bool,
}

/// A gate starts before the bus is there, since it must answer while that is away.
pub struct AwaitsLink(Option<oneshot::Sender<Link>>);

impl AwaitsLink {
    pub fn connect(self, link: &Link) {
        if let Some(gate) = self.0 {
            let _ = gate.send(link.clone());
        }
    }
}

impl GateFlags {
    pub fn is_on(&self) -> bool {
        self.gate_listen.is_some()
    }

    pub async fn start(&self, gated: Gated<'_>, services: &mut Services) -> Result<AwaitsLink> {
        let (Some(address), Some(certificate), Some(key)) =
            (self.gate_listen, self.gate_cert.clone(), self.gate_key.clone())
        else {
            return Ok(AwaitsLink(None));
        };
        let namespace = gated.namespace.unwrap_or(gated.api.namespace());
        let options = Options {
            cluster: gated.cluster.to_owned(),
            namespace: namespace.to_owned(),
            // A kubeconfig that names no namespace does not make `default` Salve's.
            is_namespace_own: gated.namespace.is_some() || namespace != "default",
            observes: self.gate_observe || gated.observes,
            policies: gated.policies.parsed.subscribe(),
        };
        let files = Files { certificate, key, secret: self.gate_secret.clone() };
        let gate = Gate::open(address, files, gated.api.clone(), options);
        let gate = gate.map_err(|cause| Failure::unusable(cause).about("the gate"))?;
        tracing::info!("the gate is at https://{}/evictions", gate.address()?);
        if self.gate_secret.is_none() && !address.ip().to_canonical().is_loopback() {
            tracing::warn!("without --gate-secret, whoever can reach {address} can take reservations");
        }
        services.probes.serves_gate = true;
        gate.register_metrics(&mut services.probes.registry);
        let ((awaits, link), stop) = (oneshot::channel(), services.stop.clone());
        services.spawn_fallible("the gate", async { Ok(gate.run(link, stop).await?) });
        Ok(AwaitsLink(Some(awaits)))
    }
}
