//! Compares JSON that may have grown.

use serde_json::Value;

/// Today's value is the frozen one, except that its objects may have more keys.
#[track_caller]
pub fn assert_kept(what: &str, frozen: &Value, today: &Value) {
    assert!(is_kept(frozen, today), "{what} was\n{frozen}\nand is now\n{today}");
}

fn is_kept(frozen: &Value, today: &Value) -> bool {
    match (frozen, today) {
        (Value::Object(frozen), Value::Object(today)) => {
            frozen.iter().all(|(key, old)| today.get(key).is_some_and(|new| is_kept(old, new)))
        }
        (Value::Array(frozen), Value::Array(today)) => {
            frozen.len() == today.len() && frozen.iter().zip(today).all(|(old, new)| is_kept(old, new))
        }
        _ => frozen == today,
    }
}
