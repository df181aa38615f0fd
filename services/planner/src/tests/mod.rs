mod agents;
mod audit;
mod backtest;
mod core;
mod export;
mod fixture;
mod golden;
pub mod service;
mod shared;
