//! The HTTP API, the web page in a real browser, and a real Alertmanager.

mod alerts;
mod api;
mod browser;
mod demo;
mod large_fleet;
mod page;
