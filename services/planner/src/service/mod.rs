//! The planner as a service. The core runs on a thread of its own, since it blocks on the disk; the lease, the
//! subscribers' feed and retention are tasks beside it.

mod archive;
mod blocking;
mod feed_reader;
mod follower;
mod gate;
mod handle;
mod health;
mod host_clock;
mod leader;
mod lease;
mod metrics;
mod options;
mod publisher;
mod retention;
mod traces;
mod worker;
pub(crate) mod write_behind;

use std::sync::Arc;

use salve_bus::Bus;
use salve_journal::Journal;
use salve_proto::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use feed_reader::Feed;
pub use handle::{Handle, Receipt, check_opening};
pub use health::{Health, Outage, Role};
pub use host_clock::Clock;
pub use options::Options;
pub use retention::Retention;

use self::blocking::blocking;
use self::handle::Call;
use self::host_clock::HostClock;
use self::lease::Lease;
use self::worker::Worker;
use crate::error::Error;
use crate::history::History;

pub struct Planner {
    bus: Bus,
    options: Options,
    journal: Journal,
    handle: Handle,
    health: watch::Sender<Health>,
    calls: mpsc::Receiver<Call>,
    host_clock: Option<Arc<HostClock>>,
}

impl Planner {
    /// Opens and locks the journal.
    pub async fn start(bus: Bus, options: Options) -> Result<Self, Error> {
        Self::start_on_host(bus, options, Arc::new(Timestamp::now)).await
    }

    pub(crate) async fn start_on_host(bus: Bus, options: Options, wall: Clock) -> Result<Self, Error> {
        let host_clock = Arc::new(HostClock::new(wall));
        let kept = host_clock.clone();
        let planner = Self::start_with_clock(bus, options, Arc::new(move || kept.now())).await?;
        Ok(Self { host_clock: Some(host_clock), ..planner })
    }

    /// It believes this clock, whatever it does.
    pub async fn start_with_clock(bus: Bus, options: Options, clock: Clock) -> Result<Self, Error> {
        check_opening(&options.opening)?;
        options.retention.prepare()?;
        let dir = options.data_dir.clone();
        let journal = blocking(move || Ok(Journal::open(&dir, Uuid::new_v4())?)).await?;
        let health = watch::Sender::new(Health {
            role: Role::Starting,
            epoch: 0,
            seq: journal.head().seq,
            cause: None,
        });
        let (caller, calls) = mpsc::channel(64);
        let history = History::of(journal.reader());
        let handle = Handle {
            calls: caller,
            health: health.subscribe(),
            history,
            metrics: Arc::default(),
            clock,
            term_start: Arc::default(),
        };
        Ok(Self { bus, options, journal, handle, health, calls, host_clock: None })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// An error means that the planner has halted, and sends nothing more.
    pub async fn run(self, stop: CancellationToken) -> Result<(), Error> {
        let Self { bus, options, journal, handle, health, calls, host_clock } = self;
        let set_cause =
            |cause: Option<&str>| health.send_modify(|health| health.cause = cause.map(str::to_owned));
        set_cause(Some("JetStream has not answered yet; it may be turned off, or lack a quorum"));
        let Some(hub) = stop.run_until_cancelled(bus.hub()).await.transpose()? else { return Ok(()) };
        set_cause(None);
        // Dropping this future stops the thread too.
        let stop = stop.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        let (mut tasks, published) = (JoinSet::new(), watch::Sender::new(0));
        let lease = hub.shared().map(|shared| Lease::new(shared.clone(), &options.data_dir)).transpose()?;
        if let Some((shared, lease)) = hub.shared().zip(lease.as_ref()) {
            tasks.spawn(lease.clone().keep());
            tasks.spawn(publisher::run(
                shared.feed(),
                handle.clone(),
                options.fleet.clone(),
                published.clone(),
            ));
        }
        let sharing = hub.shared().map(|shared| (shared.clone(), published.subscribe()));
        tasks.spawn(options.retention.clone().run(handle.clone(), sharing));
        tasks.spawn(retention::scrub(handle.clone()));

        let (runtime, metrics) = (tokio::runtime::Handle::current(), handle.metrics.clone());
        let worker = Worker {
            runtime,
            hub,
            lease: lease.clone(),
            options,
            journal,
            handle,
            health: health.clone(),
            calls,
            stop,
            host_clock,
            poisons: Vec::new(),
            clock_was: None,
        };
        let result = blocking(move || worker.run()).await;
        metrics.leader.set(0);
        metrics.halted.set(result.is_err().into());
        let role = if result.is_err() { Role::Halted } else { Role::Starting };
        health.send_modify(|health| {
            (health.role, health.cause) = (role, result.as_ref().err().map(Error::to_string))
        });
        tasks.shutdown().await;
        if let Some(lease) = lease {
            lease.release().await;
        }
        result
    }
}
