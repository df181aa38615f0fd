//! Requests for external remediation, as the watcher shows them.

use salve_proto::Name;
use salve_proto::wire::machines::Template;
use salve_proto::wire::{Body, Kind, Meta};

use crate::state::world::{Cluster, Seen};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub object: &'a Seen,
    pub namespace: &'a str,
    /// The name of its Machine or Node.
    pub target: &'a str,
    pub template: Option<&'a Name>,
    pub failed: bool,
    pub succeeded: bool,
    by_salve: bool,
    api_version: &'a Name,
    trouble: Option<&'a Name>,
}

/// The namespace of a request, and the name of its Machine or Node.
pub fn addressee(request: &Meta) -> Option<(&str, &str)> {
    Some((request.name.split_once('/')?.0, request.name.rsplit_once('/')?.1))
}

/// Those that Salve made and has not withdrawn.
pub fn marked_requests(cluster: &Cluster) -> impl Iterator<Item = Request<'_>> {
    let all = cluster.objects.all(Kind::Remediation).filter_map(Request::of);
    all.filter(|request| request.by_salve && request.object.meta.deleting.is_none())
}

impl<'a> Request<'a> {
    pub fn of(object: &'a Seen) -> Option<Self> {
        let Body::Remediation { failed, succeeded, template, by_salve, api_version, trouble } = &object.body
        else {
            return None;
        };
        let (namespace, target) = addressee(&object.meta)?;
        let (template, failed, succeeded, by_salve) = (template.as_ref(), *failed, *succeeded, *by_salve);
        let trouble = trouble.as_ref();
        Some(Self { object, namespace, target, template, failed, succeeded, by_salve, api_version, trouble })
    }

    /// A sentence on why it did not help, if its remediator says.
    pub fn complaint(self) -> Option<String> {
        let (kind, words) = (&self.object.meta.namespace, self.trouble?.trim_end_matches('.'));
        let from = self.template.map(|name| format!(" from {name}")).unwrap_or_default();
        Some(format!("The {kind}{from} reports: {words}."))
    }

    /// Enough of its template to withdraw it by.
    pub fn to_template(self) -> Template {
        Template {
            api_version: self.api_version.clone(),
            kind: format!("{}Template", self.object.meta.namespace).into(),
            namespace: self.namespace.into(),
            name: self.template.cloned().unwrap_or_default(),
        }
    }
}
