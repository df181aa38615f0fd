//! The HTTP API, the web page in a real browser, and a real Alertmanager.

mod access;
mod alerts;
mod api;
pub mod browser;
mod demo;
mod fleet;
mod large_fleet;
mod page;
mod present;
mod tls;
