//! The answers that saved objects, and saved replies, would give.

use salve_proto::Timestamp;
use salve_proto::wire::Object;
use serde_json::Value;

use super::inquiry::{Inquiry, Origin, Place, samples};
use crate::input::document::Document;
use crate::json::Json;
use crate::resource::group_version;

fn inquiries(documents: &[Document]) -> impl Iterator<Item = Inquiry> {
    documents.iter().filter_map(|document| Inquiry::of(&document.value, Origin::File))
}

fn answer(inquiry: &Inquiry, documents: &[Document], source: Result<Value, String>, at: Timestamp) -> Object {
    let pods = documents.iter().map(|document| &document.value).filter(|it| it.text("kind") == "Pod");
    // As for any object, the last copy counts.
    let name =
        |pod: &Value| (pod.text("metadata.namespace").to_owned(), pod.text("metadata.name").to_owned());
    let pods = std::collections::BTreeMap::from_iter(pods.map(|pod| (name(pod), pod)));
    let members: Vec<_> = pods.into_values().filter(|pod| inquiry.has_member(pod)).cloned().collect();
    inquiry.answer(&members, source, at).to(&inquiry.meta)
}

/// For a check whose source is no object, the answer says what to give.
pub(crate) fn answers(documents: &[Document], at: Timestamp) -> Vec<Object> {
    let source = |inquiry: &Inquiry| {
        let Ok(Place::Object(wanted)) = inquiry.place() else {
            let (namespace, name) = (inquiry.meta.namespace.as_str(), &inquiry.meta.name);
            let namespace = if namespace.is_empty() { "-" } else { namespace };
            return Err(format!(
                "its source is not in the files; give its reply with --status {namespace}/{name}=FILE"
            ));
        };
        let namespace = wanted.namespace.as_deref().unwrap_or(&inquiry.meta.namespace);
        let is_wanted = |object: &&Value| {
            group_version(object.text("apiVersion")).0 == group_version(&wanted.api_version).0
                && (object.text("kind"), object.text("metadata.name")) == (&wanted.kind, &wanted.name)
                && ["", namespace].contains(&object.text("metadata.namespace"))
        };
        let found = documents.iter().map(|document| &document.value).rfind(is_wanted);
        found.cloned().ok_or_else(|| format!("the files hold no {} {}", wanted.kind, wanted.name))
    };
    inquiries(documents).map(|inquiry| answer(&inquiry, documents, source(&inquiry), at)).collect()
}

/// `-` stands for the namespace of a check that has none.
pub(crate) fn saved_status(
    namespace: &str,
    name: &str,
    reply: &Value,
    documents: &[Document],
    at: Timestamp,
) -> Result<Option<Vec<Object>>, String> {
    let namespace = if namespace == "-" { "" } else { namespace };
    let mut named = inquiries(documents).filter(|it| it.meta.namespace == namespace && it.meta.name == name);
    Ok(named.find_map(|inquiry| {
        let source = match inquiry.place() {
            Ok(Place::Object(_)) => return None,
            Ok(Place::Prometheus(..)) => samples(reply),
            _ => Ok(reply.clone()),
        };
        Some(vec![answer(&inquiry, documents, source, at)])
    }))
}
