//! `rate`: a token bucket is empty.

use salve_proto::Guard;
use salve_proto::wire::{Class, FLEET, Numbers, Playbook, Rate, Subject, numbers};

use super::proposal::{Passed, Proposal};
use crate::model::Hold;
use crate::state::ledger::DRY_RUN;

pub fn ask(proposal: &Proposal) -> Passed {
    let (tokens, now) = (&proposal.view.ledger.tokens, proposal.view.now);
    let mut first = None::<Numbers>;
    for (bucket, rate) in buckets(proposal) {
        let left = tokens.left(&bucket, rate, now);
        let figures = numbers([("tokens", left), ("burst", rate.burst)]);
        if left == 0 {
            let whose =
                if bucket.cluster == FLEET { "The fleet".into() } else { format!("Cluster {}", bucket.name) };
            let message =
                format!("{whose} has used its burst of {}, and gains one every {}.", rate.burst, rate.every);
            let until = tokens.next(&bucket, rate, now);
            return Hold { until, in_turn: true, ..Hold::new(Guard::Rate, bucket, message).with(figures) }
                .into();
        }
        first.get_or_insert(figures);
    }
    Ok(first.unwrap_or_default())
}

/// The buckets that the step takes a token from.
pub fn buckets(proposal: &Proposal) -> Vec<(Subject, Rate)> {
    let (world, cluster) = (proposal.view.world, proposal.cluster());
    // Dry runs have their own buckets, and so their own queues, in which no real step waits.
    let prefix = if proposal.view.dry_run { DRY_RUN } else { "" };
    let bucket = |owner: &str, kind: &str, name: &str| {
        Subject::new(Playbook::Fleet, owner, &format!("{prefix}{kind}"), "", name)
    };
    match proposal.step.class() {
        Class::Disruptive if proposal.admitted().is_some() => Vec::new(),
        Class::Disruptive => {
            vec![
                (bucket(cluster, "Rate", cluster), world.cluster_rate(cluster)),
                (bucket(&FLEET, "Rate", "fleet"), world.fleet_rate()),
            ]
        }
        Class::Restorative | Class::Protective => {
            vec![(bucket(cluster, "RestorativeRate", cluster), world.restorative_rate(cluster))]
        }
    }
}
