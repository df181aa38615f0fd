//! The steps that hand a host to another controller or switch its power, and those that take that back.

use salve_proto::Timestamp;
use salve_proto::wire::machines::{Annotation, BARE_METAL_REMEDIATION, Change, Template};

use crate::fleet::Cluster;
use crate::fleet::host::Handover;
use crate::fleet::remediation::{Remediator, Request};

/// By what the simulated controllers do, whatever the engine takes the step for.
pub fn may_destroy(change: &Change) -> bool {
    match change {
        Change::Reboot(annotation) => annotation.key == BARE_METAL_REMEDIATION,
        Change::Remediate { template, .. } => Remediator::of(template) == Some(Remediator::Replaces),
        Change::Run(_) | Change::DeleteNode | Change::AskOwner => true,
        _ => false,
    }
}

fn is_from(request: &Request, node: &str, template: &Template) -> bool {
    request.node == node && request.remediator.template() == *template
}

impl Cluster {
    pub(super) fn has_request(&self, node: &str, template: &Template) -> bool {
        self.operators.requests.iter().any(|request| is_from(request, node, template))
    }

    pub(super) fn request(
        &mut self,
        index: usize,
        remediator: Remediator,
        timed_out: Option<&Template>,
        now: Timestamp,
    ) {
        let host = &self.hosts[index];
        for request in &mut self.operators.requests {
            request.timed_out |= timed_out.is_some_and(|earlier| is_from(request, &host.name, earlier));
        }
        self.operators.requests.push(Request::new(remediator, host, now, &mut self.store));
    }

    pub(super) fn ask_for_reboot(&mut self, index: usize, annotation: &Annotation, now: Timestamp) {
        let host = &mut self.hosts[index];
        if annotation.key == BARE_METAL_REMEDIATION {
            host.hand_over(Some(Handover::BareMetal { since: now, cycled: None }), &mut self.store);
        } else {
            (host.reboot_annotation, host.reboot_mark) = (Some(now), Some(annotation.key.clone()));
        }
    }

    pub(super) fn withdraw_requests(&mut self, node: &str, templates: &[Template]) {
        let is_named = |request: &mut Request| templates.iter().any(|it| is_from(request, node, it));
        for request in self.operators.requests.extract_if(.., is_named) {
            request.remove(&mut self.store);
        }
    }
}
