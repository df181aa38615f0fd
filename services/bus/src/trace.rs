use std::collections::HashMap;

use async_nats::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADERS: [&str; 2] = ["traceparent", "tracestate"];
/// What W3C Trace Context asks to be carried.
const MAX_HEADER_BYTES: usize = 512;

/// A W3C trace context. It is empty while tracing is off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace(HashMap<String, String>);

#[derive(Clone, Debug)]
pub struct Traced<T> {
    pub message: T,
    pub trace: Trace,
}

impl Trace {
    pub fn of(span: &Span) -> Self {
        let mut fields = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut fields);
        fields.retain(|_, value| !value.is_empty());
        Self(fields)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Makes `span`, which has not been entered yet, a child of this context.
    pub fn adopt(&self, span: &Span) {
        if !self.is_empty() {
            // It fails only where this process exports no spans.
            let _ = span.set_parent(TraceContextPropagator::new().extract(&self.0));
        }
    }

    pub(crate) fn to_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.0 {
            headers.insert(name.as_str(), async_nats::HeaderValue::from_lossy(value));
        }
        headers
    }

    pub(crate) fn from_headers(headers: Option<&HeaderMap>) -> Self {
        let field = |name: &str| {
            let value = headers?.get(name)?.as_str();
            (value.len() <= MAX_HEADER_BYTES).then(|| (name.to_owned(), value.to_owned()))
        };
        Self(HEADERS.into_iter().filter_map(field).collect())
    }
}
