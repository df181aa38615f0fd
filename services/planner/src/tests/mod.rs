mod audit;
mod backtest;
mod core;
mod export;
mod fixture;
mod golden;
mod service;
mod shared;
