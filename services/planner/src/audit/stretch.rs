//! What a replay found in one stretch of the journal, which is the batches that one release wrote in a row.

use salve_engine::RULES;
use salve_proto::Timestamp;
use salve_proto::wire::{Mode, Output, Ruling};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::json::to_json;
use crate::batch::Batch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stretch {
    pub first_seq: u64,
    pub last_seq: u64,
    pub from: Timestamp,
    pub to: Timestamp,
    pub release: String,
    pub rules: u32,
    pub result: StretchResult,
    pub decisions: u64,
    /// The outputs that are changed, missing or extra in more than their wording.
    pub different: u64,
    /// The outputs that differ in their wording alone.
    pub reworded: u64,
    pub first_reworded: Option<u64>,
    /// The first that gives the stretch its result.
    pub difference: Option<Difference>,
}

/// The gravest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StretchResult {
    Reproduced,
    /// These rules decide otherwise, and only the release that wrote the stretch can say whether it is right.
    OtherRules,
    Different,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub seq: u64,
    pub time: Timestamp,
    pub recorded: Option<Value>,
    pub replayed: Option<Value>,
    /// The release that reproduces the record, if it was made under other rules.
    pub other_rules: Option<String>,
}

impl Stretch {
    pub(super) fn beginning_with(batch: &Batch) -> Self {
        Self {
            first_seq: batch.first_seq,
            last_seq: batch.first_seq,
            from: batch.at,
            to: batch.at,
            release: batch.header.release.to_string(),
            rules: batch.header.rules,
            result: StretchResult::Reproduced,
            decisions: 0,
            different: 0,
            reworded: 0,
            first_reworded: None,
            difference: None,
        }
    }

    pub(super) fn goes_on_with(&self, batch: &Batch) -> bool {
        self.rules == batch.header.rules && self.release == batch.header.release
    }

    /// Counts two outputs that are not the same. Other rules excuse no `recorded` that is impossible.
    pub(super) fn note(
        &mut self,
        seq: u64,
        is_impossible: bool,
        recorded: Option<&Output>,
        replayed: Option<&Output>,
    ) {
        let structure = |output: Option<&Output>| output.cloned().map(Output::without_wording);
        if structure(recorded) == structure(replayed) {
            self.reworded += 1;
            self.first_reworded.get_or_insert(seq);
            return;
        }
        self.different += 1;
        let is_excused = self.rules != RULES && !is_impossible;
        let result = if is_excused { StretchResult::OtherRules } else { StretchResult::Different };
        if result > self.result {
            self.result = result;
            self.difference = Some(Difference {
                seq,
                time: self.to,
                recorded: recorded.map(to_json),
                replayed: replayed.map(to_json),
                other_rules: is_excused.then(|| self.release.clone()),
            });
        }
    }
}

/// No release, whatever its rules, records this where `id` is due: its id is not that of its place, its command is not its
/// own, it acts past a guard that held, or it sends a command while the planner only observes.
pub(super) fn is_impossible(ruling: &Ruling, id: Uuid, mode: Mode) -> bool {
    let is_unearned = |command: &salve_proto::wire::Command| {
        (command.id, &command.target) != (ruling.id, &ruling.subject)
            || ruling.checks.iter().any(|check| !check.passed)
            || mode == Mode::Observe
    };
    ruling.id != id || ruling.command().is_some_and(is_unearned)
}
