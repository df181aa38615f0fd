//! The HTTP API, the web page in a real browser, and a real Alertmanager.

mod alerts;
mod api;
pub mod browser;
mod demo;
mod large_fleet;
mod page;
