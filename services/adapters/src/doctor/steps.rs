//! Whether each step has what it needs in this cluster. It calls no controller and no webhook.

use std::collections::BTreeSet;

use salve_proto::wire::hooks::{Hook, Job, Redfish, Webhook};
use salve_proto::wire::machines::Remedy;

use super::inventory::Inventory;
use super::note::Note;
use crate::api::Api;
use crate::hooks::redfish::Controller;
use crate::hooks::secret::Secret;
use crate::hooks::webhook::Receiver;
use crate::json::Json;
use crate::machines::REBOOT;
use crate::obstacles::{self, Ladder, Obstacle};
use crate::resource::{CRON_JOB, POD};

const NODE_AGENTS: &str = "app.kubernetes.io/name=salve,app.kubernetes.io/component=node-agent";

/// `home` is Salve's namespace.
pub(super) async fn notes(api: &Api, home: &str, inventory: &Inventory, enforce: bool) -> Vec<Note> {
    let (hosts, mut notes) = (obstacles::hosts(&inventory.objects), Vec::new());
    for policy in &inventory.objects {
        for ladder in obstacles::ladders(policy, &hosts) {
            let mut found = ladder.obstacles();
            for rung in ladder.rungs {
                found.extend(missing(api, home, &ladder, &rung.remedy).await);
            }
            for Obstacle { is_certain, message } in found {
                let (subject, message) = (policy.meta.key(), format!("{}: {message}", ladder.field));
                notes.push(match is_certain && enforce && inventory.unlisted.is_empty() {
                    true => Note::error("step", subject, message),
                    false => Note::warning("step", subject, message),
                });
            }
        }
    }
    notes
}

async fn missing(api: &Api, home: &str, ladder: &Ladder<'_>, remedy: &Remedy) -> Option<Obstacle> {
    let doubt = match remedy {
        Remedy::Reboot(annotation) if annotation.key == REBOOT && !annotation.on_machine => {
            node_agents(api, ladder).await
        }
        Remedy::Fence(hook) | Remedy::Run(hook) => match hook {
            Hook::Redfish(redfish) => controllers(api, home, ladder, redfish).await,
            Hook::Webhook(webhook) => receiver(api, home, webhook).await,
            Hook::Job(job) => cron_job(api, home, job).await,
        },
        _ => Ok(None),
    };
    match doubt {
        Ok(doubt) => doubt.map(|message| Obstacle { is_certain: false, message }),
        Err(cause) => {
            Some(Obstacle { is_certain: true, message: format!("{} cannot work: {cause}", remedy.action()) })
        }
    }
}

/// `Err` is why the step cannot work, and `Some` why it may not.
type Doubt = Result<Option<String>, String>;

async fn node_agents(api: &Api, ladder: &Ladder<'_>) -> Doubt {
    // The check of permissions reports pods that cannot be listed.
    let Ok(agents) = api.list(&POD, "", NODE_AGENTS).await else { return Ok(None) };
    let running = agents.iter().filter(|pod| pod.text("status.phase") == "Running");
    let served: BTreeSet<&str> = running.map(|pod| pod.text("spec.nodeName")).collect();
    Ok(ladder.some_hosts(|host| host.node.is_some() && !served.contains(host.name)).map(|hosts| {
        format!(
            "reboot finds no node-agent on {hosts}; set the chart's nodeAgent.enabled, unless something else acts on {REBOOT}"
        )
    }))
}

async fn controllers(api: &Api, home: &str, ladder: &Ladder<'_>, redfish: &Redfish) -> Doubt {
    let secret = Secret::read(api, home, &redfish.secret).await?;
    let fault = |host: &obstacles::Host| {
        let found = secret.controller_address(host.name).and_then(|_| secret.controller_login(host.name));
        found.err().filter(|_| host.has_joined())
    };
    if let Some((cause, hosts)) =
        ladder.hosts.iter().find_map(fault).zip(ladder.some_hosts(|host| fault(host).is_some()))
    {
        return Err(format!("for {hosts}, {cause}"));
    }
    let mut addresses = BTreeSet::new();
    for host in ladder.hosts.iter().filter(|host| host.has_joined()) {
        if !addresses.insert(secret.controller_address(host.name)?) {
            return Err(format!("Secret {} gives {} the url of another node", secret.title, host.name));
        }
        // Setting up TLS is slow, so it is tried once, and for each node that has its own authority.
        if addresses.len() == 1 || secret.data.contains_key(&format!("{}.ca.crt", host.name)) {
            Controller::of(host.name, &secret, redfish.skips_verification)?;
        }
    }
    let is_exposed = addresses.iter().any(|address| address.scheme() == "http");
    Ok(is_exposed.then(|| format!("Secret {} has urls without TLS, which expose their logins", secret.title)))
}

async fn receiver(api: &Api, home: &str, webhook: &Webhook) -> Doubt {
    if let Some(name) = &webhook.secret {
        Receiver::new(&webhook.url, Some(&Secret::read(api, home, name).await?))?;
    }
    Ok(None)
}

async fn cron_job(api: &Api, home: &str, job: &Job) -> Doubt {
    let title = format!("CronJob {home}/{}", job.cron_job);
    match api.get(&CRON_JOB, home, &job.cron_job).await {
        Ok(Some(found)) if found.flag("spec.suspend") => Ok(None),
        Ok(Some(_)) => Ok(Some(format!("{title} is not suspended, so it also runs on its schedule"))),
        Ok(None) => Err(format!("{title} does not exist")),
        Err(error) => Err(format!("{title} cannot be read: {error}")),
    }
}
