//! The ladders of a RemediationPolicy.

use salve_proto::Name;
use salve_proto::kinds::{Step, StepAction};
use salve_proto::wire::hooks::{Hook, Job, Redfish, Webhook};
use salve_proto::wire::machines::{Annotation, Remedy, Rung};

use super::fields;
use crate::hooks::address::web_address;
use crate::machines::REBOOT;
use crate::strict::Invalid;

const NAME_BYTES_MAX: usize = 253;

pub(super) fn ladder(steps: &[Step], field: &str) -> Result<Vec<Rung>, Invalid> {
    let mut rungs: Vec<Rung> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let field = format!("{field}[{index}]");
        let has = |remedy: Remedy| rungs.iter().any(|rung| rung.remedy == remedy);
        if has(Remedy::Replace) || has(Remedy::DeleteNode) {
            return Err(Invalid::new(field, "no step can follow replace"));
        }
        refuse_stray_options(step, &field)?;
        let remedy = remedy(step, &field)?;
        // Evicted pods would come straight back to a node that is not cordoned.
        if remedy == Remedy::Drain && !has(Remedy::Cordon) {
            rungs.push(Rung { remedy: Remedy::Cordon, timeout: None });
        }
        rungs.push(Rung { remedy, timeout: fields::span(step.timeout) });
    }
    Ok(rungs)
}

fn refuse_stray_options(step: &Step, field: &str) -> Result<(), Invalid> {
    use StepAction::{Fence, Reboot, Remediate, Replace, Run};
    let options: [(&str, bool, &[StepAction], &str); 6] = [
        ("annotation", step.annotation.is_some(), &[Reboot], "only reboot takes an annotation"),
        ("template", step.template.is_some(), &[Remediate], "only remediate takes a template"),
        ("redfish", step.redfish.is_some(), &[Fence], "only fence takes redfish"),
        ("webhook", step.webhook.is_some(), &[Fence, Run], "only fence and run take a webhook"),
        ("job", step.job.is_some(), &[Fence, Run], "only fence and run take a job"),
        ("deleteNode", step.delete_node.is_some(), &[Replace], "only replace takes deleteNode"),
    ];
    match options.iter().find(|(_, is_given, actions, _)| *is_given && !actions.contains(&step.action)) {
        Some((option, _, _, message)) => Err(Invalid::new(format!("{field}.{option}"), message)),
        None => Ok(()),
    }
}

fn remedy(step: &Step, field: &str) -> Result<Remedy, Invalid> {
    let wrong = |part: &str, message: &str| Err(Invalid::new(format!("{field}.{part}"), message));
    match step.action {
        StepAction::Cordon => Ok(Remedy::Cordon),
        StepAction::Drain => Ok(Remedy::Drain),
        StepAction::Replace if step.delete_node == Some(true) => Ok(Remedy::DeleteNode),
        StepAction::Replace => Ok(Remedy::Replace),
        StepAction::Fence => {
            hook(step, field, "fence needs exactly one of redfish, webhook and job").map(Remedy::Fence)
        }
        StepAction::Run => hook(step, field, "run needs exactly one of webhook and job").map(Remedy::Run),
        StepAction::Reboot => match &step.annotation {
            None => {
                Ok(Remedy::Reboot(Annotation { on_machine: false, key: REBOOT.into(), value: "".into() }))
            }
            Some(given) if given.key.is_empty() => wrong("annotation.key", "a key is required"),
            Some(given) => Ok(Remedy::Reboot(Annotation {
                on_machine: given.on_machine,
                key: given.key.as_str().into(),
                value: given.value.as_str().into(),
            })),
        },
        StepAction::Remediate => match &step.template {
            None => wrong("template", "remediate needs a template"),
            Some(template) => fields::external(
                &format!("{field}.template"),
                &template.api_version,
                &template.kind,
                template.namespace.as_deref().unwrap_or_default(),
                &template.name,
            ),
        },
        _ => wrong("action", "this release cannot carry it out"),
    }
}

fn hook(step: &Step, field: &str, unless_one: &str) -> Result<Hook, Invalid> {
    let name = |part: &str, text: &str| object_name(&format!("{field}.{part}"), text);
    match (&step.redfish, &step.webhook, &step.job) {
        (Some(redfish), None, None) => Ok(Hook::Redfish(Redfish {
            stays_off: redfish.stays_off,
            secret: name("redfish.secretName", &redfish.secret_name)?,
            skips_verification: redfish.insecure_skip_verify,
        })),
        (None, Some(webhook), None) => {
            let refuse = |cause: &str| Invalid::new(format!("{field}.webhook.url"), format!("it {cause}"));
            if webhook.url.contains(['{', '}']) {
                return Err(refuse("takes no placeholder; the node's name is in the request's body"));
            }
            let secret = webhook.secret_name.as_ref().map(|secret| name("webhook.secretName", secret));
            Ok(Hook::Webhook(Webhook {
                url: web_address(&webhook.url).map_err(|cause| refuse(&cause))?.into(),
                secret: secret.transpose()?,
            }))
        }
        (None, None, Some(job)) => {
            Ok(Hook::Job(Job { cron_job: name("job.fromCronJob", &job.from_cron_job)? }))
        }
        _ => Err(Invalid::new(field, unless_one)),
    }
}

pub(crate) fn object_name(field: &str, text: &str) -> Result<Name, Invalid> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = text.len() <= NAME_BYTES_MAX
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    if is_valid {
        return Ok(text.into());
    }
    let rule = "use lower-case letters and digits, with - and . only between them";
    Err(Invalid::new(field, format!("{text:?} cannot name an object in Salve's namespace; {rule}")))
}
