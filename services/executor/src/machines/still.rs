//! A command's precondition, against what was just read.

use salve_proto::wire::machines::{Condition, Effect, Machine, Node, Status, Still};

/// The error says what is no longer so. `machine` and `node` are `None` where no object has the name.
pub fn still_holds(effect: &Effect, machine: Option<&Machine>, node: Option<&Node>) -> Result<(), String> {
    let expect = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
    if let Some((joined, meant)) = machine.and_then(|machine| machine.node.as_ref()).zip(effect.node.as_ref())
    {
        expect(*joined == meant.name, "the Machine has another Node now")?;
    }
    match &effect.still {
        // An alert is asked of its own source.
        Still::Anything | Still::Alert(_) => Ok(()),
        Still::NodeCondition { kind, statuses, reasons } => {
            has("Node", node.map(|node| &*node.conditions), kind, statuses)?;
            let reason =
                node.and_then(|node| node.condition(kind)?.detail.as_ref()).map(|detail| &detail.reason);
            let is_same = reasons.is_empty() || reason.is_some_and(|reason| reasons.contains(reason));
            expect(is_same, &format!("the Node's {kind} has another reason now"))
        }
        Still::MachineCondition { kind, statuses } => {
            has("Machine", machine.map(|machine| &*machine.conditions), kind, statuses)
        }
        Still::NodeMissing => expect(effect.node.is_some() && node.is_none(), "the Node exists"),
        Still::NoNode => {
            expect(machine.is_some_and(|machine| machine.node.is_none()), "the Machine has a Node now")
        }
        Still::MachineFailed => {
            expect(machine.is_some_and(|machine| machine.failed), "the Machine is no longer failed")
        }
        Still::RemediateNow => expect(
            machine.is_some_and(|machine| machine.remediate_now),
            "the Machine is no longer annotated for remediation",
        ),
    }
}

fn has(what: &str, conditions: Option<&[Condition]>, kind: &str, statuses: &[Status]) -> Result<(), String> {
    match conditions.ok_or(format!("the {what} is gone"))?.iter().find(|condition| condition.kind == kind) {
        Some(condition) if statuses.contains(&condition.status) => Ok(()),
        Some(condition) => Err(format!("the {what} has {kind}={} now", condition.status)),
        None => Err(format!("the {what} no longer has the condition {kind}")),
    }
}
