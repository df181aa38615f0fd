//! A model of FoundationDB.
