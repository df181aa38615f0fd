//! What each fuzz target checks. It is a library so that the stable toolchain builds and lints it with the rest.

pub mod codec;
pub mod fields;
pub mod manifests;
pub mod mongodb;
pub mod status;

#[test]
fn every_seed_passes_every_check() {
    let seeds = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).unwrap();
    for seed in seeds {
        let text = std::fs::read_to_string(seed.unwrap().path()).unwrap();
        fields::check(&text);
        for check in [codec::check, manifests::check, mongodb::check, status::check] {
            check(text.as_bytes());
        }
    }
}
