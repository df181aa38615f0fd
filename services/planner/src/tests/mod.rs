mod audit;
mod backtest;
mod core;
mod export;
mod fixture;
mod service;
mod shared;
