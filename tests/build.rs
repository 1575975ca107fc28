//! Builds the guests that probe the sandbox.

fn main() {
    println!("cargo::rerun-if-changed=probe");
    taskstore_precompile::embed(
        &taskstore_precompile::Source::Examples("taskstore-probe"),
        &["probe_files", "probe_network"],
    );
}
