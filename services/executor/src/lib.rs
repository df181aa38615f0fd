//! Carries out the planner's commands in one cluster, behind brakes of its own.

mod admission;
mod adoption;
mod cluster;
mod conditions;
mod context;
mod events;
mod fdb;
mod machines;
mod mongodb;
mod options;
mod own_pods;
mod placement;
mod pods;
mod run;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use salve_adapters::api::Api;
use salve_bus::{Link, Orders, Traced};
use salve_proto::Timestamp;
use salve_proto::wire::{Command, CommandResult, Order};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};
use uuid::Uuid;

pub use admission::{Admission, Admit, passes_pause};
use cluster::Cluster;
pub use machines::still_holds;
pub use options::Options;
use status::Reporter;

/// How long a stopping executor waits for results, so that few commands are left unknown.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub struct Executor {
    cluster: Arc<Cluster>,
    admission: Admission,
    adopts: bool,
    cancellations: BTreeMap<Uuid, CancellationToken>,
    running: FuturesUnordered<BoxFuture<'static, (Uuid, Option<CommandResult>, Span)>>,
    publishing: FuturesUnordered<BoxFuture<'static, ()>>,
}

impl Executor {
    pub fn new(api: Api, options: Options) -> Self {
        Self {
            admission: Admission::new(&options),
            adopts: options.adopts,
            cluster: Arc::new(Cluster::new(api, options.namespace, options.pod)),
            cancellations: BTreeMap::new(),
            running: FuturesUnordered::new(),
            publishing: FuturesUnordered::new(),
        }
    }

    /// Outlasts every outage, until it is told to stop.
    pub async fn run(mut self, link: Link, stop: CancellationToken) {
        let (reporter, _writer) = Reporter::start(self.cluster.clone());
        let cluster = self.cluster.clone();
        let adoption = async move { adoption::keep_adopting(&cluster).await };
        let _adopter = self.adopts.then(|| AbortOnDropHandle::new(tokio::spawn(adoption)));
        stop.run_until_cancelled(async {
            loop {
                match link.orders().await {
                    Ok(orders) => self.serve(orders, &link, &reporter).await,
                    Err(error) => {
                        tracing::error!(cluster = link.cluster(), "cannot receive commands: {error}")
                    }
                }
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        })
        .await;
        let _ = tokio::time::timeout(STOP_GRACE, async { while self.advance(&link).await {} }).await;
    }

    async fn serve(&mut self, mut orders: Orders, link: &Link, reporter: &Reporter) {
        loop {
            let is_busy = !self.running.is_empty() || !self.publishing.is_empty();
            let order = tokio::select! {
                order = orders.next() => order,
                _ = self.advance(link), if is_busy => continue,
            };
            let Some(Traced { message, trace }) = order else { return };
            match message {
                Order::Command { command, epoch } => {
                    let span = tracing::info_span!(parent: None, "execute", command = %command.id, action = %command.action, target = %command.target);
                    trace.adopt(&span);
                    self.start(*command, epoch, span, link, reporter);
                }
                Order::Cancel(id) => {
                    self.admission.cancel(id);
                    if let Some(running) = self.cancellations.get(&id) {
                        running.cancel();
                    }
                }
                Order::Report(report) => reporter.report(report),
                Order::Notice(notice) => reporter.notify(notice),
            }
        }
    }

    fn start(&mut self, command: Command, epoch: u64, span: Span, link: &Link, reporter: &Reporter) {
        let barred = match self.admission.admit(&command, epoch, Timestamp::now()) {
            Admit::Running => return,
            Admit::Answered(result) => return self.publish(result, span, link),
            Admit::Barred(reason) => Some(reason),
            Admit::Allowed => None,
        };
        let cancelled = self.cancellations.entry(command.id).or_default().clone();
        let (cluster, reporter) = (self.cluster.clone(), reporter.clone());
        let work = async move {
            (
                command.id,
                run::command(&cluster, &reporter, &command, barred, cancelled).await,
                Span::current(),
            )
        };
        self.running.push(work.instrument(span).boxed());
    }

    /// Cancel-safe. False once nothing is under way.
    async fn advance(&mut self, link: &Link) -> bool {
        tokio::select! {
            Some((id, result, span)) = self.running.next() => {
                self.cancellations.remove(&id);
                match result {
                    Some(result) => {
                        self.admission.finish(&result);
                        self.publish(result, span, link);
                    }
                    None => self.admission.abandon(id),
                }
            }
            Some(()) = self.publishing.next() => {}
            else => return false,
        }
        true
    }

    fn publish(&mut self, result: CommandResult, span: Span, link: &Link) {
        let link = link.clone();
        let work = async move {
            if let Err(error) = link.publish_result(&result).await {
                tracing::error!("cannot report the result: {error}");
            }
        };
        self.publishing.push(work.instrument(span).boxed());
    }
}
