//! What a watcher really sent, and how much of it the journal holds.

use salve_proto::wire::{Event, EventBatch};
use salve_proto::{Span, Timestamp};
use uuid::Uuid;

struct Incarnation {
    id: Uuid,
    events: Vec<(Event, Timestamp)>,
    last_heard: Timestamp,
    /// Its clock was far off as it began, so nothing tells its place among the others.
    is_misdated: bool,
}

#[derive(Default)]
pub struct WireTap {
    incarnations: Vec<Incarnation>,
    /// Those that the journal may be following, oldest first. Two can begin with the same events.
    followed: Vec<usize>,
    recorded: usize,
}

impl WireTap {
    pub fn sent(&mut self, batch: &EventBatch, now: Timestamp) {
        let current = self.incarnations.pop_if(|last| last.id == batch.incarnation);
        let is_misdated = (batch.sent_at - now).max(now - batch.sent_at) > Span::minutes(1);
        let mut current = current.unwrap_or(Incarnation {
            id: batch.incarnation,
            events: Vec::new(),
            last_heard: now,
            is_misdated,
        });
        current.events.extend(batch.events.iter().map(|event| (event.clone(), now)));
        current.last_heard = now;
        self.incarnations.push(current);
    }

    /// False unless it is the next event of the same incarnation, or the first of a later one.
    pub fn recorded(&mut self, event: &Event) -> bool {
        if *event == Event::Started {
            let next = self.followed.first().map_or(0, |oldest| oldest + 1);
            let is_misdated = |index: &usize| self.incarnations[*index].is_misdated;
            let next = if self.followed.iter().any(is_misdated) { 0 } else { next };
            let possible = (0..self.incarnations.len()).filter(|index| *index >= next || is_misdated(index));
            (self.followed, self.recorded) = (possible.collect(), 0);
        }
        let comes_next = |index: &usize| {
            self.incarnations[*index].events.get(self.recorded).is_some_and(|(sent, _)| sent == event)
        };
        self.followed.retain(comes_next);
        self.recorded += 1;
        !self.followed.is_empty()
    }

    /// The earliest and the latest that the recorded events can be complete up to, in true time.
    pub fn seen_until(&self) -> (Timestamp, Timestamp) {
        let until = |index: Option<&usize>| {
            let followed = &self.incarnations[*index?];
            Some(followed.events.get(self.recorded).map_or(followed.last_heard, |(_, sent)| *sent))
        };
        (until(self.followed.first()).unwrap_or_default(), until(self.followed.last()).unwrap_or_default())
    }
}
