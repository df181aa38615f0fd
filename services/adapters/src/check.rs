//! `salve check`: what is wrong with policies and database manifests.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::kinds;
use salve_proto::wire::{Body, Key, Kind, Object};

use crate::input::document::Document;
use crate::json::Json;
use crate::obstacles;
use crate::policy::conditions;
use crate::problem::{Problem, Severity};
use crate::resource::group_version;
use crate::strict;
use crate::watched::Watched;

#[derive(Debug, Default)]
pub struct Checked {
    /// How many documents were policies or database manifests.
    pub checked: usize,
    /// The files that those came from, and the hosts that they were checked against.
    pub files: BTreeSet<String>,
    pub problems: Vec<Problem>,
}

pub fn check(documents: &[Document]) -> Checked {
    let (mut report, mut policies) = (Checked::default(), Policies::default());
    let machinery = nodes_and_machines(documents);
    let hosts = obstacles::hosts(&machinery);
    for document in documents {
        let problems = match recognise(document) {
            Ok(Some(watched)) if watched.is_policy || watched.check.is_some() => {
                problems_of(watched, document, &hosts, &mut policies).unwrap_or_else(|problem| vec![problem])
            }
            Ok(Some(watched)) if is_host(watched) => {
                report.files.insert(document.file().to_owned());
                continue;
            }
            Ok(_) => continue,
            Err(problem) => vec![problem],
        };
        report.checked += 1;
        report.files.insert(document.file().to_owned());
        report.problems.extend(problems);
    }
    report
}

fn is_host(watched: &Watched) -> bool {
    [Kind::Node, Kind::OpenShiftMachine, Kind::CapiMachine].contains(&watched.kind)
}

fn nodes_and_machines(documents: &[Document]) -> Vec<Object> {
    let project = |document: &Document| {
        let watched = Watched::of(&document.value)?;
        is_host(watched).then(|| watched.project(&document.value).ok())?
    };
    documents.iter().filter_map(project).collect()
}

/// What is doubtful in the policies that can be read, for the commands that go on to use them.
pub fn doubts(documents: &[Document]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for document in documents {
        if let Some(watched) = Watched::of(&document.value).filter(|watched| watched.is_policy) {
            problems
                .extend(problems_of(watched, document, &[], &mut Policies::default()).unwrap_or_default());
        }
    }
    problems
}

fn problems_of(
    watched: &Watched,
    document: &Document,
    hosts: &[obstacles::Host],
    policies: &mut Policies,
) -> Result<Vec<Problem>, Problem> {
    let object = project(watched, document)?;
    let mut problems = watched.check.map_or(Vec::new(), |more| more(document));
    // Only warnings, because the files may hold part of a cluster.
    for ladder in obstacles::ladders(&object, hosts) {
        problems
            .extend(ladder.obstacles().iter().map(|found| document.warning(ladder.field, &found.message)));
    }
    if matches!(object.body, Body::MachinePolicy(_)) {
        problems.extend(conditions::warnings(document));
    }
    // A repository may hold one variant for each cluster, which no one Salve is given together.
    if watched.is_policy
        && let Err(clash) = policies.add(document, object)
    {
        problems.push(Problem { severity: Severity::Warning, ..clash });
    }
    Ok(problems)
}

/// `None` for a kind that Salve does not know. What can only be a mistyped policy is an error.
pub(crate) fn recognise(document: &Document) -> Result<Option<&'static Watched>, Problem> {
    let object = &document.value;
    if let Some(watched) = Watched::of(object) {
        return Ok(Some(watched));
    }
    let (kind, (group, _)) = (object.text("kind"), group_version(object.text("apiVersion")));
    let policies = || Watched::all().filter(|watched| watched.is_policy);
    let in_group: Vec<_> =
        policies().filter(|known| known.group == group).map(|known| known.kind.as_str()).collect();
    let of_kind: Vec<_> = policies()
        .filter(|known| known.kind.as_str().eq_ignore_ascii_case(kind))
        .map(|known| known.group)
        .collect();
    let is_near = |word: &str, names: &[&str]| {
        let (word, nearest) = (word.to_lowercase(), strict::nearest(word, names).to_lowercase());
        !names.is_empty()
            && word.len() <= nearest.len() + 3
            && strsim::damerau_levenshtein(&word, &nearest) <= 3
    };
    // Of the kinds in these groups, only the health checks have that word.
    let is_like_a_policy = kind.is_empty() || kind.to_lowercase().contains("health");
    if group == kinds::GROUP || (is_like_a_policy && !in_group.is_empty()) || is_near(kind, &in_group) {
        let nearest = strict::nearest(kind, &in_group);
        let fault = if kind.is_empty() { "a kind is required" } else { "unknown kind" };
        Err(document.error("kind", format!("{fault}; the nearest valid one is `{nearest}`")))
    } else if !of_kind.is_empty() && (group.is_empty() || is_near(group, &of_kind)) {
        Err(document.error("apiVersion", format!("{kind} belongs to the API group {}", of_kind.join(" or "))))
    } else {
        Ok(None)
    }
}

pub(crate) fn project(watched: &Watched, document: &Document) -> Result<Object, Problem> {
    watched.project(&document.value).map_err(|invalid| document.error(&invalid.field, invalid.message))
}

/// Policies by name. If one silently replaced another, the other's brakes would be gone.
#[derive(Default)]
pub(crate) struct Policies(pub BTreeMap<Key, Object>);

impl Policies {
    pub fn add(&mut self, document: &Document, policy: Object) -> Result<(), Problem> {
        let earlier = self.0.entry(policy.meta.key()).or_insert_with(|| policy.clone());
        if earlier.body == policy.body && earlier.meta.paused == policy.meta.paused {
            Ok(())
        } else {
            Err(document.error("metadata.name", "an earlier policy has the same kind and name, and differs"))
        }
    }
}
