//! Which findings are in which clusters, and since when.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::Subject;
use salve_proto::{Name, Span, Timestamp};

use crate::model::{Lookup, fault_subject, remove_from};

#[derive(Default)]
pub struct Spread {
    findings: Lookup<Subject, (Subject, Timestamp)>,
    /// By fault, then by cluster.
    onsets: BTreeMap<Subject, BTreeMap<Name, BTreeSet<(Timestamp, Subject)>>>,
}

impl Spread {
    /// Records a subject's finding, due or not. Returns the faults whose spread that changes.
    pub fn note(&mut self, subject: &Subject, finding: Option<(Name, Timestamp)>) -> Option<Vec<Subject>> {
        let new = finding.and_then(|(name, since)| Some((fault_subject(subject.playbook, &name)?, since)));
        if self.findings.get(subject) == new.as_ref() {
            return None;
        }
        let mut changed = Vec::new();
        if let Some((fault, since)) = self.findings.remove(subject) {
            let clusters = self.onsets.entry(fault.clone()).or_default();
            remove_from(clusters, &subject.cluster, &(since, subject.clone()));
            changed.push(fault);
        }
        if let Some((fault, since)) = new {
            let clusters = self.onsets.entry(fault.clone()).or_default();
            clusters.entry(subject.cluster.clone()).or_default().insert((since, subject.clone()));
            self.findings.insert(subject.clone(), (fault.clone(), since));
            changed.push(fault);
        }
        Some(changed)
    }

    /// The most clusters in which the fault began within one window, after `after`. Each cluster's oldest and
    /// newest onsets stand for it.
    pub fn widest(&self, fault: &Subject, window: Span, after: Option<Timestamp>) -> Vec<&Name> {
        let clusters = self.onsets.get(fault).into_iter().flatten();
        let ends = clusters.flat_map(|(cluster, onsets)| {
            [onsets.first(), onsets.last()].into_iter().flatten().map(move |(since, _)| (*since, cluster))
        });
        let mut onsets: Vec<(Timestamp, &Name)> = ends.filter(|(since, _)| after < Some(*since)).collect();
        onsets.sort();
        let (mut inside, mut first, mut widest) = (BTreeMap::<&Name, u32>::new(), 0, 0..0);
        let mut most = 0;
        for (last, (since, cluster)) in onsets.iter().enumerate() {
            *inside.entry(cluster).or_default() += 1;
            while onsets[first].0 + window < *since {
                let left = onsets[first].1;
                inside.entry(left).and_modify(|count| *count -= 1);
                if inside[left] == 0 {
                    inside.remove(left);
                }
                first += 1;
            }
            if inside.len() > most {
                (most, widest) = (inside.len(), first..last + 1);
            }
        }
        onsets[widest].iter().map(|(_, cluster)| *cluster).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
