//! The long-running commands: all three services in one process, or one each.

mod alerts;
mod gate;
pub mod hub;
pub mod node_agent;
mod policy_files;
pub mod probes;
pub mod process;
mod replica;

use std::collections::BTreeSet;
use std::net::SocketAddr;

use clap::Args;
use salve_adapters::api::Api;
use salve_bus::Link;
use salve_executor::Executor;
use salve_planner::Handle;
use salve_proto::wire::Mode;
use salve_watcher::Watcher;

use crate::failure::{Exit, Failure, Result};
use crate::flags::{AgentFlags, BusFlags, ClustersFlags, PolicyFlag};
use gate::{GateFlags, Gated};
use hub::HubFlags;
use policy_files::PolicyFiles;
use probes::Listener;
use process::{LogFlag, Services, serve};
use replica::while_leading;

#[derive(Args)]
pub struct Run {
    /// Watch and act only while this planner leads, so that a standby can serve the same clusters
    #[arg(long, requires = "nats")]
    replicated: bool,
    #[command(flatten)]
    policy: PolicyFlag,
    #[command(flatten)]
    home: NamespaceFlag,
    #[command(flatten)]
    log: LogFlag,
    #[command(flatten)]
    hub: HubFlags,
    #[command(flatten)]
    clusters: ClustersFlags,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    brakes: BrakeFlags,
    #[command(flatten)]
    bus: BusFlags,
}

#[derive(Args)]
#[command(mut_arg("nats", |nats| nats.required(true)))]
pub struct PlannerService {
    #[command(flatten)]
    policy: PolicyFlag,
    #[command(flatten)]
    log: LogFlag,
    #[command(flatten)]
    hub: HubFlags,
    #[command(flatten)]
    bus: BusFlags,
}

#[derive(Args)]
#[command(mut_arg("nats", |nats| nats.required(true)))]
pub struct WatcherService {
    #[command(flatten)]
    policy: PolicyFlag,
    #[command(flatten)]
    home: NamespaceFlag,
    #[command(flatten)]
    probes: ProbeFlag,
    #[command(flatten)]
    log: LogFlag,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    bus: BusFlags,
}

/// A watcher's gate without the watcher, so that it can have replicas.
#[derive(Args)]
#[command(mut_arg("gate_listen", |address| address.required(true)))]
pub struct GateService {
    #[command(flatten)]
    flags: WatcherService,
}

#[derive(Args)]
#[command(mut_arg("nats", |nats| nats.required(true)))]
pub struct ExecutorService {
    #[command(flatten)]
    home: NamespaceFlag,
    #[command(flatten)]
    probes: ProbeFlag,
    #[command(flatten)]
    log: LogFlag,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    brakes: BrakeFlags,
    #[command(flatten)]
    bus: BusFlags,
}

#[derive(Args)]
struct NamespaceFlag {
    /// Where the ConfigMap `salve`, which can pause a cluster, is [default: the context's or the pod's]
    #[arg(long, env = "SALVE_NAMESPACE")]
    namespace: Option<String>,
}

#[derive(Args)]
struct ProbeFlag {
    /// Serve /healthz, /readyz and /metrics here
    #[arg(long, value_name = "ADDR", value_parser = crate::flags::values::address)]
    listen: Option<SocketAddr>,
}

#[derive(Args)]
#[command(next_help_heading = "Executor")]
struct BrakeFlags {
    /// Refuse every action but these [default: allow all]
    #[arg(long, value_name = "ACTION", value_delimiter = ',', value_parser = crate::flags::values::action())]
    allow: Option<Vec<String>>,
    /// Refuse more disruptive actions than this in one cluster; 0 lifts the ceiling
    #[arg(long, value_name = "N", default_value_t = salve_executor::Options::default().per_minute)]
    max_actions_per_minute: u32,
    /// Keep every health check adopted, those that appear later included
    #[arg(long)]
    adopt: bool,
    /// The pod that this runs in, in --namespace; steps that would strand it are refused
    #[arg(long, value_name = "NAME", env = "SALVE_POD")]
    pod: Option<String>,
}

impl Run {
    pub fn run(self) -> Result<Exit> {
        if self.brakes.adopt && self.hub.mode.mode == Mode::Observe {
            return Err(Failure::unusable(
                "--adopt needs --mode approve or enforce, or nothing would repair",
            ));
        }
        if self.gate.is_on() && self.clusters.contexts.len() > 1 {
            return Err(Failure::unusable(
                "--gate-listen serves one cluster, but there are several --context flags",
            ));
        }
        let hub = self.hub.prepare(&self.bus.fleet.name, &self.policy)?;
        let policies = hub.policies.clone();
        serve("salve", self.log, Some(hub.listen()?), async |services| {
            let clusters = self.clusters.connect().await?;
            let mut gates = Vec::new();
            for (cluster, api) in &clusters {
                let observes = self.hub.mode.mode == Mode::Observe;
                let gated = Gated {
                    cluster,
                    api,
                    namespace: self.home.namespace.as_deref(),
                    policies: &policies,
                    observes,
                };
                gates.push(self.gate.start(gated, services).await?);
            }
            let bus = self.bus.connect(None, self.hub.streams()).await?;
            let planner = hub.start(bus.clone(), services).await?;
            for ((name, api), gate) in clusters.into_iter().zip(gates) {
                let link = bus.link(&name)?;
                gate.connect(&link);
                if self.replicated {
                    self.start_replica(&planner, api, link, policies.clone(), services);
                    continue;
                }
                if self.hub.mode.mode != Mode::Observe {
                    self.brakes.start_executor(api.clone(), link.clone(), &self.home, services);
                }
                start_watcher(api, link, self.home.watching(), &policies, services);
            }
            Ok(())
        })
    }

    fn start_replica(
        &self,
        planner: &Handle,
        api: Api,
        link: Link,
        policies: PolicyFiles,
        services: &mut Services,
    ) {
        let watching = self.home.watching();
        let acting = (self.hub.mode.mode != Mode::Observe).then(|| self.brakes.options(&self.home));
        let work = while_leading(planner.clone(), services.stop.clone(), move |term| {
            let watcher = Watcher::new(api.clone(), watching.clone())
                .following(policies.documents.subscribe())
                .run(link.clone(), term.clone());
            let executor =
                acting.clone().map(|options| Executor::new(api.clone(), options).run(link.clone(), term));
            async {
                tokio::join!(watcher, async {
                    if let Some(executor) = executor {
                        executor.await;
                    }
                });
            }
        });
        services.spawn("a replica's watcher and executor", work);
    }
}

impl PlannerService {
    pub fn run(self) -> Result<Exit> {
        let hub = self.hub.prepare(&self.bus.fleet.name, &self.policy)?;
        serve("salve-planner", self.log, Some(hub.listen()?), async |services| {
            hub.start(self.bus.connect(None, self.hub.streams()).await?, services).await?;
            Ok(())
        })
    }
}

impl WatcherService {
    pub fn run(self) -> Result<Exit> {
        let policies = PolicyFiles::open(&self.policy, None)?;
        serve("salve-watcher", self.log, self.probes.listen()?, async |services| {
            let (api, link) = self.connect(&policies, services).await?;
            let options = salve_watcher::Options { sends_policies: true, ..self.home.watching() };
            start_watcher(api, link, options, &policies, services);
            Ok(())
        })
    }

    async fn connect(&self, policies: &PolicyFiles, services: &mut Services) -> Result<(Api, Link)> {
        policies.follow(services);
        let (api, cluster) = (self.agent.connect().await?, &self.agent.cluster);
        let gated = Gated {
            cluster,
            api: &api,
            namespace: self.home.namespace.as_deref(),
            policies,
            observes: false,
        };
        let gate = self.gate.start(gated, services).await?;
        let link = link_of(&self.agent, &self.bus).await?;
        gate.connect(&link);
        Ok((api, link))
    }
}

impl GateService {
    pub fn run(self) -> Result<Exit> {
        let (flags, policies) = (&self.flags, PolicyFiles::open(&self.flags.policy, None)?);
        serve("salve-gate", flags.log, flags.probes.listen()?, async |services| {
            flags.connect(&policies, services).await?;
            Ok(())
        })
    }
}

impl ExecutorService {
    pub fn run(self) -> Result<Exit> {
        serve("salve-executor", self.log, self.probes.listen()?, async |services| {
            let (api, link) = (self.agent.connect().await?, link_of(&self.agent, &self.bus).await?);
            self.brakes.start_executor(api, link, &self.home, services);
            Ok(())
        })
    }
}

impl NamespaceFlag {
    fn watching(&self) -> salve_watcher::Options {
        salve_watcher::Options { namespace: self.namespace.clone(), ..Default::default() }
    }
}

impl ProbeFlag {
    fn listen(&self) -> Result<Option<Listener>> {
        self.listen.map(|address| Listener::bind(address, None)).transpose()
    }
}

async fn link_of(agent: &AgentFlags, bus: &BusFlags) -> Result<Link> {
    Ok(bus.connect(Some(&agent.cluster), (1, None)).await?.link(&agent.cluster)?)
}

fn start_watcher(
    api: Api,
    link: Link,
    options: salve_watcher::Options,
    policies: &PolicyFiles,
    services: &mut Services,
) {
    let watcher = Watcher::new(api, options).following(policies.documents.subscribe());
    services.probes.watchers.push((link.cluster().to_string(), watcher.readiness()));
    services.spawn("a watcher", watcher.run(link, services.stop.clone()));
}

impl BrakeFlags {
    fn options(&self, home: &NamespaceFlag) -> salve_executor::Options {
        salve_executor::Options {
            verbs: self.allow.clone().map(BTreeSet::from_iter),
            per_minute: self.max_actions_per_minute,
            pod: self.pod.clone(),
            namespace: home.namespace.clone(),
            adopts: self.adopt,
        }
    }

    fn start_executor(&self, api: Api, link: Link, home: &NamespaceFlag, services: &mut Services) {
        services
            .spawn("an executor", Executor::new(api, self.options(home)).run(link, services.stop.clone()));
    }
}
