//! Builds the component that this crate embeds.

use std::path::Path;

use taskstore_precompile::{Source, embed};

fn main() {
    // Cargo adds this file when it packages a crate, which then has the component but not its source.
    let source = if Path::new("Cargo.toml.orig").exists() {
        println!("cargo::rerun-if-changed=prebuilt");
        Source::Prebuilt(Path::new("prebuilt"))
    } else {
        for input in ["guest", "wit", "Cargo.toml", "Cargo.lock"] {
            println!("cargo::rerun-if-changed=../../{input}");
        }
        Source::Library("taskstore-component")
    };
    embed(&source, &["taskstore_component"]);
}
