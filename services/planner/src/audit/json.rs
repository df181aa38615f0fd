pub(super) fn to_json(value: &(impl serde::Serialize + std::fmt::Debug)) -> serde_json::Value {
    // JSON has no maps whose keys are not text.
    serde_json::to_value(value).unwrap_or_else(|_| format!("{value:?}").into())
}
