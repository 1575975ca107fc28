//! For build scripts: builds a guest of this workspace and compiles it to native code, so that starting it later
//! costs no compilation and the host needs no compiler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use wasmtime::error::Context;
use wasmtime::{Config, Engine, Result, ensure};

const GUEST_TARGET: &str = "wasm32-wasip2";

/// Where a guest comes from.
pub enum Source<'a> {
    /// The library of this package of the workspace.
    Library(&'a str),
    /// The examples of this package of the workspace.
    Examples(&'a str),
    /// A folder that has it built already, as a published crate does.
    Prebuilt(&'a Path),
}

/// Leaves `NAME.wasm` and the precompiled `NAME.cwasm` in `OUT_DIR` for each of `artifacts`. If that fails, so does
/// the build.
pub fn embed(source: &Source<'_>, artifacts: &[&str]) {
    if let Err(error) = try_embed(source, artifacts) {
        format!("{error:#}").lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn try_embed(source: &Source<'_>, artifacts: &[&str]) -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("not run by Cargo")?);
    let built = match source {
        Source::Library(package) => build(package, "--lib", &out)?,
        Source::Examples(package) => build(package, "--examples", &out)?.join("examples"),
        Source::Prebuilt(folder) => folder.to_path_buf(),
    };

    let mut config = Config::new();
    // Naming the target turns off detection of this machine's CPU features, so the code runs on any other.
    config.target(&env::var("TARGET")?)?;
    // The runtime's engine must agree on these; loading fails if it does not.
    config.generate_address_map(false).memory_init_cow(false);
    config.native_unwind_info(env::var("CARGO_CFG_WINDOWS").is_ok());
    let engine = Engine::new(&config)?;
    for name in artifacts {
        let wasm = fs::read(built.join(format!("{name}.wasm")))?;
        fs::write(out.join(format!("{name}.cwasm")), engine.precompile_component(&wasm)?)?;
        fs::write(out.join(format!("{name}.wasm")), wasm)?;
    }
    Ok(())
}

fn require_guest_target() -> Result<()> {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let output = Command::new(rustc).args(["--print", "target-libdir", "--target", GUEST_TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8(output.stdout)?.trim()).is_dir(),
        "taskstore needs the {GUEST_TARGET} target. Add it with: rustup target add {GUEST_TARGET}"
    );
    Ok(())
}

/// Returns the folder that holds the artifacts.
fn build(package: &str, targets: &str, out: &Path) -> Result<PathBuf> {
    require_guest_target()?;
    // The outer Cargo has its own folder locked. This one lies beside it, and serves all profiles.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("guest");
    let mut cargo = Command::new(env::var_os("CARGO").context("not run by Cargo")?);
    cargo.args(["build", "--profile", "guest", "--target", GUEST_TARGET, "--package", package, targets]);
    cargo.arg("--target-dir").arg(&target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
    // These are meant for the host's code: a native CPU, a coverage counter, clippy.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(variable);
    }
    ensure!(cargo.status()?.success(), "{package} did not build");
    Ok(target_dir.join(GUEST_TARGET).join("guest"))
}
