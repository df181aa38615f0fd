//! The targets that break again and again.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use salve_proto::Uid;
use salve_proto::wire::Subject;

use super::figures::Offender;

const TRACKED_MAX: usize = 100_000;
const LISTED_MAX: usize = 20;

#[derive(Default)]
pub struct Offenders(BTreeMap<Subject, Offences>);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offences {
    pub incidents: u64,
    pub repairs: u64,
}

impl Offenders {
    /// When it is full it forgets the half with the fewest incidents, so a count can be too low, never too high.
    pub fn of(&mut self, subject: &Subject) -> &mut Offences {
        if self.0.len() >= TRACKED_MAX && !self.0.contains_key(subject) {
            self.0 = self.take_worst(TRACKED_MAX / 2).collect();
        }
        self.0.entry(subject.clone()).or_default()
    }

    fn take_worst(&mut self, count: usize) -> impl Iterator<Item = (Subject, Offences)> + use<> {
        let mut all = Vec::from_iter(std::mem::take(&mut self.0));
        all.sort_by_key(|(_, offences)| Reverse(*offences));
        all.into_iter().take(count)
    }

    pub fn finish(mut self) -> Vec<Offender> {
        self.0.retain(|_, offences| offences.incidents.max(offences.repairs) > 1);
        let listed = |(subject, Offences { incidents, repairs }): (Subject, _)| Offender {
            cluster: subject.cluster.to_string(),
            target: subject.target(&Uid::default()),
            incidents,
            repairs,
        };
        self.take_worst(LISTED_MAX).map(listed).collect()
    }
}

#[cfg(test)]
mod tests {
    use salve_proto::wire::Playbook;

    use super::*;

    #[test]
    fn a_repeat_offender_outlasts_a_flood_of_single_faults() {
        let node = |name: &str| Subject::new(Playbook::Machines, "lab", "Node", "", name);
        let mut offenders = Offenders::default();
        offenders.of(&node("worst")).incidents += 2;
        for number in 0..TRACKED_MAX + 10 {
            offenders.of(&node(&number.to_string())).incidents += 1;
        }
        assert!(offenders.0.len() < TRACKED_MAX);
        let listed = Vec::from_iter(offenders.finish().into_iter().map(|it| (it.target.name, it.incidents)));
        assert_eq!(listed, [("worst".to_owned(), 2)]);
    }
}
