//! Builds the component that this crate embeds.

fn main() {
    for input in ["guest", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }
    taskstore_precompile::embed("taskstore-component", &["taskstore_component"]);
}
