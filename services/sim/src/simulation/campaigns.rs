//! Campaigns: in the midst of other seeds' faults, and alone on a large pool to see how long one takes.

use std::ops::Range;

use fastrand::Rng;
use salve_engine::campaigns::CampaignStatus;
use salve_proto::Span;
use salve_proto::wire::campaign::{Change, Spec};
use salve_proto::wire::{Action, Mode, Rate, Selector};

use super::run::Run;
use super::scenario::{Dice, Disturbance, Noise, OTHER_CONTROLLERS, PersonRequest, Scenario, Scheduled};
use crate::fleet::host::POOL_LABEL;
use crate::fleet::policies::{Ladder, PolicyLimits};
use crate::fleet::{Layout, WORKERS};

pub const CAMPAIGNS: Range<u64> = 4_000_000..4_500_000;
pub const NAME: &str = "patch";

/// How long a campaign took, in simulated time.
#[derive(Debug)]
pub struct Pace {
    pub took: Span,
    /// If the budget were always full, with each Node as quick as the quickest.
    pub shortest: Span,
}

fn start(action: Action, max_failures: u32) -> Change {
    let selector = Selector::equals([(POOL_LABEL, WORKERS)]);
    Change::Start(Box::new(Spec {
        selector,
        clusters: Vec::new(),
        action: action.as_str().into(),
        max_failures,
    }))
}

fn at(second: u64, change: Change) -> Scheduled {
    Scheduled { second, cluster: 0, disturbance: Disturbance::Person(PersonRequest::Campaign(change)) }
}

impl Scenario {
    pub(super) fn with_campaign(seed: u64, mut dice: Dice) -> Self {
        let number = seed - CAMPAIGNS.start;
        let base = Self::of(if number.is_multiple_of(3) { OTHER_CONTROLLERS.start + number } else { number });
        let mut scenario = Self { seed, has_one_outcome: false, ..base };
        let own = match scenario.clusters[0].terms.ladder {
            Ladder::Reboot | Ladder::RebootThenReplace | Ladder::Full => Action::RebootMachine,
            Ladder::Run => Action::Run,
            _ => Action::ReplaceMachine,
        };
        let (action, began) = (dice.pick([own, own, own, Action::Drain]), dice.0.u64(10..200));
        scenario.script.push(at(began, start(action, dice.pick([1, 3, 100]))));
        for change in [Change::Pause, Change::Resume, Change::Resume, Change::Cancel] {
            if dice.one_in(4) {
                scenario.script.push(at(began + dice.0.u64(..600), change));
            }
        }
        scenario.script.sort_by_key(|scheduled| scheduled.second);
        scenario
    }
}

/// Reboots a healthy pool in three zones, of which a DisruptionBudget lets `budget` Nodes be away.
pub fn pace(nodes: u32, budget: u32) -> Result<Pace, String> {
    let layout = Layout {
        workers: nodes as usize,
        terms: PolicyLimits { ladder: Ladder::Full, max_unhealthy_percent: 40, in_flight: nodes },
        health_check: false,
        control_plane: false,
        budget: Some(budget),
        web_pods: 0,
        mongodb: None,
        foundationdb: None,
        ..Dice(Rng::with_seed(0)).layout(0)
    };
    let scenario = Scenario {
        seed: 0,
        clusters: vec![layout],
        mode: Mode::Enforce,
        cluster_rate: Rate { burst: budget, every: Span::from_millis(100) },
        noise: Noise::default(),
        script: vec![at(20, start(Action::RebootMachine, 1))],
        has_one_outcome: false,
    };
    let CampaignStatus { started, ended, done, nodes: turns, .. } = Run::play_campaign(&scenario, NAME)?;
    let quickest = turns.iter().filter_map(|turn| Some(turn.ended? - turn.began?)).min();
    let (ended, quickest) =
        ended.zip(quickest).filter(|_| done == nodes).ok_or(format!("only {done} Nodes were done"))?;
    Ok(Pace { took: ended - started, shortest: quickest * u64::from(nodes.div_ceil(budget)) })
}
