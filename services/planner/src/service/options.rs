use std::path::PathBuf;

use salve_proto::wire::Input;

use super::retention::Retention;

#[derive(Clone, Debug)]
pub struct Options {
    pub data_dir: PathBuf,
    pub fleet: String,
    /// Recorded after each takeover: the mode, and the policies from files.
    pub opening: Vec<Input>,
    pub retention: Retention,
    /// Copy the local journal to JetStream if nothing was ever written there, where that would else be a halt.
    pub seed_stream: bool,
}

impl Default for Options {
    fn default() -> Self {
        let (data_dir, opening, retention) = Default::default();
        Self { data_dir, fleet: "default".into(), opening, retention, seed_stream: false }
    }
}
