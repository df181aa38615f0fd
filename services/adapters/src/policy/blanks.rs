//! A blank value reads as an absent one, and is what an unset template variable leaves.

use serde_json::Value;

use crate::strict::Invalid;

/// Fields that allow more when they are absent. One of a group may be blank while another has a value.
const BRAKES: [&[&str]; 12] = [
    &["maxUnhealthy", "minHealthy", "unhealthyRange"],
    &["minAvailable", "maxUnavailable"],
    &["triggerIf"],
    &["unhealthyLessThanOrEqualTo", "unhealthyInRange"],
    &["selector"],
    &["matchLabels", "matchExpressions"],
    &["maxInFlight"],
    &["clusters"],
    &["mode"],
    &["modes"],
    &["evictions"],
    &["etcd"],
];

pub(crate) fn refuse(value: &Value, path: &str) -> Result<(), Invalid> {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        refuse(item, &format!("{path}[{index}]"))?;
    }
    for (key, child) in value.as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        let group = BRAKES.into_iter().find(|group| group.contains(&key.as_str()));
        if group.is_some_and(|group| group.iter().all(|name| value[name].is_null())) {
            return Err(Invalid::new(path, "is blank, which would lift a limit; give a value, or remove it"));
        }
        // Labels are the user's own names.
        if key != "matchLabels" {
            refuse(child, &path)?;
        }
    }
    Ok(())
}
