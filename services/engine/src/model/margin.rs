//! How much a database can still lose, for a person. No decision depends on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub struct Margin {
    /// `None` while it cannot be told.
    pub can_lose: Option<u32>,
    pub unit: &'static str,
    pub message: String,
    pub members: Vec<DatabaseMember>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DatabaseMember {
    pub name: String,
    /// As `explain` takes it. Absent for a member without a pod in this cluster.
    pub target: Option<String>,
    pub node: Option<String>,
    pub state: String,
    /// It serves, and is neither reserved nor under repair.
    pub available: bool,
}

impl DatabaseMember {
    pub const PROMISED: &str = "reserved or under repair";
}
