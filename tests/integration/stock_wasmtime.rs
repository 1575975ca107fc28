//! The typed interface, through `wasmtime run --invoke`.

use crate::prelude::*;

#[test]
fn the_binary_writes_the_component_that_it_runs() {
    assert!(fs::read(component_file()).unwrap() == taskstore::COMPONENT);
}

#[test]
fn every_typed_function_can_be_invoked() {
    let project = Project::new();
    fs::create_dir(project.tasks()).unwrap();
    let caller = r#"{agent: "me", token: "t", origin: {branch: "main"}}"#;
    let calls = [
        ("create", r#"{subject: "A", id: "a", review: true, extra: "{\"k\": 1}"}"#, r#"extra: some("{\"k\":1}")"#),
        ("plan", r#"{tasks: [{subject: "B", id: "b", key: "k", blocked-by: ["a"]}]}"#, r#"keys: [("k", "b")]"#),
        ("edit", r#"{id: "a", priority: 0, add-labels: ["l"]}"#, r#"priority: 0, labels: ["l"]"#),
        ("ready", "{:}", "total: 1"),
        ("list-tasks", r#"{order: topological, limit: 1}"#, r#"total: 2, cursor: some("1")"#),
        ("why", r#""b""#, "wait: blocker, depth: 1"),
        ("why", r#""b""#, r#"remedies: ["taskstore claim a"]"#),
        ("graph", r#"{id: "b", limit: 1}"#, "folded: 0, omitted: 1"),
        ("claim", r#"{label: "l"}"#, r#"origin: some({branch: some("main")})"#),
        ("resume", "{:}", r#"held: [{id: "a""#),
        ("checkpoint", r#"{id: "a", summary: "s", artifacts: ["f"]}"#, r#"checkpoint: some("s"), artifacts: ["f"]"#),
        ("renew", r#"{id: "a", lease: 600}"#, "state: running"),
        ("keep-alive", "", r#"[{id: "a", lease-expires-at"#),
        ("release", r#"{id: "a"}"#, "state: ready"),
        ("claim", r#"{id: "a"}"#, r#"previous-owner: some("me")"#),
        ("fail", r#"{id: "a", error: "e"}"#, r#"error: some("e")"#),
        ("retry", r#"{id: "a", delay: 60}"#, "state: scheduled"),
        ("pause", r#"{id: "a", reason: "q"}"#, "status: paused"),
        ("unpause", r#"{id: "a", answer: "yes"}"#, r#"answer: some("yes")"#),
        ("complete", r#"{id: "a", result: "r", force: true}"#, "status: in-review"),
        ("reject", r#"{id: "a", reason: "no", force: true}"#, "failures: 2"),
        ("complete", r#"{id: "a", evidence: ["v"], force: true}"#, r#"evidence: ["v"]"#),
        ("approve", r#"{id: "a", force: true}"#, r#"unblocked: ["b"]"#),
        ("reopen", r#"{id: "a"}"#, "started: []"),
        ("cancel", r#"{id: "a"}"#, r#"stranded: ["b"]"#),
        ("show", r#""b""#, r#"state: blocked, waiting-on: ["a"]"#),
        ("delete", r#"{id: "b"}"#, r#"id: "b""#),
        ("status", "", "(cancelled, 1)"),
        ("log", r#"{id: "b", limit: 1}"#, r#"operation: "delete""#),
        ("import-tasks", r#"{files: [{name: "f", text: "{\"id\": 7, \"status\": 1}"}]}"#, "kind: unknown-status"),
        ("doctor", "{repair: true}", "problems: [], repaired: [], lost: []"),
        ("prune", "{older-than: 0, dry-run: true}", r#"removed: ["a"]"#),
        ("export-tasks", "", r#"\"id\":\"7\""#),
    ];
    for (function, request, expected) in calls {
        let reply = invoke(project.root(), &format!("{function}({caller}, {request})"));
        assert!(reply.starts_with("ok(") && reply.contains(expected), "{function}: {reply}");
    }
    assert_eq!(project.task_file("a")["status"], "cancelled", "files are refreshed before each call returns");
    assert_eq!(project.json("show a")["task"]["extra"], json!({"k": 1}));
}

#[test]
fn a_refusal_is_a_typed_error() {
    let (project, _) = project_with([task("a"), task("b").blocked_by(["a"])]);
    let reply = invoke(project.root(), r#"claim({agent: "me"}, {id: "b"})"#);
    assert!(reply.starts_with("err({code: blocked") && reply.contains(r#"waiting-on: some(["a"])"#), "{reply}");
    assert!(invoke(project.root(), r#"delete({agent: "me", role: worker}, {id: "b"})"#).contains("code: forbidden"));
    assert!(
        invoke(project.root(), r#"create({agent: "me"}, {subject: "x", extra: "{"})"#).contains("invalid-argument")
    );
    assert!(invoke(project.root(), r#"claim({agent: "me"}, {:})"#).contains("token: some("));
}

#[test]
fn a_json_request_with_an_unknown_or_mistyped_field_is_refused_by_name() {
    let (project, _) = project_with([task("a")]);
    let execute = |request: &str| invoke(project.root(), &format!("execute({:?}, {request:?})", r#"{"agent": "me"}"#));
    assert!(execute(r#"{"claim": {"id": "a", "lease": null}}"#).starts_with("ok("));
    for (request, named) in [
        (r#"{"edit": {"id": "a", "status": "completed"}}"#, "unknown field `status`"),
        (r#"{"edit": {"id": "a", "priority": "high"}}"#, "edit.priority"),
        (r#"{"finish": {}}"#, "unknown variant `finish`"),
        (r#"{"show": {}}"#, "it is empty"),
        ("{", "EOF"),
    ] {
        let reply = execute(request);
        assert!(reply.starts_with("err(") && reply.contains("invalid_argument") && reply.contains(named), "{reply}");
    }
}

#[test]
fn a_forgotten_preopen_is_an_error_and_not_an_empty_store() {
    let (project, _) = project_with([task("a")]);
    assert!(run(wasmtime(project.root()).arg(component_file()).arg("list")).expect(4).err.contains("--dir .tasks"));
    assert!(run(stock(project.root()).args(["--dir", "other", "list"])).expect(1).err.contains("not a preopened"));
    assert_eq!(run(stock(project.root()).args(["--dir", ".tasks/", "--json", "list"])).json()["total"], 1);
}
