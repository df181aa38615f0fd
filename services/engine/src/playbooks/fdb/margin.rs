//! How many fault domains a database can lose and keep its data and its coordinators.

use std::collections::BTreeSet;

use super::member::Member;
use super::site_view::SiteView;
use super::veto::is_disturbed;
use crate::model::{DatabaseMember, Margin, count};

pub(super) fn of(site: &SiteView) -> Margin {
    let (can_lose, message) = spare_domains(site);
    let members = site.members().filter(|member| member.listed).map(|member| describe(site, member));
    Margin { can_lose, unit: "fault domain", message, members: members.collect() }
}

/// Status lags behind the pods, and knows of limits that Salve does not. So the worse of the two counts.
fn spare_domains(site: &SiteView) -> (Option<u32>, String) {
    let status = match site.status() {
        Ok(status) if !status.available => return (Some(0), "It is unavailable.".to_owned()),
        Ok(status) => status,
        Err(unreadable) => return (None, unreadable.message),
    };
    if let Some(cause) = status.hides_failures() {
        return (None, format!("Its status would not show a failure, since {cause}."));
    }
    let Some((redundancy, (data, availability))) = status.redundancy.zip(status.claimed_tolerance) else {
        return (None, "Its status does not give its redundancy and fault tolerance.".to_owned());
    };
    let mut away = BTreeSet::new();
    for part in site.sites() {
        let absent = part.members().filter(|it| it.matters() && (!it.up || is_disturbed(&part, it)));
        away.extend(absent.map(Member::domain));
    }
    let (replicas, away) = (redundancy.replicas(), count(away.len()));
    let claimed = u32::try_from(data.min(availability)).unwrap_or(0);
    let message = format!(
        "It keeps {replicas} replicas. Fault domains with a process down, reserved or under repair: {away}. Its own \
         status claims to survive the loss of {claimed}."
    );
    (Some(replicas.saturating_sub(1 + away).min(claimed)), message)
}

fn describe(site: &SiteView, member: &Member) -> DatabaseMember {
    let trouble = match member {
        _ if member.is_marked() => Some("being removed"),
        _ if !member.up => Some("down"),
        _ if member.failing_since.is_some() => Some("failing"),
        _ => is_disturbed(site, member).then_some(DatabaseMember::PROMISED),
    };
    let subject = site.fdb.group_subject(site.place, member.id());
    DatabaseMember {
        name: member.id().to_string(),
        target: subject.map(|group| format!("{}/{}/{}", group.kind, group.namespace, group.name)),
        node: member.node().map(ToString::to_string),
        state: trouble.map_or_else(|| format!("up in {}", member.domain()), str::to_owned),
        available: trouble.is_none(),
    }
}
