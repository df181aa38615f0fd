//! A SafetyCheck as the watcher carries it out: where it may look, and what it makes of what it finds.

use salve_proto::kinds::safety::{HttpSource, ObjectSource, SafetyCheckSpec, Source};
use salve_proto::wire::safety::{Answer, Check, Roster, Says};
use salve_proto::wire::{Kind, Meta};
use salve_proto::{Span, Timestamp};
use serde_json::{Value, json};
use url::Url;

use super::check::check;
use super::expression::{Expression, Facts};
use crate::hooks::address::web_address;
use crate::input::document::Document;
use crate::json::Json;
use crate::problem::Problem;
use crate::strict::{self, Invalid};
use crate::{meta, pods};

const REASON_CHARACTERS_MAX: usize = 300;
const BORROWS_REACH: &str = "is for a ClusterSafetyCheck or a --policy file. An object in a namespace may ask only its own \
    members, by port and path, and read only objects of that namespace";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    File,
    Cluster,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inquiry {
    pub meta: Meta,
    pub check: Check,
    pub(super) spec: SafetyCheckSpec,
    /// Whoever wrote it may be trusted with one namespace alone.
    pub(super) is_confined: bool,
}

pub(super) enum Place<'a> {
    Object(&'a ObjectSource),
    Url(Url, &'a HttpSource),
    Members(u16, &'a HttpSource),
    Prometheus(Url, Option<&'a str>),
}

impl Inquiry {
    /// `None` for any other object, and for a check that the planner could not be told of either.
    pub fn of(object: &Value, origin: Origin) -> Option<Self> {
        let kind = [Kind::SafetyCheck, Kind::ClusterSafetyCheck]
            .into_iter()
            .find(|kind| kind.as_str() == object.text("kind"))?;
        let (spec, read) = (strict::spec(object).ok()?, meta::of(kind, object));
        let meta = Meta::new(kind, if kind == Kind::SafetyCheck { &read.namespace } else { "" }, &read.name);
        Some(Self {
            meta,
            check: check(&spec).ok()?,
            spec,
            is_confined: kind == Kind::SafetyCheck && origin == Origin::Cluster,
        })
    }

    /// Whatever keeps it from ever saying yes.
    pub(crate) fn fault(&self) -> Option<Invalid> {
        self.place().err().or_else(|| self.expressions().err())
    }

    pub(super) fn place(&self) -> Result<Place<'_>, Invalid> {
        if !(Span::seconds(1)..=Span::minutes(5)).contains(&self.check.every) {
            return Err(Invalid::new("spec.every", "must be from 1s to 5m"));
        }
        if self.meta.kind == Kind::SafetyCheck && !self.spec.namespaces.is_empty() {
            return Err(Invalid::new("spec.namespaces", "is for a ClusterSafetyCheck"));
        }
        match &self.spec.source {
            Source { object: Some(object), http: None, prometheus: None, .. } => self.object(object),
            Source { object: None, http: Some(http), prometheus: None, .. } => self.http(http),
            Source { object: None, http: None, prometheus: Some(prometheus), .. } => {
                let field = "spec.source.prometheus";
                let mut url = self.url(&format!("{field}.url"), &prometheus.url)?;
                if prometheus.query.trim().is_empty() {
                    return Err(Invalid::new(format!("{field}.query"), "is empty"));
                }
                url.set_path(&format!("{}/api/v1/query", url.path().trim_end_matches('/')));
                url.query_pairs_mut().append_pair("query", &prometheus.query);
                Ok(Place::Prometheus(url, prometheus.secret_name.as_deref()))
            }
            _ => Err(Invalid::new("spec.source", "give exactly one of object, http and prometheus")),
        }
    }

    fn object<'a>(&self, object: &'a ObjectSource) -> Result<Place<'a>, Invalid> {
        if object.kind == "Secret" {
            return Err(Invalid::new(
                "spec.source.object.kind",
                "a Secret cannot be a source, since a reason is kept in the journal",
            ));
        }
        if self.is_confined && object.namespace.as_ref().is_some_and(|other| self.meta.namespace != *other) {
            return Err(Invalid::new("spec.source.object.namespace", BORROWS_REACH));
        }
        Ok(Place::Object(object))
    }

    fn http<'a>(&self, http: &'a HttpSource) -> Result<Place<'a>, Invalid> {
        match (&http.url, http.port) {
            (Some(url), None) if http.path.is_none() && !http.https => {
                Ok(Place::Url(self.url("spec.source.http.url", url)?, http))
            }
            (None, Some(_)) if http.path.as_ref().is_some_and(|path| !path.starts_with('/')) => {
                Err(Invalid::new("spec.source.http.path", "must begin with /"))
            }
            (None, Some(port)) => Ok(Place::Members(port, http)),
            _ => Err(Invalid::new("spec.source.http", "give either url, or port with path and https")),
        }
    }

    fn url(&self, field: &str, text: &str) -> Result<Url, Invalid> {
        if self.is_confined {
            return Err(Invalid::new(field, BORROWS_REACH));
        }
        web_address(text).map_err(|cause| Invalid::new(field, cause))
    }

    fn expressions(&self) -> Result<(Expression, Option<Expression>), Invalid> {
        let compile = |field, text| Expression::compile(text).map_err(|cause| Invalid::new(field, cause));
        let hint = |fault: Invalid| Invalid {
            message: format!("{}. Write a fixed text as '\"like this\"'", fault.message),
            ..fault
        };
        let reason = self.spec.reason.as_deref().map(|text| compile("spec.reason", text).map_err(hint));
        Ok((compile("spec.safeWhen", &self.spec.safe_when)?, reason.transpose()?))
    }

    pub(super) fn has_member(&self, pod: &Value) -> bool {
        self.check.selects(&self.meta, &meta::of(Kind::Pod, pod)) && !pods::pod(pod).is_finished()
    }

    /// `members` must have been listed before `source` was read.
    pub fn answer(&self, members: &[Value], source: Result<Value, String>, now: Timestamp) -> Answer {
        let mut roster = Roster::default();
        for pod in members {
            roster.toggle(&meta::of(Kind::Pod, pod), &pods::pod(pod));
        }
        let judged = match self.fault() {
            Some(fault) => Err(fault.to_string()),
            None => source.and_then(|source| self.judge(&Facts { source: &source, members, now })),
        };
        let (says, reason) = judged.unwrap_or_else(|cause| (Says::Nothing, cause));
        let reason =
            Vec::from_iter(reason.split_whitespace()).join(" ").chars().take(REASON_CHARACTERS_MAX).collect();
        Answer { says, reason, since: now, version: self.check.version, members: roster }
    }

    fn judge(&self, facts: &Facts) -> Result<(Says, String), String> {
        let (safe_when, reason) = self.expressions().map_err(|fault| fault.to_string())?;
        if safe_when.holds(facts).map_err(|cause| format!("safeWhen failed: {cause}"))? {
            return Ok((Says::Yes, String::new()));
        }
        let reason = match reason.map(|reason| reason.text(facts)) {
            Some(Ok(text)) => text,
            Some(Err(cause)) => format!("safeWhen is false, and reason failed: {cause}"),
            None => format!("this is false: {}", self.spec.safe_when),
        };
        Ok((Says::No, reason))
    }
}

/// A file may be meant for `kubectl apply`, where less is allowed.
pub(crate) fn problems(document: &Document) -> Vec<Problem> {
    let fault = |origin| Inquiry::of(&document.value, origin)?.fault();
    match (fault(Origin::File), fault(Origin::Cluster)) {
        (Some(fault), _) => vec![document.error(&fault.field, fault.message)],
        (None, Some(fault)) => vec![document.warning(&fault.field, fault.message)],
        (None, None) => Vec::new(),
    }
}

/// A reply to an instant query, as a list of `{labels, value}`.
pub(super) fn samples(reply: &Value) -> Result<Value, String> {
    let sample = |labels: &Value, pair: &Value| {
        let value =
            pair[1].as_str().and_then(|text| text.parse::<f64>().ok()).filter(|value| value.is_finite());
        Ok(
            json!({"labels": labels, "value": value.ok_or("the query gave a sample that is not a finite number")?}),
        )
    };
    match reply.text("data.resultType") {
        "scalar" => Ok(json!([sample(&json!({}), reply.at("data.result"))?])),
        "vector" if reply.items("data.result").is_empty() => Err("the query gave no samples".to_owned()),
        "vector" => reply.items("data.result").iter().map(|it| sample(&it["metric"], &it["value"])).collect(),
        "" => Err("the answer is not that of a Prometheus query".to_owned()),
        _ => Err("the query must give an instant vector or a scalar".to_owned()),
    }
}
