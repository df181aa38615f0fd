//! Chooses coordinators, and says what a layout survives.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use salve_proto::Name;
use salve_proto::wire::fdb::{Process, Redundancy, Status, is_stateful};

pub(super) struct Rules<'a> {
    /// Empty means every class with a disk, at equal priority.
    pub classes: &'a BTreeMap<Name, i64>,
    pub several_per_zone: bool,
}

impl Rules<'_> {
    pub fn priority(&self, class: &str) -> Option<i64> {
        if self.classes.is_empty() {
            is_stateful(class).then_some(0)
        } else {
            self.classes.get(class).copied()
        }
    }

    /// With several, no zone may hold so many that the others lack a quorum.
    pub fn per_zone(&self, wanted: u32) -> u32 {
        if self.several_per_zone { (wanted.saturating_sub(1) / 2).max(1) } else { 1 }
    }
}

pub(super) struct Layout<'a> {
    pub processes: Vec<&'a Process>,
}

impl<'a> Layout<'a> {
    /// The coordinators that status lists as processes.
    pub fn current(status: &'a Status) -> Self {
        Self { processes: status.processes.iter().filter(|process| status.is_coordinator(process)).collect() }
    }

    /// Spreads evenly over zones, data halls and data centres; among equals it prefers the primary data
    /// centre, then priority, then a process that is a coordinator already, then one whose pod is up to date.
    /// `None` if too few are fit.
    pub fn choose(
        status: &'a Status,
        rules: &Rules,
        is_fit: impl Fn(&Process) -> bool,
        awaits_update: impl Fn(&Process) -> bool,
    ) -> Option<Self> {
        let wanted = wanted(status)?;
        let mut candidates: Vec<_> = (status.processes.iter())
            .filter(|it| {
                !it.excluded && it.zone.is_some() && it.zone != status.maintenance_zone && is_fit(it)
            })
            .filter_map(|process| Some((process, rules.priority(&process.class)?)))
            .collect();
        candidates.sort_by_cached_key(|(it, priority)| {
            (
                it.dc != status.primary_dc,
                Reverse(*priority),
                !status.is_coordinator(it),
                awaits_update(it),
                it.group.clone(),
                it.address.clone(),
            )
        });
        let limits = limits(status, rules, wanted);
        let mut layout = Self { processes: Vec::new() };
        for _ in 0..wanted {
            let next = (candidates.iter().map(|(process, _)| *process))
                .filter(|it| {
                    layout.processes.iter().all(|chosen| chosen.ip() != it.ip() || chosen.zone != it.zone)
                })
                .filter(|it| layout.beside(it).iter().zip(limits).all(|(count, limit)| *count < limit))
                .min_by_key(|it| layout.beside(it))?;
            layout.processes.push(next);
        }
        Some(layout)
    }

    pub fn is_valid(&self, status: &Status, rules: &Rules) -> bool {
        let Some(wanted) = wanted(status) else { return true };
        let limits = limits(status, rules, wanted);
        let fits = |it: &&Process| self.beside(it).iter().zip(limits).all(|(count, limit)| *count <= limit);
        self.is_sound(status) || (self.processes.len() == wanted as usize && self.processes.iter().all(fits))
    }

    /// However many there are, a quorum outlasts every failure that the data is meant to.
    pub fn is_sound(&self, status: &Status) -> bool {
        let Some(redundancy) = status.redundancy else { return false };
        let fullest =
            |level: usize| self.processes.iter().map(|it| self.beside(it)[level]).max().unwrap_or(0);
        let survives = |lost: u32| 2 * (lost as usize) < self.processes.len();
        let (zone, hall, centre) = (fullest(0), fullest(1), fullest(2));
        survives(0)
            && self.zones_survived() + 1 >= redundancy.replicas()
            && (redundancy != Redundancy::ThreeDataHall || survives(hall + zone))
            && (status.regions <= 1 || survives(centre))
    }

    pub fn shares_a_zone(&self) -> bool {
        self.processes.iter().any(|process| process.zone.is_some() && self.beside(process)[0] > 1)
    }

    pub fn addresses(&self) -> Vec<Name> {
        self.processes.iter().map(|process| process.coordinator_address()).collect()
    }

    /// How many zones can be lost, whichever they are, with a quorum left.
    pub fn zones_survived(&self) -> u32 {
        let mut left = self.processes.len();
        let keeps_quorum = |count: &usize| {
            left -= count;
            2 * left > self.processes.len()
        };
        self.per_zone().into_iter().take_while(keeps_quorum).count() as u32
    }

    pub fn describe(&self) -> String {
        let per_zone = self.per_zone();
        let shape: Vec<_> = per_zone.iter().map(usize::to_string).collect();
        let (zones, spare) = (self.zones_survived(), self.processes.len().saturating_sub(1) / 2);
        let limit =
            if spare > zones as usize { ", but not its fullest zone and one more coordinator" } else { "" };
        format!(
            "This layout ({} by zone) keeps a quorum after losing any {zones} of its zones or any {spare} coordinators{limit}.",
            shape.join("+")
        )
    }

    /// Largest first.
    fn per_zone(&self) -> Vec<usize> {
        let zones: BTreeSet<_> = self.processes.iter().map(|process| &process.zone).collect();
        let mut counts: Vec<_> =
            zones.iter().map(|zone| self.processes.iter().filter(|it| it.zone == **zone).count()).collect();
        counts.sort_by_key(|count| Reverse(*count));
        counts
    }

    /// How many of the chosen share this process's zone, data hall and data centre.
    fn beside(&self, process: &Process) -> [u32; 3] {
        let count = |of: fn(&Process) -> &Option<Name>| {
            self.processes.iter().filter(|it| of(it) == of(process)).count() as u32
        };
        [count(|it| &it.zone), count(|it| &it.data_hall), count(|it| &it.dc)]
    }
}

fn wanted(status: &Status) -> Option<u32> {
    Some(status.redundancy?.coordinators(status.regions))
}

/// The most for one zone, data hall and data centre.
fn limits(status: &Status, rules: &Rules, wanted: u32) -> [u32; 3] {
    let centres: BTreeSet<_> = status.processes.iter().filter_map(|process| process.dc.as_ref()).collect();
    [
        rules.per_zone(wanted),
        if status.redundancy == Some(Redundancy::ThreeDataHall) { 3 } else { wanted },
        if status.regions > 1 { wanted.div_ceil(centres.len().max(1) as u32) } else { wanted },
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANY_CLASS: &BTreeMap<Name, i64> = &BTreeMap::new();
    const ONE_PER_ZONE: Rules = Rules { classes: ANY_CLASS, several_per_zone: false };
    const SEVERAL: Rules = Rules { classes: ANY_CLASS, several_per_zone: true };

    /// A storage, a log and a stateless process in each zone.
    fn status(redundancy: Redundancy, zones: u32) -> Status {
        let process = |zone: u32, (index, class): (usize, &str)| Process {
            address: format!("127.0.{zone}.{index}:4501").into(),
            group: Some(format!("{class}-{zone}").into()),
            class: class.into(),
            zone: Some(format!("zone-{zone}").into()),
            ..Process::default()
        };
        let classes = ["storage", "log", "stateless"];
        let processes =
            (0..zones).flat_map(|zone| classes.into_iter().enumerate().map(move |it| process(zone, it)));
        Status {
            redundancy: Some(redundancy),
            regions: 1,
            processes: processes.collect(),
            ..Status::default()
        }
    }

    fn groups(layout: Option<Layout<'_>>) -> Vec<&str> {
        layout.unwrap().processes.iter().filter_map(|process| process.group.as_deref()).collect()
    }

    #[test]
    fn priority_decides_within_a_zone_and_unfit_processes_are_passed_over() {
        let mut status = status(Redundancy::Double, 5);
        status.maintenance_zone = Some("zone-0".into());
        status.processes[3].excluded = true;
        let classes = BTreeMap::from([("storage".into(), 10), ("log".into(), 1)]);
        let rules = Rules { classes: &classes, several_per_zone: false };
        let layout =
            Layout::choose(&status, &rules, |process| process.zone.as_deref() != Some("zone-2"), |_| false);
        assert_eq!(groups(layout), ["storage-3", "storage-4", "log-1"]);
    }

    #[test]
    fn a_pod_that_awaits_its_update_is_chosen_last() {
        let status = status(Redundancy::Double, 4);
        let layout =
            Layout::choose(&status, &ONE_PER_ZONE, |_| true, |it| it.zone.as_deref() == Some("zone-0"));
        assert_eq!(groups(layout), ["log-1", "log-2", "log-3"]);
    }

    #[test]
    fn any_set_is_valid_whose_quorum_outlasts_as_many_zones_as_the_data_does() {
        let status = status(Redundancy::Double, 5);
        for (chosen, is_valid) in
            [(&[0, 3, 6, 9, 12][..], true), (&[0, 1, 3, 4, 6], true), (&[0, 1, 3], false), (&[0, 3], false)]
        {
            let layout = Layout { processes: chosen.iter().map(|index| &status.processes[*index]).collect() };
            assert_eq!(layout.is_valid(&status, &ONE_PER_ZONE), is_valid, "{chosen:?}");
        }
    }

    #[test]
    fn triple_on_three_zones_needs_the_opt_in_and_two_zones_never_do() {
        let three = status(Redundancy::Triple, 3);
        assert!(Layout::choose(&three, &ONE_PER_ZONE, |_| true, |_| false).is_none());
        let layout = Layout::choose(&three, &SEVERAL, |_| true, |_| false).unwrap();
        assert_eq!((layout.per_zone(), layout.zones_survived()), (vec![2, 2, 1], 1));
        assert!(layout.is_valid(&three, &SEVERAL) && !layout.is_valid(&three, &ONE_PER_ZONE));
        assert!(Layout::choose(&status(Redundancy::Triple, 2), &SEVERAL, |_| true, |_| false).is_none());
        assert_eq!(
            Layout::choose(&status(Redundancy::Triple, 5), &SEVERAL, |_| true, |_| false)
                .unwrap()
                .zones_survived(),
            2
        );
    }

    #[test]
    fn three_data_halls_get_three_each_or_there_is_no_layout() {
        let in_halls = |halls: &[u32]| {
            let mut status = status(Redundancy::ThreeDataHall, halls.len() as u32);
            for (index, process) in status.processes.iter_mut().enumerate() {
                process.data_hall = Some(halls[index / 3].to_string().into());
            }
            status
        };
        let status = in_halls(&[0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 2]);
        let layout = Layout::choose(&status, &ONE_PER_ZONE, |_| true, |_| false).unwrap();
        assert!(layout.processes.len() == 9 && layout.processes.iter().all(|it| layout.beside(it)[1] == 3));
        assert!(
            Layout::choose(&in_halls(&[0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2]), &ONE_PER_ZONE, |_| true, |_| false)
                .is_none()
        );
    }

    #[test]
    fn regions_share_nine_and_the_primary_gets_the_odd_one() {
        let mut status =
            Status { regions: 2, primary_dc: Some("west".into()), ..status(Redundancy::Double, 12) };
        for (index, process) in status.processes.iter_mut().enumerate() {
            process.dc = Some(if index < 18 { "east" } else { "west" }.into());
        }
        let layout = Layout::choose(&status, &ONE_PER_ZONE, |_| true, |_| false).unwrap();
        let in_west = layout.processes.iter().filter(|process| process.dc == status.primary_dc).count();
        assert_eq!((layout.processes.len(), in_west), (9, 5));
    }
}
