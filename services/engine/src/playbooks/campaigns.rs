//! Wakes campaigns. They ask the guards before they choose a host, so they are decided in `run`.

use salve_proto::Name;
use salve_proto::wire::{Kind, Subject};
use serde::{Deserialize, Serialize};

use crate::contract::{Rules, Veto, View};
use crate::model::{Assessment, Finding, Hold, MAINTENANCE, Next, Standing, Step};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::world::Change;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "CampaignsPlaybook")]
pub struct Campaigns {}

impl Rules for Campaigns {
    /// Pods change too often. A budget or a database that waits for one wakes its own waiters.
    fn after(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        if change.meta.kind != Kind::Pod {
            wake.subjects(state.ledger.campaigns.open_subjects());
        }
    }

    fn wake_all(&self, _: &Name, state: &State, wake: &mut Schedule) {
        wake.subjects(state.ledger.campaigns.open_subjects());
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        let Some(campaign) = view.ledger.campaigns.get(&subject.name).filter(|it| it.ended.is_none()) else {
            return Next::Gone.into();
        };
        let (name, since, evidence) =
            (Name::new_static(MAINTENANCE), campaign.started, vec![campaign.by.seq]);
        Assessment {
            finding: Some(Finding { name, since, evidence, ..Finding::default() }),
            ..Next::Wait.into()
        }
    }

    fn standing(&self, subject: &Subject, view: &View) -> Option<Standing> {
        let ended = view.ledger.campaigns.get(&subject.name)?.ended?;
        Some(Standing::gone(format!(
            "It ended at {ended}. `salve maintain status {}` has each Node's proof.",
            subject.name
        )))
    }
}

impl Veto for Campaigns {
    fn veto(&self, _: &Step, _: &View) -> Option<Hold> {
        None
    }
}
