//! What the gate has granted and refused.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::gate::{Disruption, Reservation};
use salve_proto::wire::{Place, Ruling, Subject};
use salve_proto::{Span, Timestamp, Verdict};
use serde::{Deserialize, Serialize};

use crate::model::remove_from;

/// How long a pod whose grant went unused stands back. Most who drain ask again sooner, so another gets its turn.
const STANDS_BACK_FOR: Span = Span::seconds(30);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "GateLedger")]
pub struct Gate {
    /// Each is answered by the next decision on its target.
    asked: BTreeMap<Subject, Asked>,
    reservations: BTreeMap<Subject, Reservation>,
    /// Those who were refused, and have not stopped asking.
    pub refused: BTreeSet<Subject>,
    /// Until when each pod stands back.
    unused: BTreeMap<Subject, Timestamp>,
    #[serde(skip)]
    by_place: BTreeMap<Place, BTreeSet<Subject>>,
}

#[derive(Serialize, Deserialize)]
pub struct Asked {
    pub disruption: Disruption,
    pub seq: u64,
    pub at: Timestamp,
}

impl Gate {
    /// A question that a crash left unanswered has nobody waiting for it.
    pub fn asked(&self, subject: &Subject, now: Timestamp) -> Option<&Asked> {
        self.asked.get(subject).filter(|asked| asked.at == now)
    }

    pub fn reservations(&self) -> &BTreeMap<Subject, Reservation> {
        &self.reservations
    }

    pub fn at<'a>(&'a self, place: &Place) -> impl Iterator<Item = (&'a Subject, &'a Reservation)> + use<'a> {
        self.by_place.get(place).into_iter().flatten().filter_map(|it| self.reservations.get_key_value(it))
    }

    pub fn stands_back_until(&self, subject: &Subject, now: Timestamp) -> Option<Timestamp> {
        self.unused.get(subject).copied().filter(|until| now < *until)
    }

    pub(crate) fn ask(&mut self, asked: Asked) {
        self.asked.insert(asked.disruption.target.clone(), asked);
    }

    pub(crate) fn record(&mut self, ruling: &Ruling) {
        let subject = &ruling.subject;
        self.asked.remove(subject);
        if ruling.verdict == Verdict::Hold {
            self.refused.insert(subject.clone());
        } else {
            self.refused.remove(subject);
        }
        if let Some(reservation) = &ruling.reservation {
            self.end(subject);
            self.insert(subject.clone(), Reservation::clone(reservation));
        }
    }

    pub(crate) fn end(&mut self, subject: &Subject) -> Option<Reservation> {
        let reservation = self.reservations.remove(subject)?;
        for place in &reservation.places {
            remove_from(&mut self.by_place, place, subject);
        }
        Some(reservation)
    }

    pub(crate) fn stand_back(&mut self, subject: &Subject, now: Timestamp) {
        self.unused.insert(subject.clone(), now + STANDS_BACK_FOR);
    }

    pub(crate) fn reindex(&mut self) {
        for (subject, reservation) in std::mem::take(&mut self.reservations) {
            self.insert(subject, reservation);
        }
    }

    fn insert(&mut self, subject: Subject, reservation: Reservation) {
        for place in &reservation.places {
            self.by_place.entry(place.clone()).or_default().insert(subject.clone());
        }
        self.reservations.insert(subject, reservation);
    }

    pub(crate) fn prune(&mut self, now: Timestamp) {
        self.asked.clear();
        self.unused.retain(|_, until| now < *until);
    }
}
