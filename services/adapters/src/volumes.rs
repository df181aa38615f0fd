//! Claims and volumes.

use crate::Watched;

pub(crate) const KINDS: &[Watched] = &[];
