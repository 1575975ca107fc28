//! What a guest can reach with what the real one is given. Each probe is also shown to succeed where it is allowed.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use taskstore::sandbox::{self, Grants, Sandbox};
use wasmparser::{Parser, Payload};
use wasmtime::component::Component;
use wasmtime_wasi::p2::bindings::sync::Command;

use crate::prelude::*;

const PROBES: &str = env!("OUT_DIR");

fn run_in_sandbox(probe: &str, project: &Project) -> wasmtime::Result<()> {
    let engine = wasmtime::Engine::new(&sandbox::config())?;
    #[expect(unsafe_code, reason = "the build script made this file")]
    let probe = unsafe { Component::deserialize_file(&engine, format!("{PROBES}/{probe}.cwasm")) }?;
    let folder = cap_std::fs::Dir::open_ambient_dir(project.tasks(), cap_std::ambient_authority())?;
    let mut store = Sandbox::store(&engine, Some((folder, ".".to_owned())), &Grants::default());
    let command = Command::instantiate(&mut store, &probe, &Sandbox::linker(&engine)?)?;
    sandbox::enter(|| command.wasi_cli_run().call_run(&mut store))?.map_err(|()| wasmtime::format_err!("it failed"))
}

#[test]
fn a_guest_reaches_its_folder_and_no_other_file_nor_the_environment() {
    let project = Project::new();
    let (tasks, secret) = (project.tasks(), project.root().join("secret"));
    fs::create_dir_all(tasks.join("sub")).unwrap();
    fs::write(&secret, "secret").unwrap();
    fs::write(tasks.join("inside"), "inside").unwrap();
    symlink("../secret", tasks.join("relative")).unwrap();
    symlink(&secret, tasks.join("absolute")).unwrap();
    symlink("..", tasks.join("up")).unwrap();
    let paths = ["inside", "../secret", "../new", "sub/../../secret", "relative", "absolute", "up/secret", "up/new"];
    fs::write(tasks.join("paths"), format!("{}\n{}", paths.join("\n"), secret.display())).unwrap();

    run_in_sandbox("probe_files", &project).unwrap();
    let report = || fs::read_to_string(tasks.join("report")).unwrap();
    let expected = "preopens 1\nvariables 0\narguments 0\nread inside\nwrite inside\nlink inside\nsymlink inside\n";
    assert_eq!(report(), expected);
    assert_eq!(fs::read_to_string(&secret).unwrap(), "secret");
    assert!(!project.root().join("new").exists());

    run(wasmtime(&tasks).args(["--dir", ".", "--env", "A=1", &format!("{PROBES}/probe_files.wasm")])).expect(0);
    assert!(report().starts_with("preopens 1\nvariables 1\narguments 1\n"));
}

#[test]
fn a_guest_that_wants_the_network_does_not_even_start() {
    let project = Project::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    fs::create_dir(project.tasks()).unwrap();
    fs::write(project.tasks().join("address"), listener.local_addr().unwrap().to_string()).unwrap();

    let error = run_in_sandbox("probe_network", &project).unwrap_err();
    assert!(format!("{error:#}").contains("wasi:sockets"), "{error:#}");
    assert!(listener.accept().is_err());

    let probe = format!("{PROBES}/probe_network.wasm");
    run(wasmtime(&project.tasks()).args(["--dir", ".", "-S", "inherit-network", &probe])).expect(0);
    eventually("the unconfined probe connects", || listener.accept().is_ok());
}

#[test]
fn the_component_imports_and_exports_exactly_these_interfaces() {
    let (mut imports, mut exports, mut depth) = (BTreeSet::new(), BTreeSet::new(), 0);
    for payload in Parser::new(0).parse_all(taskstore::COMPONENT) {
        match payload.unwrap() {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().map(|import| import.unwrap().name.name));
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().map(|export| export.unwrap().name.name));
            }
            _ => {}
        }
    }
    let wasi = [
        "cli/environment",
        "cli/exit",
        "cli/stderr",
        "cli/stdin",
        "cli/stdout",
        "cli/terminal-input",
        "cli/terminal-output",
        "cli/terminal-stderr",
        "cli/terminal-stdin",
        "cli/terminal-stdout",
        "clocks/monotonic-clock",
        "clocks/wall-clock",
        "filesystem/preopens",
        "filesystem/types",
        "io/error",
        "io/poll",
        "io/streams",
        "random/insecure-seed",
        "random/random",
    ];
    // These hold only types, so a host has nothing to supply for them.
    let types = ["errors", "model", "replies", "requests"].map(|name| format!("taskstore:store/{name}@0.1.0"));
    let expected: Vec<String> = types.into_iter().chain(wasi.map(|name| format!("wasi:{name}@0.2.12"))).collect();
    assert_eq!(Vec::from_iter(imports), expected);
    assert_eq!(
        Vec::from_iter(exports),
        [
            "taskstore:store/session@0.1.0",
            "taskstore:store/tasks@0.1.0",
            "taskstore:store/tools@0.1.0",
            "wasi:cli/run@0.2.12"
        ]
    );
}

#[test]
fn memory_is_capped_and_the_call_after_a_trap_gets_a_fresh_instance() {
    let (project, _) = project_with([task("a")]);
    let store = project.builder("small").memory_limit(8 << 20).open().unwrap();
    store.claim("a").unwrap();
    let too_much = (0..16).map(|_| NewTask::new("x").description("x".repeat(1 << 20)));
    let error = refused(store.plan(Plan::new(too_much)), Unavailable);
    assert!(error.message.contains("memory"), "{error}");
    assert_eq!(store.complete("a").unwrap().task.status, Status::Completed);
    assert_eq!(store.status().unwrap().total, 1);
}
