//! The first round of decisions on some clusters, as if each had just been listed.

use salve_proto::wire::{Event, Input};
use salve_proto::{Decision, Name, Timestamp};
use uuid::Uuid;

use crate::core::Core;
use crate::error::Error;
use crate::log::MemoryLog;

pub struct Planned {
    pub decisions: Vec<Decision>,
    pub core: Core,
    /// How many were listed.
    pub objects: usize,
}

pub fn plan(opening: Vec<Input>, clusters: Vec<(Name, Vec<Event>)>, at: Timestamp) -> Result<Planned, Error> {
    let mut core = Core::new(Uuid::nil());
    core.set_checkpoint_bytes(u64::MAX);
    core.lead(opening, at);
    let objects = clusters
        .iter()
        .flat_map(|(_, events)| events)
        .filter(|event| matches!(event, Event::Upsert(_)))
        .count();
    for (cluster, events) in clusters {
        for event in events {
            core.submit(Input::Event { cluster: cluster.clone(), event });
        }
        core.submit(Input::View { cluster, fresh: true });
    }
    let decisions = core.step(at, &mut MemoryLog::new(Uuid::nil()))?.decisions().cloned().collect();
    Ok(Planned { decisions, core, objects })
}
