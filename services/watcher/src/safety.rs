//! Asks each SafetyCheck at its own pace.

use std::collections::BTreeMap;
use std::time::Duration;

use salve_adapters::api::Api;
use salve_adapters::doctor::Note;
use salve_adapters::safety::{Inquiry, Reader};
use salve_proto::Timestamp;
use salve_proto::wire::safety::{self, Answer, Says};
use salve_proto::wire::{Body, Kind, Object, qualified};

use crate::poller::Poller;
use crate::seen::Seen;

#[derive(Clone, PartialEq)]
pub(crate) struct Source {
    inquiry: Inquiry,
    home: String,
}

#[derive(Default)]
pub(crate) struct Answers {
    last: Option<Answer>,
}

impl Poller for Answers {
    type Source = Source;
    const IS_AWAITED: bool = false;

    fn sources(seen: &Seen) -> BTreeMap<String, Source> {
        let checks = [Kind::SafetyCheck, Kind::ClusterSafetyCheck]
            .into_iter()
            .flat_map(|kind| seen.with_origin(kind.as_str()));
        let inquiries = checks.filter_map(|(object, origin)| Inquiry::of(object, origin));
        inquiries
            .map(|inquiry| (inquiry.meta.key().to_string(), Source { inquiry, home: seen.home.clone() }))
            .collect()
    }

    fn interval(source: &Source) -> Duration {
        Duration::from(source.inquiry.check.every).max(Duration::from_secs(1))
    }

    async fn poll(&mut self, api: &Api, Source { inquiry, home }: &Source) -> Vec<Object> {
        let mut answer = Reader { api, home, inquiry }.ask().await;
        if let Some(last) =
            self.last.take().filter(|last| (last.says, last.version) == (answer.says, answer.version))
        {
            answer.since = last.since;
        }
        vec![self.last.insert(answer).clone().to(&inquiry.meta)]
    }

    fn unreadable(&self, Source { inquiry, .. }: &Source, cause: &str) -> Vec<Object> {
        vec![inquiry.answer(&[], Err(cause.to_owned()), Timestamp::now()).to(&inquiry.meta)]
    }

    fn note(object: &Object) -> Option<Note> {
        let Body::Safety(body) = &object.body else { return None };
        let safety::Object::Answer(Answer { says, reason, .. }) = &**body else { return None };
        let (kind, name) = object.meta.name.split_once('/')?;
        let check = format!("{kind} {}", qualified(&object.meta.namespace, name));
        Some(match says {
            Says::Yes => Note::ok("safety", check, "says yes"),
            Says::No => Note::warning("safety", check, format!("says no: {reason}")),
            Says::Nothing => Note::error("safety", check, format!("has no answer: {reason}")),
        })
    }
}
