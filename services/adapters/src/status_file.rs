//! A database's saved status, which stands in for a poll.

use std::path::PathBuf;
use std::str::FromStr;

use salve_proto::Timestamp;
use salve_proto::wire::{Event, Object};

use crate::input::document::Document;
use crate::input::{self};
use crate::problem::Problem;
use crate::{fdb, mongodb, safety, saved};

/// The value of `--status`.
#[derive(Clone, Debug)]
pub struct StatusFile {
    namespace: String,
    name: String,
    path: PathBuf,
}

impl FromStr for StatusFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').and_then(|(database, path)| Some((database.split_once('/')?, path)));
        match parts {
            Some(((namespace, name), path)) if ![namespace, name, path].contains(&"") => {
                Ok(Self { namespace: namespace.to_owned(), name: name.to_owned(), path: path.into() })
            }
            _ => Err("expected NAMESPACE/NAME=FILE".to_owned()),
        }
    }
}

impl StatusFile {
    fn read(&self, documents: &[Document], at: Timestamp) -> Result<Vec<Object>, Problem> {
        let reply = input::read_status(&self.path)?;
        let problem = |cause: &str| Problem::in_file(&self.path.display().to_string(), None, cause);
        for read in [safety::saved::saved_status, fdb::saved::saved_status, mongodb::saved::saved_status] {
            if let Some(objects) =
                read(&self.namespace, &self.name, &reply, documents, at).map_err(|cause| problem(&cause))?
            {
                return Ok(objects);
            }
        }
        Err(problem(
            "this is neither FoundationDB's `status json` nor a reply to MongoDB's replSetGetStatus, and the files hold no SafetyCheck of that name",
        ))
    }
}

/// What a watcher would say of a cluster that held these objects and no others.
pub fn saved_events(
    documents: &[Document],
    statuses: &[StatusFile],
    at: Timestamp,
) -> Result<Vec<Event>, Problem> {
    let replies = statuses.iter().map(|status| status.read(documents, at));
    saved::events(documents, [Ok(safety::saved::answers(documents, at))].into_iter().chain(replies))
}
