//! Builds the components that this crate embeds.

use std::env;
use std::path::Path;

use taskstore_precompile::{Source, embed};

fn main() {
    // Cargo adds this file when it packages a crate, which then has the component but not its source.
    let is_packaged = Path::new("Cargo.toml.orig").exists();
    for input in if is_packaged {
        &["prebuilt"][..]
    } else {
        &["../../guest", "../../wit", "../../Cargo.toml", "../../Cargo.lock"]
    } {
        println!("cargo::rerun-if-changed={input}");
    }
    let database = env::var_os("CARGO_FEATURE_POSTGRES").map(|_| "taskstore-database");
    for package in ["taskstore-component"].into_iter().chain(database) {
        let source = if is_packaged { Source::Prebuilt(Path::new("prebuilt")) } else { Source::Library(package) };
        embed(&source, &[&package.replace('-', "_")]);
    }
}
