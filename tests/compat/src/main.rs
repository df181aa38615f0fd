//! Today's code against what release fae9b55 wrote. README.md describes the corpus.

mod bus;
mod corpus;
mod coverage;
mod exports;
mod folders;
mod interface;
mod json;
mod manifest;
mod mutation;
mod on_call;
mod proto_api;
mod replay;
mod report;
mod routing;
mod rules;
mod schema;
