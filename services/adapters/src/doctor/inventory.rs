use salve_proto::wire::{Body, Kind, Object};

use super::note::Note;
use crate::api::{Api, ApiError, Scope};
use crate::check::doubts;
use crate::input::document::Document;
use crate::resource::Resource;
use crate::watched::Watched;

/// One listing of the cluster, with the policy files standing in.
#[derive(Default)]
pub(super) struct Inventory {
    pub served: Vec<(&'static Watched, Resource)>,
    pub objects: Vec<Object>,
    /// Nothing can be said about a selector over these.
    pub unlisted: Vec<Kind>,
    pub notes: Vec<Note>,
}

impl Inventory {
    pub async fn take(api: &Api) -> Result<Self, ApiError> {
        let (mut inventory, mut discovery) = (Self::default(), api.discover().await?);
        for watched in Watched::all().collect::<Vec<_>>() {
            let Some(resource) = watched.resolve(&mut discovery).await? else { continue };
            let mut visit = |object| {
                let projected = watched.project_or_report(&object);
                for doubt in doubts(&[Document::live(object)]) {
                    let message = format!("{}: {}", doubt.field, doubt.message);
                    inventory.notes.push(Note::warning("policy", projected.meta.key(), message));
                }
                inventory.objects.push(projected);
            };
            match api.list_each(&resource, &Scope::of(watched, api.namespace()), &mut visit).await {
                Ok(_) => {}
                // The check of permissions reports it.
                Err(error) if error.code() == Some(403) => inventory.unlisted.push(watched.kind),
                Err(error) => {
                    inventory.unlisted.push(watched.kind);
                    inventory.notes.push(Note::error(
                        "coverage",
                        &resource,
                        format!("cannot be listed: {error}"),
                    ));
                }
            }
            inventory.served.push((watched, resource));
        }
        for object in &inventory.objects {
            if let Body::Invalid { cause } = &object.body {
                inventory.notes.push(Note::error("policy", object.meta.key(), cause));
            }
        }
        Ok(inventory)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.meta.kind == kind)
    }
}
