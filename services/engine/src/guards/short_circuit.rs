//! `short-circuit`: so much is unhealthy that the cause is likely shared.

use salve_proto::Guard;
use salve_proto::wire::{Numbers, numbers};

use super::proposal::{Passed, Proposal};
use crate::model::{Circuit, Hold, cluster_subject};

pub fn ask(proposal: &Proposal) -> Passed {
    let mut first = None;
    for pool in proposal.pools() {
        let Some(circuit) = proposal.playbooks.circuit(&pool, proposal.view) else {
            let message = format!("The members of {pool} are not all seen.");
            return Hold::new(Guard::StaleView, cluster_subject(&pool.cluster), message).into();
        };
        if !circuit.open {
            return Hold::new(Guard::ShortCircuit, pool, &circuit.message)
                .with(circuit_numbers(&circuit))
                .into();
        }
        first.get_or_insert_with(|| circuit_numbers(&circuit));
    }
    Ok(first.unwrap_or_default())
}

fn circuit_numbers(circuit: &Circuit) -> Numbers {
    numbers([("unhealthy", circuit.unhealthy), ("total", circuit.total), ("limit", circuit.limit)])
}
