//! The planner, with its console and its alerts.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use reqwest::Url;
use salve_bus::Bus;
use salve_console::{Alerts, Console, Tokens};
use salve_listener::Certificate;
use salve_planner::{Error, Handle, Options, Planner, Retention};
use salve_proto::wire::Mode;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::policy_files::PolicyFiles;
use super::probes::Listener;
use super::process::Services;
use crate::failure::{Failure, Result};
use crate::flags::{ModeFlag, Policies, PolicyFlag, values};
use crate::source::DEFAULT_DATA_DIR;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7258";

#[derive(Args)]
#[command(next_help_heading = "Planner")]
#[command(group = clap::ArgGroup::new("retention").multiple(true))]
pub struct HubFlags {
    #[command(flatten)]
    pub mode: ModeFlag,
    /// Where the journal is kept
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA_DIR)]
    data_dir: PathBuf,
    /// Serve the console, the API, probes and metrics here; beyond loopback it needs --tokens
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS, value_parser = values::address)]
    listen: SocketAddr,
    /// Who may read and write, one `NAME read|write SECRET` a line; without it nobody may write
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// Serve --listen over TLS with this certificate (PEM); it is read again as it is renewed
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Where people reach the console, for alerts and for a proxy in front of it
    #[arg(long, value_name = "URL", value_parser = values::base_url, requires = "tokens")]
    external_url: Option<Url>,
    #[command(flatten)]
    alerts: super::alerts::AlertFlags,
    /// Drop history older than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = values::duration, group = "retention")]
    retain_age: Option<Duration>,
    /// Drop the oldest history beyond this size, such as 10GiB
    #[arg(long, value_name = "SIZE", value_parser = values::size, group = "retention")]
    retain_size: Option<u64>,
    /// Export history to this folder before it is dropped
    #[arg(long, value_name = "DIR", requires = "retention")]
    archive: Option<PathBuf>,
    /// Copies of each stream that the planner creates in NATS
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=5))]
    nats_replicas: u8,
    /// What the streams that the planner creates may take together, for an account that requires a limit
    #[arg(long, value_name = "SIZE", value_parser = values::size, requires = "nats")]
    nats_max_size: Option<u64>,
    /// Copy the local journal to NATS if nothing was ever written there, as after a restore
    #[arg(long, requires = "nats")]
    seed_stream: bool,
}

/// A planner whose flags and files have been checked.
pub struct Hub<'a> {
    flags: &'a HubFlags,
    fleet: String,
    alertmanagers: Vec<salve_console::Alertmanager>,
    pub policies: PolicyFiles,
    tokens: Option<Tokens>,
}

impl HubFlags {
    pub fn streams(&self) -> (usize, Option<u64>) {
        (self.nats_replicas.into(), self.nats_max_size)
    }

    pub fn prepare(&self, fleet: &str, policy: &PolicyFlag) -> Result<Hub<'_>> {
        let alertmanagers = self.alerts.prepare()?;
        let policies = PolicyFiles::open(policy, Some(&self.data_dir))?;
        let tokens = self.tokens.as_deref().map(Tokens::read).transpose().map_err(Failure::unusable)?;
        refuse_open_access(self.listen, tokens.is_some())?;
        Ok(Hub { flags: self, fleet: fleet.into(), alertmanagers, policies, tokens })
    }
}

fn refuse_open_access(address: SocketAddr, has_tokens: bool) -> Result<()> {
    if has_tokens || address.ip().to_canonical().is_loopback() {
        return Ok(());
    }
    Err(Failure::unusable(format!(
        "--listen {address} reaches beyond loopback, so it needs --tokens FILE; `salve token NAME` prints a line for it"
    )))
}

impl Hub<'_> {
    pub fn listen(&self) -> Result<Listener> {
        let files = self.flags.tls_cert.as_deref().zip(self.flags.tls_key.as_deref());
        let certificate =
            files.map(|(chain, key)| Certificate::read(chain, key)).transpose().map_err(Failure::unusable)?;
        Ok(Listener::bind(self.flags.listen, self.flags.external_url.as_ref())?.with(certificate))
    }

    pub async fn start(self, bus: Bus, services: &mut Services) -> Result<Handle> {
        let (flags, relay) = (self.flags, bus.relay());
        let mut policies = self.policies.in_force.subscribe();
        let opening = policies.borrow_and_update().opening(flags.mode.mode);
        let options = Options {
            data_dir: flags.data_dir.clone(),
            fleet: self.fleet.clone(),
            opening,
            retention: Retention {
                max_age: flags.retain_age,
                max_bytes: flags.retain_size,
                archive: flags.archive.clone(),
            },
            seed_stream: flags.seed_stream,
        };
        let handle = spawn_planner(Planner::start(bus, options).await?, services);
        self.policies.follow(services);
        services.spawn_fallible(
            "the planner's policies",
            reconfigure(handle.clone(), policies, flags.mode.mode, services.stop.clone()),
        );
        for alertmanager in self.alertmanagers {
            let alerts = Alerts::new(handle.clone(), &self.fleet, alertmanager, flags.external_url.as_ref());
            services.spawn("the alert sender", alerts.run(services.stop.clone()));
        }
        Alerts::register_metrics(&mut services.probes.registry);
        match flags.mode.mode {
            Mode::Observe => {
                tracing::info!("in observe mode: decisions are recorded, and nothing is changed")
            }
            Mode::Approve if self.tokens.is_none() => {
                tracing::warn!(
                    "in approve mode without --tokens: nobody can approve, so every repair is held"
                )
            }
            mode => tracing::info!("in {mode} mode"),
        }
        let console =
            Console { planner: handle.clone(), fleet: self.fleet, tokens: self.tokens, simulated: false };
        services.routes = console.routes_among_standbys(relay, services.stop.clone());
        Ok(handle)
    }
}

async fn reconfigure(
    planner: Handle,
    mut policies: watch::Receiver<Policies>,
    mode: Mode,
    stop: CancellationToken,
) -> Result<()> {
    while let Some(Ok(())) = stop.run_until_cancelled(policies.changed()).await {
        let opening = policies.borrow_and_update().opening(mode);
        match planner.configure(opening).await {
            // It says itself why it has stopped.
            Ok(()) | Err(Error::Stopped) => {}
            Err(error) => return Err(error.into()),
        }
    }
    // Files that are not followed never change.
    stop.cancelled().await;
    Ok(())
}

pub fn spawn_planner(planner: Planner, services: &mut Services) -> Handle {
    let (handle, stop) = (planner.handle(), services.stop.clone());
    handle.register_metrics(&mut services.probes.registry);
    services.probes.planner = Some(handle.clone());
    services.spawn_fallible("the planner", async {
        planner.run(stop).await.map_err(|error| Failure::failed(error).about("the planner halted"))
    });
    handle
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_go_without_tokens() {
        let is_allowed = |address: &str, tokens| refuse_open_access(address.parse().unwrap(), tokens).is_ok();
        for address in ["127.0.0.1:1", "127.8.0.1:1", "[::1]:1"] {
            assert!(is_allowed(address, false), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            assert!(!is_allowed(address, false) && is_allowed(address, true), "{address}");
        }
    }
}
