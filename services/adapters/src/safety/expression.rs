//! The CEL expressions of a SafetyCheck. Whoever may write one in a namespace must not be able to stop the watcher.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cel::{Context, Deadline, Env, IdedExpr, RuntimeOptions};
use salve_proto::Timestamp;
use serde_json::Value;

use crate::json::Json;
use crate::{meta, pods, strict};

const LENGTH_MAX: usize = 2048;
const DEPTH_MAX: u16 = 32;
const ITERATIONS_MAX: u64 = 100_000;
/// Each can double a text, and a loop can hand the result to the next.
const PLUS_SIGNS_MAX: usize = 8;
const TIME_LIMIT: Duration = Duration::from_millis(500);
/// The parser and the interpreter recurse on chains that the depth limit does not count. Few pages are ever touched.
const STACK_BYTES: usize = 256 << 20;
const VARIABLES: [&str; 3] = ["source", "members", "now"];
const TYPES: [&str; 9] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(
        RuntimeOptions::default().with_max_iterations(ITERATIONS_MAX).with_interrupt_check_frequency(1),
    );
    Arc::new(env)
});

pub(super) struct Expression(IdedExpr);

/// What an expression may read.
pub(super) struct Facts<'a> {
    pub source: &'a Value,
    pub members: &'a [Value],
    pub now: Timestamp,
}

impl Expression {
    pub fn compile(text: &str) -> Result<Self, String> {
        if text.len() > LENGTH_MAX {
            return Err(format!("is longer than the limit of {LENGTH_MAX} bytes"));
        }
        if text.matches('+').count() > PLUS_SIGNS_MAX {
            return Err(format!("has more than the limit of {PLUS_SIGNS_MAX} plus signs"));
        }
        on_large_stack(|| Self::parse(text))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = ENV.parser().max_recursion_depth(DEPTH_MAX).parse(text).map_err(|errors| {
            let first = errors.errors.first().map(|it| format!(" at {}:{}: {}", it.pos.0, it.pos.1, it.msg));
            format!("is not CEL{}", first.unwrap_or_default())
        })?;
        let references = parsed.references();
        if let Some(name) = references
            .variables()
            .into_iter()
            .filter(|it| !VARIABLES.contains(it) && !TYPES.contains(it))
            .min()
        {
            return Err(format!(
                "reads `{name}`, which is not defined; the nearest name is `{}`, and a text needs quotes",
                strict::nearest(name, &VARIABLES)
            ));
        }
        let is_unknown = |name: &&str| name.starts_with(char::is_alphabetic) && ENV.function(name).is_none();
        if let Some(name) = references.functions().into_iter().filter(is_unknown).min() {
            return Err(format!("calls `{name}`, which is no function of standard CEL"));
        }
        Ok(Self(parsed))
    }

    pub fn holds(&self, facts: &Facts) -> Result<bool, String> {
        match on_large_stack(|| self.evaluate(facts))? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(format!("it gives a {}, and must give true or false", other.type_of())),
        }
    }

    pub fn text(&self, facts: &Facts) -> Result<String, String> {
        match on_large_stack(|| self.evaluate(facts))? {
            cel::Value::String(text) => Ok(text.to_string()),
            other => Err(format!("it gives a {}, and must give a string", other.type_of())),
        }
    }

    fn evaluate(&self, facts: &Facts) -> Result<cel::Value, String> {
        let deadline = Deadline::after(TIME_LIMIT);
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_from_value("source", from_json(facts.source));
        context.add_variable_from_value("members", Vec::from_iter(facts.members.iter().map(member)));
        context.add_variable_from_value("now", timestamp(facts.now));

        context.set_interrupt(&deadline);
        context.resolve(&self.0).map_err(|error| error.to_string())
    }
}

fn on_large_stack<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_BYTES, work))).map_err(|_| "could not be run")?
}

/// The crate's own conversion makes a positive number a `uint`, which CEL will not add to an `int`.
fn from_json(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(from_json)).into(),
        Value::Object(fields) => {
            HashMap::<_, _>::from_iter(fields.iter().map(|(key, value)| (key.as_str(), from_json(value))))
                .into()
        }
    }
}

fn timestamp(time: Timestamp) -> cel::Value {
    time.to_string().parse().map_or(cel::Value::Null, cel::Value::Timestamp)
}

fn member(object: &Value) -> cel::Value {
    let (meta, pod) = (meta::of(salve_proto::wire::Kind::Pod, object), pods::pod(object));
    HashMap::<_, cel::Value>::from([
        ("name", meta.name.as_str().into()),
        ("node", object.text("spec.nodeName").into()),
        ("labels", HashMap::<_, _>::from_iter(meta.labels()).into()),
        ("ready", (pod.ready && meta.deleting.is_none()).into()),
        ("readySince", timestamp(pod.ready_since)),
    ])
    .into()
}
