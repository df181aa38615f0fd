//! `salve doctor`: what Salve covers in one cluster, and what would keep it silent.

mod coverage;
mod gate;
mod inventory;
mod note;
mod other_controllers;
mod permissions;
mod starter;
mod steps;

use inventory::Inventory;
pub use note::{Level, Note};
use salve_proto::wire::Body;

use crate::api::{Api, ApiError};
use crate::check::doubts;
use crate::input::document::Document;

/// `enforce` adds the checks that matter only once Salve writes. `home` is the namespace that Salve runs in.
pub async fn examine(
    api: &Api,
    home: &str,
    policies: &[Document],
    enforce: bool,
) -> Result<Vec<Note>, ApiError> {
    let mut inventory = Inventory::take(api).await?;
    match crate::saved::policies(policies) {
        Ok(from_files) => {
            for mut policy in from_files {
                // It keeps the UID and the mark of the object that it stands in for, which other controllers still see.
                let live =
                    inventory.objects.extract_if(.., |live| live.meta.key() == policy.meta.key()).next();
                if let Some(live) = live {
                    policy.meta.uid = live.meta.uid;
                    if let (Body::MachinePolicy(file), Body::MachinePolicy(live)) =
                        (&mut policy.body, live.body)
                    {
                        file.adopted = live.adopted;
                    }
                }
                inventory.objects.push(policy);
            }
        }
        Err(problem) => inventory.notes.push(Note::error("policy", &problem.file, &problem)),
    }
    let mut notes = coverage::notes(&inventory);
    notes.extend(doubts(policies).iter().map(|doubt| Note::warning("policy", &doubt.file, doubt)));
    notes.extend(steps::notes(api, home, &inventory, enforce).await);
    notes.extend(permissions::notes(api, home, &inventory, enforce).await?);
    notes.extend(other_controllers::notes(api, &inventory, enforce).await);
    notes.extend(gate::notes(api, home).await);
    notes.append(&mut inventory.notes);
    Ok(notes)
}
