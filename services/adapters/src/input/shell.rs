//! What MongoDB's shells print for a reply: JavaScript, with bare keys and calls such as `ISODate('…')`.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::{Value, json};

use crate::json::integer;

const CALL: &str = "$call";

/// The first object in `text`, as extended JSON.
pub(super) fn parse(text: &str) -> Option<Value> {
    let mut value = serde_json::from_str(&to_json(text)?).ok()?;
    resolve_calls(&mut value);
    Some(value)
}

/// `Name(a, b)` becomes `{"$call": ["Name", [a, b]]}`.
fn to_json(text: &str) -> Option<String> {
    let is_word = |c: &char| c.is_alphanumeric() || "_$.+-".contains(*c);
    let (mut rest, mut json, mut depth) = (text.trim_start().chars().peekable(), String::new(), 0_usize);
    loop {
        match rest.next()? {
            quote @ ('"' | '\'' | '`') => copy_string(quote, &mut rest, &mut json)?,
            first if is_word(&first) => {
                let word: String =
                    std::iter::once(first).chain(std::iter::from_fn(|| rest.next_if(is_word))).collect();
                match rest.peek() {
                    Some('(') => json += &format!("{{\"{CALL}\":[\"{word}\","),
                    Some(':') => json += &format!("\"{word}\""),
                    _ => json += &word,
                }
            }
            '(' => json.push('['),
            ')' => json += "]]}",
            other => {
                json.push(other);
                depth = (depth + usize::from(other == '{')).checked_sub(usize::from(other == '}'))?;
                if depth == 0 {
                    return Some(json);
                }
            }
        }
    }
}

fn copy_string(quote: char, rest: &mut Peekable<Chars>, json: &mut String) -> Option<()> {
    json.push('"');
    loop {
        match rest.next()? {
            end if end == quote => break,
            '"' => *json += "\\\"",
            '\\' => match rest.next()? {
                quoted @ ('\'' | '`') => json.push(quoted),
                escaped => json.extend(['\\', escaped]),
            },
            other => json.push(other),
        }
    }
    json.push('"');
    Some(())
}

fn resolve_calls(value: &mut Value) {
    if let Some(call) = value.get(CALL) {
        let (first, second) = (&call[1][0], &call[1][1]);
        *value = match call[0].as_str().unwrap_or_default() {
            "ISODate" => json!({"$date": first}),
            "ObjectId" => json!({"$oid": first}),
            "Timestamp" if first.is_object() => json!({"$timestamp": first}),
            "Timestamp" => json!({"$timestamp": {"t": first, "i": second}}),
            "Long" | "NumberLong" | "NumberInt" | "Int32" => json!(integer(first)),
            // Such as the binary signature of the cluster time, which no rule reads.
            _ => Value::Null,
        };
    } else if let Value::Object(fields) = value {
        for field in fields.values_mut() {
            resolve_calls(field);
        }
    } else if let Value::Array(items) = value {
        for item in items {
            resolve_calls(item);
        }
    }
}
