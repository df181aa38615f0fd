//! Today's code against what release fae9b55 wrote. README.md describes the corpus.

mod corpus;
mod exports;
mod replay;
