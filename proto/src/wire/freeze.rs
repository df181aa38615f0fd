//! When a freeze window is in force, in its own time zone.

use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::policy::{Freeze, Weekly};
use crate::Timestamp;

const MINUTES_A_DAY: u16 = 24 * 60;

impl Freeze {
    /// `None` outside the freeze, and `Some(None)` inside one with no known end.
    pub fn in_force_until(&self, now: Timestamp) -> Option<Option<Timestamp>> {
        if self.start.is_some_and(|start| now < start) || self.end.is_some_and(|end| end <= now) {
            return None;
        }
        // The bundled database, because the machine's own would make replay depend on the machine.
        let zone =
            TimeZoneDatabase::bundled().get(if self.time_zone.is_empty() { "UTC" } else { &self.time_zone });
        let (Ok(zone), false) = (zone, self.weekly.is_empty()) else { return Some(self.end) };
        let today = jiff::Timestamp::from_millisecond(now.millis()).ok()?.to_zoned(zone.clone()).date();
        let days = [today.yesterday().ok(), Some(today)];
        let spans =
            self.weekly.iter().flat_map(|hours| days.map(|day| span_from(hours, day?, &zone))).flatten();
        let ends = spans.filter(|(from, to)| (*from..*to).contains(&now)).map(|(_, to)| to).max()?;
        Some(Some(self.end.map_or(ends, |end| end.min(ends))))
    }
}

fn span_from(hours: &Weekly, day: Date, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
    let at = |minute: u16| {
        let civil = day.at(0, 0, 0, 0).checked_add(jiff::SignedDuration::from_mins(minute.into())).ok()?;
        Some(Timestamp::from_millis(zone.to_timestamp(civil).ok()?.as_millisecond()))
    };
    let next_day = if hours.to_minute > hours.from_minute { 0 } else { MINUTES_A_DAY };
    let weekday = day.weekday().to_monday_one_offset().unsigned_abs();
    (hours.days.is_empty() || hours.days.contains(&weekday)).then_some(())?;
    Some((at(hours.from_minute)?, at(hours.to_minute.saturating_add(next_day))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn until(freeze: &Freeze, now: &str) -> Option<String> {
        freeze.in_force_until(now.parse().unwrap()).map(|end| end.unwrap().to_string())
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
        assert_eq!(freeze.in_force_until("2026-03-28T12:00:00Z".parse().unwrap()), Some(None));
    }
}
