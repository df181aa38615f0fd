//! Freeze windows, in their own time zones.

use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use salve_proto::wire::{Body, Freeze, Kind, Weekly};
use salve_proto::{Name, Timestamp};

use crate::contract::View;
use crate::model::lists;

const MINUTES_A_DAY: u16 = 24 * 60;

/// A sentence on the freeze that covers the subject now, and when it ends.
pub fn in_force(view: &View, cluster: &Name) -> Option<(String, Option<Timestamp>)> {
    view.world.policies(cluster, Kind::FreezeWindow).find_map(|policy| {
        let Body::Freeze(freeze) = &policy.body else { return None };
        let covers = lists(&freeze.clusters, cluster) && lists(&freeze.playbooks, &view.subject.playbook);
        let until = frozen_until(freeze, view.now).filter(|_| covers)?;
        let end = until.map(|until| format!(" until {until}")).unwrap_or_default();
        let message = format!("The freeze window {} is in force{end}. {}", policy.meta.name, freeze.reason);
        Some((message.trim_end().to_owned(), until))
    })
}

/// `None` outside the freeze, and `Some(None)` inside one with no known end.
fn frozen_until(freeze: &Freeze, now: Timestamp) -> Option<Option<Timestamp>> {
    if freeze.start.is_some_and(|start| now < start) || freeze.end.is_some_and(|end| end <= now) {
        return None;
    }
    // The bundled database, because the machine's own would make replay depend on the machine.
    let zone =
        TimeZoneDatabase::bundled().get(if freeze.time_zone.is_empty() { "UTC" } else { &freeze.time_zone });
    let (Ok(zone), false) = (zone, freeze.weekly.is_empty()) else { return Some(freeze.end) };
    let today = jiff::Timestamp::from_millisecond(now.millis()).ok()?.to_zoned(zone.clone()).date();
    let days = [today.yesterday().ok(), Some(today)];
    let spans =
        freeze.weekly.iter().flat_map(|hours| days.map(|day| span_from(hours, day?, &zone))).flatten();
    let ends = spans.filter(|(from, to)| (*from..*to).contains(&now)).map(|(_, to)| to).max()?;
    Some(Some(freeze.end.map_or(ends, |end| end.min(ends))))
}

fn span_from(hours: &Weekly, day: Date, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
    let at = |minute: u16| {
        let civil = day.at(0, 0, 0, 0).checked_add(jiff::SignedDuration::from_mins(minute.into())).ok()?;
        Some(Timestamp::from_millis(zone.to_timestamp(civil).ok()?.as_millisecond()))
    };
    let next_day = if hours.to_minute > hours.from_minute { 0 } else { MINUTES_A_DAY };
    let weekday = day.weekday().to_monday_one_offset().unsigned_abs();
    lists(&hours.days, &weekday).then_some(())?;
    Some((at(hours.from_minute)?, at(hours.to_minute.saturating_add(next_day))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn until(freeze: &Freeze, now: &str) -> Option<String> {
        frozen_until(freeze, now.parse().unwrap()).map(|end| end.unwrap().to_string())
    }

    #[test]
    fn an_overnight_freeze_follows_its_zone_across_a_clock_change() {
        let saturday_night = Weekly { days: vec![6], from_minute: 22 * 60, to_minute: 6 * 60 };
        let freeze =
            Freeze { weekly: vec![saturday_night], time_zone: "Europe/Berlin".into(), ..Freeze::default() };
        assert_eq!(until(&freeze, "2026-03-28T20:59:59Z"), None);
        assert_eq!(until(&freeze, "2026-03-28T21:00:00Z").unwrap(), "2026-03-29T04:00:00Z");
        assert_eq!(until(&freeze, "2026-03-29T03:59:59Z").unwrap(), "2026-03-29T04:00:00Z");
        assert_eq!(until(&freeze, "2026-03-29T04:00:00Z"), None);
        assert_eq!(until(&freeze, "2026-03-29T21:00:00Z"), None);
    }

    #[test]
    fn a_zone_that_is_not_known_freezes_throughout() {
        let hours = Weekly { days: Vec::new(), from_minute: 0, to_minute: 1 };
        let freeze = Freeze { weekly: vec![hours], time_zone: "Mars/Olympus".into(), ..Freeze::default() };
        assert_eq!(frozen_until(&freeze, "2026-03-28T12:00:00Z".parse().unwrap()), Some(None));
    }
}
