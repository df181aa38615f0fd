use salve_proto::wire::Subject;
use serde::{Deserialize, Serialize};

use crate::playbook::{Assessment, Rules};
use crate::view::View;

#[derive(Default, Serialize, Deserialize)]
pub struct Fdb {}

impl Rules for Fdb {
    fn assess(&self, _: &Subject, _: &View) -> Assessment {
        Assessment::default()
    }
}

impl crate::playbook::Database for Fdb {
    fn veto(&self, _: &crate::playbook::Step, _: &View) -> Option<crate::playbook::Hold> {
        None
    }
}
