//! Moves what is remembered along with a clock that is set: each wait keeps what is left of it, and no permission grows.

use std::mem;

use salve_proto::wire::codec::SNAPSHOT;
use salve_proto::{Span, Timestamp};

use crate::run::engine::Engine;
use crate::state::ledger::Pause;
use crate::state::world::FeedState;

/// After a smaller correction, a pause or a denial is left to last that much longer.
const PAUSE_OVERRUN_MAX: Span = Span::hours(24);
const WHOLE: &str = "memory is read back as it was written";

impl Engine {
    pub(super) fn set_clock(&mut self, was: Timestamp, now: Timestamp) {
        let (bytes, by) = (self.memory().expect(WHOLE), now.millis() - was.millis());
        let memory = SNAPSHOT.open(&bytes).expect(WHOLE);
        if by < 0 {
            // What is nearer to the right time than to the wrong one is a deadline from before the jump.
            let halfway = Timestamp::from_millis(now.millis().midpoint(was.millis()));
            let (mut pauses, gate) =
                (mem::take(&mut self.state.ledger.people.pauses), mem::take(&mut self.state.ledger.gate));
            let mut denials = mem::take(&mut self.state.ledger.people.answers);
            denials.retain(|_, answer| !answer.approved);
            if was - now > PAUSE_OVERRUN_MAX {
                pauses.values_mut().for_each(|pause| begin_again(pause, now));
                denials.clear();
            }
            self.take_memory(&mut memory.shifting(halfway, by)).expect(WHOLE);
            (self.state.ledger.people.pauses, self.state.ledger.gate) = (pauses, gate);
            self.state.ledger.people.answers.extend(denials);
            self.reindex();
        } else {
            let before = mem::take(&mut self.state.ledger);
            // Playbooks remember the times of objects too, and those were right all along.
            self.take_ledger(&mut memory.shifting(Timestamp::default(), by)).expect(WHOLE);
            // Any part of the jump may have really passed, so no leave to act moves with it.
            self.state.ledger.repairs.keep_commands_of(&before.repairs);
            self.state.ledger.people.keep_permissions_of(before.people);
        }
        for cluster in self.state.world.clusters.values_mut() {
            let view = &mut cluster.view;
            let lost = view
                .feeds
                .values_mut()
                .filter_map(|feed| if let FeedState::Lost { since, .. } = feed { Some(since) } else { None });
            for since in lost.chain(&mut view.stale_since).chain(&mut view.executor_silent_since) {
                *since = now;
            }
        }
        self.checkpoint(now);
    }

    /// A watcher vouches for the time, or there is none that could.
    pub fn is_clock_confirmed(&self) -> bool {
        self.views().next().is_none() || self.views().any(|(_, is_fresh)| is_fresh)
    }
}

/// The first release dated a pause by the journal and its end by the host, so that end may be right already.
fn begin_again(pause: &mut Pause, now: Timestamp) {
    if pause.since > now {
        pause.until =
            pause.until.map(|until| if until > pause.since { now + (until - pause.since) } else { until });
        pause.since = now;
    }
}
