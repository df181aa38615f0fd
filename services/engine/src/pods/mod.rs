use salve_proto::wire::Subject;
use serde::{Deserialize, Serialize};

use crate::playbook::{Assessment, Rules};
use crate::view::View;

#[derive(Default, Serialize, Deserialize)]
pub struct Pods {}

impl Rules for Pods {
    fn assess(&self, _: &Subject, _: &View) -> Assessment {
        Assessment::default()
    }
}
