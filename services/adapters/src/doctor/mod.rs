//! `salve doctor`: what Salve covers in one cluster, and what would keep it silent.

mod coverage;
mod permissions;
mod rivals;

use std::fmt::Display;

use salve_proto::wire::{Body, Kind, Object};
use serde::Serialize;

use crate::Watched;
use crate::api::{Api, ApiError, Resource, Scope};
use crate::input::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    pub level: Level,
    pub check: &'static str,
    pub subject: String,
    pub message: String,
}

impl Note {
    pub fn error(check: &'static str, subject: impl Display, message: impl Display) -> Self {
        Self { level: Level::Error, check, subject: subject.to_string(), message: message.to_string() }
    }

    fn warning(check: &'static str, subject: impl Display, message: impl Display) -> Self {
        Self { level: Level::Warning, ..Self::error(check, subject, message) }
    }

    fn ok(check: &'static str, subject: impl Display, message: impl Display) -> Self {
        Self { level: Level::Ok, ..Self::error(check, subject, message) }
    }
}

/// One listing of the cluster, with the policy files standing in.
#[derive(Default)]
struct Survey {
    served: Vec<(&'static Watched, Resource)>,
    objects: Vec<Object>,
    /// Nothing can be said about a selector over these.
    unlisted: Vec<Kind>,
    notes: Vec<Note>,
}

/// `enforce` adds the checks that matter only once Salve writes.
pub async fn examine(api: &Api, policies: &[Document], enforce: bool) -> Result<Vec<Note>, ApiError> {
    let mut survey = Survey::take(api).await?;
    match crate::policies(policies) {
        Ok(from_files) => {
            for mut policy in from_files {
                // It keeps the UID of the object that it stands in for, which other controllers still see.
                let live = survey.objects.extract_if(.., |live| live.meta.key() == policy.meta.key()).next();
                policy.meta.uid = live.map(|live| live.meta.uid).unwrap_or_default();
                survey.objects.push(policy);
            }
        }
        Err(problem) => survey.notes.push(Note::error("policy", &problem.file, &problem)),
    }
    let mut notes = coverage::notes(&survey);
    notes.extend(permissions::notes(api, &survey, enforce).await?);
    notes.extend(rivals::notes(api, &survey, enforce).await);
    notes.append(&mut survey.notes);
    Ok(notes)
}

impl Survey {
    async fn take(api: &Api) -> Result<Self, ApiError> {
        let (mut survey, mut discovery) = (Self::default(), api.discover().await?);
        for watched in Watched::all().collect::<Vec<_>>() {
            let Some(resource) = watched.resolve(&mut discovery).await? else { continue };
            let mut visit = |object| survey.objects.push(watched.project_or_report(&object));
            match api.list_each(&resource, &Scope::of(watched, api.namespace()), &mut visit).await {
                Ok(_) => {}
                // The check of permissions reports it.
                Err(error) if error.code() == Some(403) => survey.unlisted.push(watched.kind),
                Err(error) => {
                    survey.unlisted.push(watched.kind);
                    survey.notes.push(Note::error(
                        "coverage",
                        &resource,
                        format!("cannot be listed: {error}"),
                    ));
                }
            }
            survey.served.push((watched, resource));
        }
        for object in &survey.objects {
            if let Body::Invalid { cause } = &object.body {
                survey.notes.push(Note::error("policy", object.meta.key(), cause));
            }
        }
        Ok(survey)
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.meta.kind == kind)
    }
}
