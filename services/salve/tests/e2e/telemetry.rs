//! Traces, metrics, logs and alerts.
