//! Builds the guests that probe the sandbox.

fn main() {
    // For the test of what a build says without the WebAssembly target.
    println!("cargo::rustc-env=BUILD_SCRIPT={}", std::env::current_exe().expect("a program has a path").display());
    println!("cargo::rerun-if-changed=probe");
    taskstore_precompile::embed(
        &taskstore_precompile::Source::Examples("taskstore-probe"),
        &["probe_files", "probe_network"],
    );
}
