use std::ops::Deref;
use std::sync::Arc;

use salve_proto::wire::Object;
use serde::{Deserialize, Serialize};

/// An object, with the journal position at which it last changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub object: Arc<Object>,
    pub seq: u64,
}

impl Deref for Seen {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}
