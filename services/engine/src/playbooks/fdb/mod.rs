//! The FoundationDB playbook, and FoundationDB's part of the `database` guard.
//!
//! A site is the part of a database in one Kubernetes cluster. Sites that have shared a connection string
//! are one database, with one fault domain to spend between them.

mod commands;
mod coordinators;
mod drift;
mod health;
mod layout;
mod margin;
mod member;
mod memory;
mod missing_data;
mod proof;
mod refresh;
mod removal;
mod rollout;
mod site;
mod site_view;
mod source;
mod standing;
#[cfg(test)]
mod tests;
mod veto;

use salve_proto::wire::{Action, Ask, Command, CommandResult, Ending, Kind, Place, Request, Subject};
use salve_proto::{Name, OutcomeKind, Timestamp};

use self::memory::{GROUP, PARAMETERS, site_subject};
use self::site::Site;
use self::site_view::SiteView;
use self::source::Source;
use crate::contract::{Rules, View};
use crate::model::{Assessment, Margin, Next, Standing};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::topology::PodOwners;
use crate::state::world::{Change, World};

pub use self::memory::Fdb;

impl Rules for Fdb {
    fn remember(
        &mut self,
        change: &Change,
        now: Timestamp,
        State { world, .. }: &State,
        wake: &mut Schedule,
    ) {
        for place in self.touched(change, world) {
            if change.listed {
                self.awaiting_list.insert(place);
            } else {
                self.refresh(&place, now, false, world, wake);
            }
        }
    }

    fn list_ended(&mut self, now: Timestamp, State { world, .. }: &State, wake: &mut Schedule) {
        for place in std::mem::take(&mut self.awaiting_list) {
            self.refresh(&place, now, true, world, wake);
        }
    }

    fn sweep(&self, site: &Subject, _: &State, wake: &mut Schedule) {
        if let Some((place, _)) = self.owner(site) {
            self.wake_troubled(&place, wake);
        }
    }

    fn wake_all(&self, cluster: &Name, _: &State, wake: &mut Schedule) {
        let first = Place::new(cluster, Kind::Node, "", "");
        let own = self.sites.range(first..).take_while(|(place, _)| place.cluster == *cluster);
        for (place, _) in own {
            self.wake_database(place, wake);
        }
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        let Some((site, id)) =
            self.owner(subject).and_then(|(place, id)| Some((SiteView::at(self, &place, view)?, id)))
        else {
            // A command with an unknown outcome holds nothing up once its target is gone.
            let is_open = view.repair().and_then(|repair| repair.last()).is_some_and(|last| last.is_open());
            return if is_open { Next::End(Ending::Abandoned) } else { Next::Gone }.into();
        };
        let member = id.and_then(|id| site.memory.members.get(id));
        let open = view.repair().and_then(|repair| repair.last()).filter(|last| last.is_open());
        let shown_by = open.and_then(|open| commands::shown_by(&site, open));
        let assessment = match member {
            _ if open.is_some_and(|open| commands::is_shown(&site, member, &open.command)) => {
                Next::Observed(OutcomeKind::Done, "the database shows the change".to_owned()).into()
            }
            _ if shown_by.is_some_and(|due| due <= view.now) => {
                Next::Observed(OutcomeKind::Failed, "the database does not show the change".to_owned()).into()
            }
            Some(member) => removal::assess(&site, member),
            None if subject.kind == PARAMETERS => health::parameters(&site),
            // A policy from a file is in force in every cluster, and most have none of its pods.
            None if site.source.direct().is_some() && site.memory.members.is_empty() => Next::Gone.into(),
            None => health::assess(&site),
        };
        let meta = &site.source.object.meta;
        Assessment {
            uid: if member.is_some() { Default::default() } else { meta.uid.clone() },
            mode: site.source.policy.mode,
            object: (!view.world.is_from_file(site.source.object)).then(|| meta.reference()),
            recheck: shown_by.filter(|due| *due > view.now).into_iter().chain(assessment.recheck).min(),
            ..assessment
        }
    }

    fn taken(&mut self, command: &Command, now: Timestamp, State { world, .. }: &State, _: &mut Schedule) {
        if let Some((place, id)) = self.owner(&command.target).map(|(place, id)| (place, id.cloned()))
            && let Some((site, source)) = self.sites.get_mut(&place).zip(Source::at(&place, world))
        {
            site.taken(command, id.as_ref(), &source, now);
        }
    }

    fn answered(&mut self, command: &Command, result: &CommandResult, now: Timestamp, wake: &mut Schedule) {
        self.edit(&command.target, wake, |site, id| site.answered(command, id, result.outcome, now));
    }

    fn asked(&mut self, subject: &Subject, request: &Request, _: Timestamp, wake: &mut Schedule) {
        if let Ask::Reset(_) = request.ask {
            self.edit(subject, wake, Site::reset);
        }
    }

    fn standing(&self, _: &Subject, view: &View) -> Option<Standing> {
        standing::of(self, view)
    }

    fn databases(&self, cluster: &Name, _: &World) -> Vec<Subject> {
        let from = self.sites.range(Place::new(cluster, Kind::Node, "", "")..);
        let own = from.take_while(|(place, _)| place.cluster == *cluster);
        own.filter(|(_, site)| !site.members.is_empty()).map(|(place, _)| site_subject(place)).collect()
    }

    fn margin(&self, view: &View) -> Option<Margin> {
        Some(margin::of(&SiteView::at(self, &self.owner(view.subject)?.0, view)?))
    }

    fn requestable(&self, subject: &Subject) -> &'static [Action] {
        if subject.kind == GROUP { &[Action::ReplaceGroup, Action::CancelRemoval] } else { &[] }
    }

    fn member_in(&self, pod: &Place) -> Option<Subject> {
        self.sites_in(&pod.cluster, &pod.key.namespace).find_map(|place| {
            let member = self.sites.get(place)?.members.values().find(|it| it.group.pod == pod.key.name)?;
            self.group_subject(place, member.id())
        })
    }

    fn find(&self, cluster: &Name, name: &str, _: &World, _: &dyn PodOwners) -> Vec<Subject> {
        let sites = self.sites.keys().map(site_subject);
        sites
            .chain(self.groups.keys().cloned())
            .filter(|it| it.cluster == *cluster && it.name == name)
            .collect()
    }
}
