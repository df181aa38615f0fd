//! Whether others' evictions reach the gate. Its ways out are easy to forget.

use serde_json::Value;

use super::note::Note;
use crate::api::{Api, CONFIG_MAP, Scope};
use crate::json::Json;
use crate::policy::brake::{BRAKE_NAME, opens_gate};
use crate::resource::Resource;

const WEBHOOKS: Resource = Resource::new(
    "admissionregistration.k8s.io",
    "v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    false,
);
const WEBHOOK_NAME: &str = "gate.salve.dev";

/// It says nothing of what these credentials may not read: Salve itself has no right to webhooks.
pub(super) async fn notes(api: &Api, home: &str) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut found = None;
    let mut visit = |object: Value| {
        if object.items("webhooks").iter().any(|webhook| webhook.text("name") == WEBHOOK_NAME) {
            found = Some(object.text("metadata.name").to_owned());
        }
    };
    if api.list_each(&WEBHOOKS, &Scope::default(), &mut visit).await.is_ok() {
        notes.push(match found {
            Some(name) => Note::ok("gate", name, "puts evictions to the gate"),
            None => Note::ok(
                "gate",
                api.context(),
                "is off: it has no webhook, so others' drains do not ask Salve",
            ),
        });
    }
    if matches!(api.get(&CONFIG_MAP, home, BRAKE_NAME).await, Ok(Some(it)) if opens_gate(it.text("data.gate")))
    {
        notes.push(Note::warning(
            "gate",
            format!("ConfigMap {home}/{BRAKE_NAME}"),
            "has opened the gate, so every eviction is admitted",
        ));
    }
    notes
}
