//! Campaigns, and how far each has come with each of its hosts.

use std::collections::BTreeMap;

use salve_proto::wire::campaign::{self, Spec};
use salve_proto::wire::machines::Node;
use salve_proto::wire::{Action, Ending, Place, Subject};
use salve_proto::{Name, Span, Timestamp, Uid};
use serde::{Deserialize, Serialize};

use super::people::Signature;
use crate::model::count;

const ENDED_KEPT: usize = 20;
/// Work that is called off this often will not get through.
const TURNS_MAX: u32 = 4;

#[derive(Default, Serialize, Deserialize)]
pub struct Campaigns(BTreeMap<Name, Campaign>);

#[derive(Serialize, Deserialize)]
pub struct Campaign {
    pub by: Signature,
    pub spec: Spec,
    pub members: BTreeMap<Subject, Member>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub paused: Option<Signature>,
    pub cancelled: Option<Signature>,
    /// The failures that a person has gone on past.
    pub excused: u32,
    /// The most that a host has taken so far.
    pub longest: Span,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "CampaignMember")]
pub struct Member {
    pub node: Place,
    /// Its Machine's, if it has one.
    pub uid: Uid,
    pub zone: Name,
    /// It had a member of a stateful system at the start.
    pub is_stateful: bool,
    pub progress: Progress,
    pub turns: u32,
    pub began: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub before: Option<Boot>,
    pub after: Option<Boot>,
    pub replacement: Option<Name>,
    /// A sentence on how its last turn ended.
    pub account: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MemberProgress")]
pub enum Progress {
    Pending,
    Working,
    Done,
    Failed,
    /// It was gone before its turn.
    Skipped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Boot {
    pub id: Name,
    pub kernel: Name,
}

impl Boot {
    /// A watcher of the first release gives only a hash of the id.
    pub fn of(node: &Node) -> Self {
        let id = node.boot_id.as_ref().map_or_else(|| format!("{:08x}", node.boot), Uid::to_string);
        Self { id: id.into(), kernel: node.kernel.clone() }
    }
}

impl Member {
    pub fn new(node: Place, uid: Uid, zone: Name, is_stateful: bool) -> Self {
        let (turns, began, ended, before, after, replacement, account) = Default::default();
        let progress = Progress::Pending;
        Self {
            node,
            uid,
            zone,
            is_stateful,
            progress,
            turns,
            began,
            ended,
            before,
            after,
            replacement,
            account,
        }
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.progress, Progress::Pending | Progress::Working)
    }

    pub fn settle(&mut self, progress: Progress, account: String, now: Timestamp) {
        (self.progress, self.account) = (progress, account);
        self.ended = (progress != Progress::Pending).then_some(now);
    }

    /// What shows that the work was done.
    fn proof(&self, action: Action) -> String {
        let boots =
            self.before.as_ref().zip(self.after.as_ref()).filter(|(before, after)| before.id != after.id);
        let reboot = boots.map(|(before, after)| {
            let kernel = match (before.kernel.as_str(), after.kernel.as_str()) {
                ("", "") => String::new(),
                (old, new) if old == new => format!(", and its kernel is still {new}"),
                (old, new) => format!(", and its kernel from {old} to {new}"),
            };
            format!(" Its boot id went from {} to {}{kernel}.", before.id, after.id)
        });
        let what = match (&self.replacement, action) {
            (Some(name), _) => return format!("It was replaced by {name}, which is healthy."),
            (_, Action::RebootMachine) => "It has rebooted, and is healthy.",
            (_, Action::Run) => "The policy's step has confirmed its work, and the Node is healthy.",
            _ => "Its pods were evicted.",
        };
        format!("{what}{}", reboot.unwrap_or_default())
    }
}

impl Campaign {
    pub fn action(&self) -> Action {
        Action::named(&self.spec.action).unwrap_or(Action::Drain)
    }

    pub fn with(&self, progress: Progress) -> impl Iterator<Item = (&Subject, &Member)> {
        self.members.iter().filter(move |(_, member)| member.progress == progress)
    }

    pub fn count(&self, progress: Progress) -> u32 {
        count(self.with(progress).count())
    }

    /// Its failures have reached their limit.
    pub fn is_stopped(&self) -> bool {
        self.cancelled.is_none()
            && self.count(Progress::Failed).saturating_sub(self.excused) >= self.spec.max_failures
    }

    /// Records how a host's turn has ended. `after` and `replacement` are set already.
    pub fn end_turn(&mut self, subject: &Subject, ending: Ending, why: String, now: Timestamp) {
        let (action, is_cancelled) = (self.action(), self.cancelled.is_some());
        let Some(member) = self.members.get_mut(subject) else { return };
        let (progress, account) = match ending {
            Ending::Maintained => (Progress::Done, member.proof(action)),
            Ending::Abandoned => (if is_cancelled { Progress::Pending } else { Progress::Skipped }, why),
            Ending::GaveWay if member.turns < TURNS_MAX => (Progress::Pending, why),
            Ending::GaveWay => (Progress::Failed, format!("It was called off {TURNS_MAX} times. {why}")),
            Ending::Failed | Ending::Helped | Ending::Unproved => (Progress::Failed, why),
        };
        if let Some(began) = member.began.filter(|_| progress == Progress::Done) {
            self.longest = self.longest.max(now - began);
        }
        member.settle(progress, account, now);
    }
}

impl Campaigns {
    pub fn get(&self, name: &str) -> Option<&Campaign> {
        self.0.get(name)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut Campaign> {
        self.0.get_mut(name)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Name, &Campaign)> {
        self.0.iter()
    }

    pub fn open(&self) -> impl Iterator<Item = (&Name, &Campaign)> {
        self.all().filter(|(_, campaign)| campaign.ended.is_none())
    }

    pub fn open_subjects(&self) -> impl Iterator<Item = Subject> {
        self.open().map(|(name, _)| campaign::subject(name))
    }

    /// A sentence on the host's latest turn.
    pub fn account_of(&self, subject: &Subject) -> Option<String> {
        let turns = self.all().filter_map(|(name, campaign)| Some((name, campaign.members.get(subject)?)));
        let (name, member) = turns.max_by_key(|(_, member)| member.began)?;
        Some(format!("Campaign {name}: {}", member.account))
    }

    pub(crate) fn start(&mut self, name: Name, campaign: Campaign) {
        self.0.insert(name, campaign);
        let mut ended = Vec::from_iter(self.all().filter_map(|(name, it)| Some((it.ended?, name.clone()))));
        ended.sort();
        for (_, name) in ended.iter().rev().skip(ENDED_KEPT) {
            self.0.remove(name);
        }
    }
}
