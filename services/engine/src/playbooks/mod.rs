//! What to do about each kind of target. No playbook imports another, and only the registry names them.

pub mod campaigns;
pub mod fdb;
pub mod fleet;
pub mod gate;
pub mod machines;
pub mod mongodb;
pub mod pods;
pub mod safety;
pub mod stuck;
