//! Bytes to JSON values, within limits.

use std::cell::LazyCell;
use std::io::Read;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error as YamlError, UserMessageFormatter};

use super::document::Document;
use super::lines::{OUTLINED_BYTES_MAX, Source};
use super::text::as_utf8;
use super::weight::{WEIGHT_A_BYTE_MAX, WEIGHT_MAX, Weight};
use super::yaml::{ALIAS_BYTES_MAX, ALIAS_VALUES_MAX, DOCUMENTS_MAX, YAML_DEPTH_MAX, yaml_options};
use crate::json::Json;
use crate::problem::Problem;

/// However such a text is written, its values fit the limit on memory.
const STATUS_BYTES_MAX: usize = 64 << 20;

/// Every object in one file's bytes.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Document>, Problem> {
    let mut room = WEIGHT_MAX;
    parse_within(name, bytes, &mut room)
}

/// Takes from `room` the memory that the objects need.
pub(super) fn parse_within(name: &str, bytes: &[u8], room: &mut usize) -> Result<Vec<Document>, Problem> {
    let text = decode(name, bytes)?;
    let (text, lines_above) = skip_kubectl_warnings(&text);
    // Only a text that may not fit is read twice.
    if text.len().saturating_mul(WEIGHT_A_BYTE_MAX) > *room {
        let weights = values::<Weight>(name, text, lines_above)?;
        room.checked_sub(weights.iter().map(|(Weight(it), _)| it).sum()).ok_or_else(|| too_heavy(name))?;
    }
    let mut documents = Vec::new();
    let whole = LazyCell::new(|| Arc::new(Source::new(name, text, lines_above)));
    for (index, (value, own_text)) in values::<Value>(name, text, lines_above)?.into_iter().enumerate() {
        let (source, index) = match own_text {
            Some((own, lines_above)) => (Arc::new(Source::new(name, own, lines_above)), 0),
            None => (whole.clone(), index),
        };
        flatten(value, &source, format!("[{index}]"), &mut documents)?;
    }
    let values: usize = documents.iter().map(|it| Weight::deserialize(&it.value).unwrap_or_default().0).sum();
    let outline = if text.len() <= OUTLINED_BYTES_MAX { values } else { 0 };
    *room = room.checked_sub(text.len() + values + outline).ok_or_else(|| too_heavy(name))?;
    Ok(documents)
}

fn too_heavy(name: &str) -> Problem {
    let limit = WEIGHT_MAX >> 30;
    Problem::in_file(
        name,
        None,
        format!("with this file, the objects would take more than the limit of {limit} GiB of memory"),
    )
}

/// The JSON object in a command's output, past the warnings and prompts around it.
pub fn parse_status(name: &str, bytes: &[u8]) -> Result<Value, Problem> {
    let text = decode(name, bytes)?;
    if text.len() > STATUS_BYTES_MAX {
        return Err(Problem::in_file(
            name,
            None,
            format!("larger than the limit of {} MiB for a status", STATUS_BYTES_MAX >> 20),
        ));
    }
    let above = text.split_inclusive('\n').take_while(|line| !line.trim_start().starts_with('{'));
    let (start, lines_above) = above.fold((0, 0), |(bytes, lines), line| (bytes + line.len(), lines + 1));
    match serde_json::Deserializer::from_str(&text[start..]).into_iter().next() {
        Some(value) => value.or_else(|error| {
            super::shell::parse(&text[start..]).ok_or_else(|| json_problem(name, lines_above, &error))
        }),
        None => Err(Problem::in_file(name, None, "no line starts a JSON object")),
    }
}

fn decode(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let not_text = |before: &[u8]| {
        let line = count_lines(&String::from_utf8_lossy(before)) + 1;
        Problem::in_file(name, Some(line), "this is not UTF-8 text; save the file as UTF-8")
    };
    let mut utf8 = Vec::with_capacity(bytes.len());
    as_utf8(bytes).read_to_end(&mut utf8).map_err(|error| Problem::in_file(name, None, error))?;
    let text = String::from_utf8(utf8)
        .map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
    if let Some(at) = text.find('\0') {
        return Err(not_text(&text.as_bytes()[..at]));
    }
    // Files that were joined keep their byte-order marks.
    Ok(if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n") } else { text })
}

fn count_lines(text: &str) -> u64 {
    text.bytes().filter(|byte| *byte == b'\n').count() as u64
}

/// `kubectl get ... > file 2>&1` puts deprecation warnings above the objects.
fn skip_kubectl_warnings(text: &str) -> (&str, u64) {
    let warnings = text.split_inclusive('\n').take_while(|line| line.starts_with("Warning: "));
    let (above, rest) = text.split_at(warnings.map(str::len).sum());
    (rest, count_lines(above))
}

/// A JSON value comes with its own text, and the number of lines above that.
type Located<'t, T> = (T, Option<(&'t str, u64)>);

fn values<'t, T: DeserializeOwned>(
    name: &str,
    text: &'t str,
    lines_above: u64,
) -> Result<Vec<Located<'t, T>>, Problem> {
    if text.trim_start().starts_with(['{', '[']) {
        // YAML's flow style starts the same way.
        json_values(name, text, lines_above)
            .or_else(|error| yaml_values(name, text, lines_above).or(Err(error)))
    } else {
        yaml_values(name, text, lines_above)
    }
}

fn json_values<'t, T: DeserializeOwned>(
    name: &str,
    text: &'t str,
    first_lines_above: u64,
) -> Result<Vec<Located<'t, T>>, Problem> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let (mut values, mut start, mut lines_above) = (Vec::new(), 0, first_lines_above);
    while let Some(value) = stream.next() {
        let value = value.map_err(|error| json_problem(name, first_lines_above, &error))?;
        if values.len() == DOCUMENTS_MAX {
            return Err(Problem::in_file(name, None, too_many_documents()));
        }
        let slice = &text[start..stream.byte_offset()];
        values.push((value, Some((slice, lines_above))));
        (start, lines_above) = (stream.byte_offset(), lines_above + count_lines(slice));
    }
    Ok(values)
}

fn too_many_documents() -> String {
    format!("it has more than the limit of {DOCUMENTS_MAX} documents; a List counts as one")
}

fn json_problem(name: &str, lines_above: u64, error: &serde_json::Error) -> Problem {
    let text = error.to_string();
    let message = match without_position(&text) {
        "recursion limit exceeded" => "nested deeper than the limit of 128 levels".to_owned(),
        cause => format!("not valid JSON: {cause}"),
    };
    Problem::in_file(name, Some(lines_above + error.line() as u64), message)
}

fn without_position(message: &str) -> &str {
    message.split_once(" at line ").map_or(message, |(cause, _)| cause)
}

fn yaml_values<'t, T: DeserializeOwned>(
    name: &str,
    text: &str,
    lines_above: u64,
) -> Result<Vec<Located<'t, T>>, Problem> {
    let values: Vec<T> =
        serde_saphyr::from_str_multiple_with_options(text, yaml_options(text)).map_err(|error| {
            Problem::in_file(name, error.location().map(|at| lines_above + at.line()), yaml_cause(&error))
        })?;
    Ok(values.into_iter().map(|value| (value, None)).collect())
}

fn yaml_cause(error: &YamlError) -> String {
    let too_deep = || format!("nested deeper than the limit of {YAML_DEPTH_MAX} levels");
    match error {
        YamlError::AliasError { error, .. } => yaml_cause(error),
        YamlError::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        YamlError::Budget { breach: BudgetBreach::ScalarBytes { .. }, .. } => {
            format!("aliases expand to more than the limit of {} MiB", ALIAS_BYTES_MAX >> 20)
        }
        YamlError::Budget { breach: BudgetBreach::Documents { .. }, .. } => too_many_documents(),
        YamlError::UnsupportedTag { .. } => {
            "YAML takes what starts with ! for a tag; put the value in quotes".to_owned()
        }
        YamlError::AliasReplayLimitExceeded { .. }
        | YamlError::Budget { breach: BudgetBreach::Events { .. }, .. } => {
            format!("aliases expand to more than the limit of {ALIAS_VALUES_MAX} values")
        }
        _ => match without_position(&error.render_with_formatter(&UserMessageFormatter)) {
            // The scanner's own limit on brackets, which it meets while it looks ahead.
            cause if cause.starts_with("recursion limit exceeded") => too_deep(),
            cause => format!("not valid YAML: {cause}"),
        },
    }
}

fn flatten(value: Value, source: &Arc<Source>, root: String, out: &mut Vec<Document>) -> Result<(), Problem> {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for (index, item) in items.into_iter().enumerate() {
                flatten(item, source, format!("{root}[{index}]"), out)?;
            }
        }
        Value::Object(_) if value.text("kind").ends_with("List") && value.get("items").is_some() => {
            flatten(items_of(value), source, format!("{root}.items"), out)?;
        }
        // kubectl writes a List's kind last.
        Value::Object(_) if value["items"].is_array() && value["apiVersion"] == "v1" => {
            let message = "these items lack `kind: List`; was the file cut short?";
            return Err(Problem::in_file(&source.name, source.line(&format!("{root}.kind")), message));
        }
        Value::Object(_) => out.push(Document::new(value, source.clone(), root)),
        _ => {
            let message = "expected Kubernetes objects, as `kubectl get -o yaml` or `-o json` prints them";
            return Err(Problem::in_file(&source.name, source.line(&root), message));
        }
    }
    Ok(())
}

/// The API server's own lists, such as a NodeList, leave the type off their items.
fn items_of(mut list: Value) -> Value {
    let mut items = list["items"].take();
    let kind = list.text("kind").trim_end_matches("List");
    for item in items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        if !kind.is_empty() {
            item.entry("kind").or_insert_with(|| kind.into());
            item.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
        }
    }
    items
}
