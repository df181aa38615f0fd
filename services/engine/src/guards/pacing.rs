//! The guards that pace repairs: `in-flight` and `rate`.

use salve_proto::Guard;
use salve_proto::wire::{FLEET, Numbers, Playbook, Rate, Slot, Subject, numbers};

use super::{Hearing, Passage};
use crate::playbook::{Class, Hold};
use crate::tally::count;

impl Hearing<'_> {
    pub(super) fn in_flight(&self) -> Passage {
        if let Some((place, holder)) =
            self.step.places.iter().find_map(|place| Some((place, self.view.holder(place)?)))
        {
            let message =
                format!("{} is already under repair, as {holder} in {}.", place.key, holder.cluster);
            return Hold::new(Guard::InFlight, holder.clone(), message).into();
        }
        let held = self.admitted().map_or(&[][..], |repair| &repair.claims.slots);
        let is_held =
            |slot: &Slot| held.iter().any(|own| own.scope == slot.scope && own.domain == slot.domain);
        let mut first = None;
        for slot in self.step.slots.iter().filter(|slot| !is_held(slot)) {
            first.get_or_insert(self.slot(slot)?);
        }
        Ok(first.unwrap_or_default())
    }

    fn slot(&self, slot: &Slot) -> Passage {
        let Slot { scope, limit, domain } = slot;
        let open = count(self.view.others_in(scope).count());
        let figures = numbers([("inFlight", open), ("limit", *limit)]);
        let slots = self.view.others_in(scope).flat_map(|(_, repair)| &repair.claims.slots);
        let mut domains =
            slots.filter(|other| other.scope == *scope).filter_map(|other| other.domain.as_ref());
        let message = match domains.find(|other| domain.is_some() && Some(*other) != domain.as_ref()) {
            Some(other) => {
                format!("{scope} is repaired one fault domain at a time, and {other} is not back yet.")
            }
            None if open < *limit => return Ok(figures),
            None => format!("{scope} has {open} of at most {limit} repairs in flight."),
        };
        Hold { in_turn: domain.is_none(), ..Hold::new(Guard::InFlight, scope.clone(), message).with(figures) }
            .into()
    }

    /// The buckets that the step takes a token from.
    pub(super) fn buckets(&self) -> Vec<(Subject, Rate)> {
        let (world, cluster) = (self.view.world, self.cluster());
        // Dry runs have their own buckets, and so their own queues, in which no real step waits.
        let prefix = if self.view.dry_run { crate::ledger::DRY_RUN } else { "" };
        let bucket = |owner: &str, kind: &str, name: &str| {
            Subject::new(Playbook::Fleet, owner, &format!("{prefix}{kind}"), "", name)
        };
        match self.step.class {
            Class::Disruptive if self.admitted().is_some() => Vec::new(),
            Class::Disruptive => {
                vec![
                    (bucket(cluster, "Rate", cluster), world.cluster_rate(cluster)),
                    (bucket(&FLEET, "Rate", "fleet"), world.fleet_rate()),
                ]
            }
            Class::Restorative | Class::Protective => {
                vec![(bucket(cluster, "RestorativeRate", cluster), world.restorative_rate(cluster))]
            }
        }
    }

    pub(super) fn rate(&self) -> Passage {
        let (tokens, now) = (&self.view.ledger.tokens, self.view.now);
        let mut first = None::<Numbers>;
        for (bucket, rate) in self.buckets() {
            let left = tokens.left(&bucket, rate, now);
            let figures = numbers([("tokens", left), ("burst", rate.burst)]);
            if left == 0 {
                let whose = if bucket.cluster == FLEET {
                    "The fleet".into()
                } else {
                    format!("Cluster {}", bucket.name)
                };
                let message = format!(
                    "{whose} has used its burst of {}, and gains one every {}.",
                    rate.burst, rate.every
                );
                let until = tokens.next(&bucket, rate, now);
                return Hold {
                    until,
                    in_turn: true,
                    ..Hold::new(Guard::Rate, bucket, message).with(figures)
                }
                .into();
            }
            first.get_or_insert(figures);
        }
        Ok(first.unwrap_or_default())
    }
}
