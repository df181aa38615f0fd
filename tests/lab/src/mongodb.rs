//! Real MongoDB replica sets.
