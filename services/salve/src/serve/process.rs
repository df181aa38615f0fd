//! The life of a service's process: start-up, signals and shutdown.

use std::time::Duration;

use axum::Router;
use clap::Args;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::probes::{Listener, Probes};
use crate::failure::{Exit, Failure, Result};
use crate::telemetry::{LogFormat, Telemetry};

/// Under the 30 s that Kubernetes waits before it kills a pod.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(20);

#[derive(Args, Clone, Copy)]
pub struct LogFlag {
    /// The format of the log on standard error; $SALVE_LOG sets its level
    #[arg(long, env = "SALVE_LOG_FORMAT", value_enum, default_value = "text")]
    log_format: LogFormat,
}

/// The parts of one process. When any of them ends, all stop.
pub struct Services {
    pub stop: CancellationToken,
    pub probes: Probes,
    pub routes: Router,
    tasks: JoinSet<Result<()>>,
}

impl Services {
    /// They stop on SIGTERM and SIGINT.
    pub fn new(name: &'static str) -> Result<Self> {
        let stop = CancellationToken::new();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                signals.recv().await;
                stop.cancel();
            });
        }
        Ok(Self { stop, probes: Probes::new(name), routes: Router::new(), tasks: JoinSet::new() })
    }

    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_fallible(name, async {
            task.await;
            Ok(())
        });
    }

    pub fn spawn_fallible(
        &mut self,
        name: &'static str,
        task: impl Future<Output = Result<()>> + Send + 'static,
    ) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            let _stop_the_rest = stop.drop_guard_ref();
            task.await?;
            if stop.is_cancelled() {
                Ok(())
            } else {
                Err(Failure::failed(format!("{name} stopped by itself")))
            }
        });
    }

    /// Runs until a signal or the first failure.
    pub async fn run(mut self, listener: Option<Listener>) -> Result<()> {
        if let Some(listener) = listener {
            let server = listener.serve(self.routes.merge(self.probes.routes()), self.stop.clone())?;
            self.tasks.spawn(server);
        }
        self.stop.cancelled().await;
        let mut result = Ok(());
        let all_ended = async {
            while let Some(ended) = self.tasks.join_next().await {
                let ended = ended.unwrap_or_else(|panic| Err(Failure::failed(panic)));
                if result.is_ok() {
                    result = ended;
                }
            }
        };
        if tokio::time::timeout(SHUTDOWN_LIMIT, all_ended).await.is_err() {
            tracing::warn!("stopping without waiting any longer for work in progress");
        }
        result
    }
}

/// Runs what `start` starts. The listener answers probes meanwhile, because NATS may be slow to come.
pub fn serve(
    name: &'static str,
    log: LogFlag,
    listener: Option<Listener>,
    start: impl AsyncFnOnce(&mut Services) -> Result<()>,
) -> Result<Exit> {
    let runtime = Runtime::new()?;
    let telemetry = runtime.block_on(async { Telemetry::start(name, log.log_format) })?;
    let result = runtime.block_on(async {
        let mut services = Services::new(name)?;
        let (stop, started) = (services.stop.clone(), CancellationToken::new());
        if let Some(listener) = &listener {
            tracing::info!("listening on {}", listener.url());
            tokio::spawn(listener.serve(Probes::routes_while_starting(), started.clone())?);
        }
        let starting = stop.run_until_cancelled(start(&mut services)).await;
        started.cancel();
        if let Some(Err(failure)) = starting {
            stop.cancel();
            let _ = services.run(None).await;
            return Err(failure);
        }
        services.run(listener).await
    });
    drop(telemetry);
    // A slow reader of the journal must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result?;
    tracing::info!("stopped");
    Ok(Exit::Success)
}
