//! The fleet of `salve demo`: five simulated clusters with scripted faults, on the other end of a real bus.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use salve_bus::{Bus, BusError, Link, Orders, RelistRequests};
use salve_planner::{Error, Handle};
use salve_proto::wire::campaign::{Change, Spec};
use salve_proto::wire::gate::{Disruption, Purpose};
use salve_proto::wire::{
    Action, Ask, Config, FleetPolicy, Input, Key, Kind, Mode, ModeRule, Playbook, Request, Selector, Subject,
};
use salve_proto::{Span, Timestamp};
use tokio_util::sync::CancellationToken;

use crate::agent::{Executor, Watcher};
use crate::fleet::foundation::Driver;
use crate::fleet::host::{EndedBy, Malfunction, POOL_LABEL};
use crate::fleet::platform::Platform;
use crate::fleet::pod::Bug;
use crate::fleet::policies::{self, Ladder, PolicyLimits};
use crate::fleet::{Cluster, Fault, Layout, WORKERS};

/// In simulated time.
pub const LENGTH: Span = Span::minutes(13);
const TICK: Duration = Duration::from_millis(10);
const CAUTIOUS_CLUSTER: &str = "ap-1";
const HEALTHY_CLUSTER: &str = "eu-2";
const PERSON: &str = "dana";

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The planner's mode and policies. One cluster needs a person's approval for every step.
pub fn opening() -> Vec<Input> {
    let rule =
        ModeRule { clusters: vec![CAUTIOUS_CLUSTER.into()], playbooks: Vec::new(), mode: Mode::Approve };
    let policy = policies::fleet(FleetPolicy { modes: vec![rule], ..FleetPolicy::default() });
    vec![Input::Configure(Box::new(Config::new(Mode::Enforce, vec![policy])))]
}

/// Each cluster, with its faults by the second at which they happen.
fn script() -> [(Layout, Vec<(u64, Fault)>); 5] {
    let worker = |seat, malfunction, ended_by| Fault::Worker { seat, malfunction, ended_by };
    let layout = |name: &str, workers, max_unhealthy_percent| Layout {
        name: name.into(),
        platform: Platform::OpenShift,
        workers,
        terms: PolicyLimits { ladder: Ladder::Replace, max_unhealthy_percent, in_flight: 1 },
        health_check: true,
        reuses_names: false,
        control_plane: true,
        budget: Some(3),
        web_pods: 4,
        pod_budget: None,
        mongodb: None,
        foundationdb: None,
        troubles: Vec::new(),
    };
    let outage = |seat, seconds| Fault::ZoneOutage { seat, lasts: Span::seconds(seconds) };
    let databases = vec![
        (0, worker(8, Malfunction::PoweredOff, EndedBy::Replacement)),
        (10, Fault::WedgeMember(2)),
        (360, Fault::BreakProcess(5)),
        (660, worker(0, Malfunction::Deadlock, EndedBy::Replacement)),
        (690, worker(1, Malfunction::PoweredOff, EndedBy::Replacement)),
    ];
    let outages = vec![(10, outage(1, 150)), (640, outage(2, 600))];
    let bad_image =
        vec![(200, Fault::BadImage(true)), (200, worker(5, Malfunction::NodeDeleted, EndedBy::Replacement))];
    let cautious = vec![
        (90, Fault::RollOutWeb(Some(Bug::MissingImage))),
        (480, worker(5, Malfunction::NodeDeleted, EndedBy::Replacement)),
    ];
    [
        (
            Layout {
                mongodb: Some((3, false)),
                foundationdb: Some(Driver::Operator),
                ..layout("eu-1", 9, 40)
            },
            databases,
        ),
        (layout("us-1", 12, 20), outages),
        (layout("us-2", 6, 40), bad_image),
        (layout(CAUTIOUS_CLUSTER, 6, 40), cautious),
        (
            Layout {
                terms: PolicyLimits { ladder: Ladder::Reboot, max_unhealthy_percent: 40, in_flight: 1 },
                health_check: false,
                ..layout(HEALTHY_CLUSTER, 6, 40)
            },
            Vec::new(),
        ),
    ]
}

/// A person's part in the script: a reservation, and then a campaign that has yet to end when the script does.
pub async fn play_person(planner: &Handle, clock: &Clock, began: Timestamp) -> Result<(), Error> {
    let wait_until = async |second| {
        while clock() < began + Span::seconds(second) {
            tokio::time::sleep(TICK).await;
        }
    };
    wait_until(540).await;
    let node = Key::new(Kind::Node, "", "workers-0");
    let target = Subject::new(Playbook::Gate, HEALTHY_CLUSTER, node.kind.as_str(), "", &node.name);
    let uid =
        planner.with_engine(move |engine, _| Some(engine.object(HEALTHY_CLUSTER, &node)?.meta.uid.clone()));
    let purpose = Purpose::Reserve { lasts: Span::hours(2), reason: "a new disk".into() };
    planner
        .reserve(Disruption { target, uid: uid.await?.unwrap_or_default(), caller: PERSON.into(), purpose })
        .await?;
    wait_until(600).await;
    let spec = Spec {
        selector: Selector::equals([(POOL_LABEL, WORKERS)]),
        clusters: vec![HEALTHY_CLUSTER.into()],
        action: Action::RebootMachine.as_str().into(),
        max_failures: 1,
    };
    let ask = Ask::Campaign { name: "new-kernel".into(), change: Change::Start(Box::new(spec)) };
    let request = Request { actor: PERSON.into(), reason: "a security patch".into(), ask };
    planner.submit(Input::Request(Box::new(request))).await.map(drop)
}

pub struct Demo {
    sites: Vec<Site>,
    clock: Clock,
    began: Timestamp,
}

struct Site {
    cluster: Cluster,
    faults: VecDeque<(u64, Fault)>,
    watcher: Watcher,
    executor: Executor,
    link: Link,
    orders: Orders,
    relists: RelistRequests,
}

impl Demo {
    /// The script starts at once.
    pub async fn new(bus: &Bus, clock: Clock) -> Result<Self, BusError> {
        let mut sites = Vec::new();
        for ((layout, faults), number) in script().into_iter().zip(1..) {
            let link = bus.link(&layout.name)?;
            sites.push(Site {
                cluster: Cluster::new(layout, number, clock()),
                faults: faults.into(),
                watcher: Watcher::default(),
                executor: Executor::default(),
                orders: link.orders().await?,
                relists: link.relist_requests().await?,
                link,
            });
        }
        Ok(Self { sites, began: clock(), clock })
    }

    /// Returns when the script is over.
    pub async fn play(&mut self, stop: &CancellationToken) -> Result<(), BusError> {
        stop.run_until_cancelled(self.run_for(LENGTH)).await.unwrap_or(Ok(()))
    }

    /// Keeps the fleet alive, and obeying the console, until it is told to stop.
    pub async fn linger(&mut self, stop: &CancellationToken) -> Result<(), BusError> {
        stop.run_until_cancelled(self.run_for(Span::FOREVER)).await.unwrap_or(Ok(()))
    }

    async fn run_for(&mut self, length: Span) -> Result<(), BusError> {
        while (self.clock)() - self.began < length {
            for site in &mut self.sites {
                site.tick((self.clock)(), self.began).await?;
            }
            tokio::time::sleep(TICK).await;
        }
        Ok(())
    }
}

impl Site {
    async fn tick(&mut self, now: Timestamp, began: Timestamp) -> Result<(), BusError> {
        while let Some((_, fault)) =
            self.faults.pop_front_if(|(second, _)| began + Span::seconds(*second) <= now)
        {
            self.cluster.suffer(fault, now);
        }
        self.cluster.advance(now);
        while let Some(Some(())) = self.relists.next().now_or_never() {
            self.watcher.relist();
        }
        while let Some(Some(order)) = self.orders.next().now_or_never() {
            self.executor.receive(order.message, now, now);
        }
        let (_, results) = self.executor.work(&mut self.cluster, now);
        for result in results {
            self.link.publish_result(&result).await?;
        }
        for batch in self.watcher.poll(&mut self.cluster.store, now, now) {
            self.link.publish_events(&batch).await?;
        }
        Ok(())
    }
}
