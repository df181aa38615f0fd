//! Logs on standard error, and traces by OTLP.

use std::env;
use std::io::{self, Write};

use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::failure::{Failure, Result};
use crate::output::remark;

/// Libraries say much at `info` that is of no use to an operator.
const DEFAULT_FILTER: &str = "warn,salve=info";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Dropping it sends the spans that are still queued.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// The gRPC exporter needs a Tokio runtime to be current.
    pub fn start(service: &str, format: LogFormat) -> Result<Self> {
        let filter = EnvFilter::try_new(variable("SALVE_LOG").as_deref().unwrap_or(DEFAULT_FILTER))
            .map_err(|error| Failure::unusable(error).about("SALVE_LOG"))?;
        let logs = fmt::layer().with_writer(|| LogLines).with_ansi(false);
        let logs = match format {
            LogFormat::Text => logs.with_target(false).boxed(),
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let (exporter, unknown) = (
            exporter()?,
            named_exporters().into_iter().find(|name| !["otlp", "none"].contains(&name.as_str())),
        );
        let provider = exporter.map(|exporter| {
            SdkTracerProvider::builder()
                .with_resource(resource(service))
                .with_batch_exporter(exporter)
                .build()
        });
        let traces = provider.as_ref().map(|provider| {
            let own_spans = Targets::new().with_target("salve", Level::INFO);
            tracing_opentelemetry::layer().with_tracer(provider.tracer("salve")).with_filter(own_spans)
        });
        tracing_subscriber::registry().with(logs.with_filter(filter)).with(traces).init();
        if let Some(name) = unknown {
            tracing::warn!("OTEL_TRACES_EXPORTER: Salve exports by otlp only, and passes over {name:?}");
        }
        Ok(Self(provider))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn otlp_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// The standard has it a list, in any case, whose unknown names are passed over.
fn named_exporters() -> Vec<String> {
    let list = variable("OTEL_TRACES_EXPORTER").unwrap_or_default().to_lowercase();
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// Unlike the standard's default, nothing is sent anywhere unless the environment asks for it.
fn exporter() -> Result<Option<SpanExporter>> {
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let named = named_exporters();
    let wanted = if named.is_empty() {
        otlp_setting("ENDPOINT").is_some()
    } else {
        named.iter().any(|name| name == "otlp")
    };
    if disabled || !wanted {
        return Ok(None);
    }
    let builder = SpanExporter::builder();
    let exporter = match otlp_setting("PROTOCOL").map(|name| name.to_lowercase()).as_deref() {
        None | Some("http/protobuf") => builder.with_http().with_protocol(Protocol::HttpBinary).build(),
        Some("http/json") => builder.with_http().with_protocol(Protocol::HttpJson).build(),
        Some("grpc") => builder.with_tonic().build(),
        Some(other) => {
            let cause = format!("{other:?} is not http/protobuf, http/json or grpc");
            return Err(Failure::unusable(cause).about("OTEL_EXPORTER_OTLP_PROTOCOL"));
        }
    };
    exporter.map(Some).map_err(|error| Failure::unusable(error).about("OTEL_EXPORTER_OTLP_*"))
}

fn resource(service: &str) -> Resource {
    let resource =
        Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|pairs| pairs.contains("service.name="));
    if named { resource } else { resource.with_service_name(service.to_owned()) }.build()
}

/// Takes one whole log line per write, and keeps a cluster's text from forging another.
struct LogLines;

impl Write for LogLines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        remark(String::from_utf8_lossy(line).trim_end_matches('\n'));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
