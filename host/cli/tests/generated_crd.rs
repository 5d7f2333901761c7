//! The ControllerPlugin CRD in `crds/` is generated from the host's types.

use std::{env, fs};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crds/controllerplugins.yaml");

#[test]
fn the_committed_crd_is_fresh() {
    let generated = windlass_authoring::documents::to_yaml(&windlass_core::crd::definition::crd());
    if env::var_os("WINDLASS_UPDATE_CRD").is_some() {
        fs::write(FILE, &generated).unwrap();
    }
    assert!(fs::read_to_string(FILE).unwrap() == generated, "the CRD is out of date; run `make host-crd`");
}
