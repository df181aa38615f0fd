//! The page for whoever is on call names all that can reach them, from this release and from the first.

use std::collections::BTreeSet;

use salve_planner::Batch;
use salve_proto::Guard;

use crate::corpus::Export;

#[test]
fn every_alert_guard_and_finding_is_on_the_page() {
    let rules = include_str!("../../../deploy/monitoring/alerts.yaml").lines();
    let mut names =
        BTreeSet::from_iter(rules.filter_map(|line| Some(line.split_once("- alert: ")?.1.to_owned())));
    names.extend(Guard::ALL.iter().map(Guard::to_string));
    let mut batches = Vec::from_iter(Export::all().iter().flat_map(|export| export.contents().1));
    for run in salve_transcripts::run_all().unwrap() {
        batches.extend(run.journal.entries().iter().map(|entry| Batch::decode(entry).unwrap()));
    }
    let decisions =
        batches.iter().flat_map(Batch::numbered).filter_map(|(seq, it)| it.decision(seq, Default::default()));
    names.extend(decisions.map(|decision| decision.finding));

    let page = include_str!("../../../docs/on-call.md");
    names.retain(|name| !page.contains(&format!("`{name}`")));
    assert_eq!(names, BTreeSet::new());
}
