//! Effects.

use salve_proto::wire::volumes::Effect;

use crate::{Context, Stop};

pub(crate) async fn apply(_cx: &Context<'_>, _effect: &Effect) -> Result<String, Stop> {
    Err(Stop::Refused("not supported yet".to_owned()))
}
