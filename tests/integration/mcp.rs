//! The MCP server, spoken to line by line.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::prelude::*;

fn server(project: &Project, options: &[&str]) -> McpServer {
    McpServer::start(native(project.root()).arg("mcp").args(options))
}

#[test]
fn it_speaks_revisions_with_and_without_a_handshake() {
    let (project, _) = project_with([task("a")]);
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut server = McpServer::spawn(native(project.root()).arg("mcp"));
        let hello = server.initialize(revision);
        assert_eq!((&hello["protocolVersion"], &hello["serverInfo"]["name"]), (&json!(revision), &json!("taskstore")));
        assert_eq!(server.call("task_list", json!({}))["total"], 1);
    }
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut server = McpServer::spawn(native(project.root()).arg("mcp"));
    let result = server.request("tools/call", json!({"name": "task_list", "_meta": meta}));
    assert!(result["content"][0]["text"].as_str().unwrap().contains(r#""total":1"#));
    assert_eq!(server.request("tools/list", json!({"_meta": meta}))["tools"].as_array().unwrap().len(), 14);
    assert!(server.last_size <= 8_000, "{}", server.last_size);
}

#[test]
fn the_tool_list_fits_8000_bytes_and_starting_makes_no_store() {
    let project = Project::new();
    let mut server = server(&project, &[]);
    assert_eq!(server.request("tools/list", json!({}))["tools"], project.json("tools --format mcp")["tools"]);
    assert!(server.last_size <= 8_000, "{}", server.last_size);
    assert_eq!(server.call("task_claim", json!({}))["error"]["code"], "nothing_ready");
    assert!(server.close().success() && !project.tasks().exists());
}

#[test]
fn a_default_list_of_10000_long_tasks_fits_4000_bytes_and_pages_reach_every_task() {
    let project = Project::new();
    let id = |number: usize| format!("{number:064}");
    let subject = |number: usize| ["長", "\"", "\u{1}", "x"][number % 4].repeat(1_000);
    let entry = |number| NewTask::new(subject(number)).id(id(number)).blocked_by((number.max(5) - 5..number).map(id));
    project.operator().plan(Plan::new((0..10_000).map(entry))).unwrap();
    let mut server = server(&project, &[]);

    let mut page = server.call("task_list", json!({}));
    assert!(server.last_size <= 4_000, "{}", server.last_size);
    assert_eq!(page["total"], 10_000);
    assert!(page["more"].as_str().unwrap().contains(page["cursor"].as_str().unwrap()));
    assert!(page["tasks"][0]["subject"].as_str().unwrap().ends_with("[cut]"));
    let mut seen = Vec::new();
    loop {
        seen.extend(page["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap().to_owned()));
        let Some(cursor) = page.get("cursor") else { break };
        page = server.call("task_list", json!({"cursor": cursor, "limit": 100_000}));
    }
    assert_eq!(seen, (0..10_000).map(id).collect::<Vec<_>>());
    let classic = self::server(&project, &["--classic"]).call("list_tasks", json!({}));
    assert!(classic["total"] == 10_000 && classic["more"].is_string());
}

#[test]
fn no_reply_passes_16_kb_and_what_was_cut_can_be_read_whole() {
    let nasty = |chars: usize| "\u{1}\"長\\😀\n".chars().cycle().take(chars).collect::<String>() + ".";
    let names = |prefix: &str, count: usize| (0..count).map(|it| format!("{prefix}{it:063}")).collect::<Vec<_>>();
    let wide = |leaf: Value| (0..40).map(|key| (nasty(key), leaf.clone())).collect::<Value>();
    let big = NewTask::new(nasty(990)).id("big").description(nasty(100_000)).extra(wide(wide(json!(nasty(50)))));
    let big = big.labels((0..100).map(|it| nasty(150 + it))).blocked_by(names("b", 60));
    let dependents = names("d", 900).into_iter().map(|id| task(&id).blocked_by(["big"]));
    let (project, store) = project_with(names("b", 60).iter().map(|id| task(id)).chain([big]).chain(dependents));
    for id in names("b", 60) {
        store.claim(&id).unwrap();
        store.checkpoint(Checkpoint::new(&id, "s").artifacts((0..200).map(nasty))).unwrap();
        store.complete(Complete::new(&id).result(nasty(20_000))).unwrap();
    }
    // Each call checks the size of its reply.
    let mut server = server(&project, &[]);
    let claimed = server.call("task_claim", json!({"id": "big"}));
    assert!(claimed["cut"].as_str().unwrap().contains("task_get") && claimed["task"]["id"] == "big");
    server.call("task_checkpoint", json!({"id": "big", "summary": nasty(3_990), "artifacts": names("f", 200)}));
    assert!(server.call("task_get", json!({"id": "big"}))["task"]["checkpoint"].as_str().unwrap().ends_with("[cut]"));
    assert_eq!(server.call("task_resume", json!({}))["held"][0]["id"], "big");

    let (mut text, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let mut part = server.call("task_get", json!({"id": "big", "field": "description", "offset": offset}));
        text += part["text"].as_str().unwrap();
        offset = part["nextOffset"].take();
    }
    assert_eq!(text, nasty(100_000));
    let unblocked = server.call("task_complete", json!({"id": "big"}))["unblocked"].take();
    assert!(unblocked.as_array().unwrap().last().unwrap().as_str().unwrap().ends_with("more"));

    let ring = |closed: usize| -> Vec<Value> {
        let key = |it: usize| format!("{}{it}", nasty(200));
        (0..900)
            .map(|it| json!({"key": key(it), "subject": "x", "blockedBy": (it < closed).then(|| key((it + 1) % 900))}))
            .collect()
    };
    assert_eq!(server.call("task_plan", json!({"tasks": ring(900)}))["error"]["code"], "cycle");
    assert_eq!(server.call("task_plan", json!({"tasks": ring(899)}))["total"], 900);
    assert_eq!(server.call(&nasty(50_000), json!({}))["error"]["code"], "invalid_argument");
    assert_eq!(server.call("task_get", json!({nasty(50_000): 1}))["error"]["code"], "invalid_argument");
}

#[test]
fn bad_json_an_unknown_tool_or_an_oversized_argument_is_answered_and_the_server_goes_on() {
    let (project, _) = project_with([task("a")]);
    let mut server = server(&project, &[]);
    let call = |arguments: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"name":"task_get","arguments":{arguments}}},"id":77}}"#
        )
    };
    let too_deep = format!(r#"{{"id":{}1{}}}"#, "[".repeat(500), "]".repeat(500));
    for (line, id, code) in [
        (b"{not json".to_vec(), Value::Null, -32700),
        (b"\xff\xfe".to_vec(), Value::Null, -32700),
        (call(r#"{"id": "\ud83d"}"#).into(), json!(77), -32700),
        (call(&too_deep).into(), json!(77), -32700),
        (call("[1]").into(), json!(77), -32602),
        (br#"{"id": "x", "hello": true}"#.to_vec(), json!("x"), -32600),
        (br#"{"jsonrpc": "2.0", "id": 5, "method": "no/such"}"#.to_vec(), json!(5), -32601),
        (vec![b' '; (256 << 20) + 1], Value::Null, -32600),
    ] {
        server.send(&line);
        let response = server.receive();
        assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(code)), "{response}");
        assert_eq!(server.call("task_get", json!({"id": "a"}))["task"]["id"], "a");
    }
    server.send(b"\r\n{\"jsonrpc\": \"2.0\", \"method\": \"notifications/unheard_of\"}");
    assert_eq!(server.call("task_get", json!(r#"{"id": "a"}"#))["task"]["id"], "a");
    assert!(server.call("task_finish", json!({}))["error"]["hint"].as_str().unwrap().contains("task_complete"));
    let error =
        server.call("task_create", json!({"subject": "x", "description": "x".repeat(20 << 20)}))["error"].take();
    assert_eq!((&error["code"], &error["field"]), (&json!("limit_exceeded"), &json!("description")));
    assert_eq!(server.call("task_list", json!({}))["total"], 1);
}

#[test]
fn it_releases_its_tasks_when_it_stops_unless_it_is_killed_or_its_token_was_given() {
    for (options, signal, expected) in [
        (&[][..], None, State::Ready),
        (&[], Some(Signal::TERM), State::Ready),
        (&[], Some(Signal::INT), State::Ready),
        (&[], Some(Signal::KILL), State::Running),
        (&["--token", "given"], None, State::Running),
    ] {
        let (project, store) = project_with([task("a"), task("b")]);
        let mut server = server(&project, options);
        server.call("task_claim", json!({}));
        server.call("task_claim", json!({}));
        server.call("task_checkpoint", json!({"id": "a", "summary": "Half"}));
        if let Some(signal) = signal {
            kill_process(Pid::from_child(&server.child), signal).unwrap();
            eventually("it stops", || server.child.try_wait().unwrap().is_some());
        }
        assert_eq!(server.close().success(), signal != Some(Signal::KILL));
        assert_eq!((state(&store, "a"), state(&store, "b")), (expected, expected), "{options:?} {signal:?}");
        assert_eq!(store.show("a").unwrap().checkpoint.as_deref(), Some("Half"));
        if signal != Some(Signal::KILL) {
            assert_eq!(project.task_file("a")["status"], json!(expected.status()));
        }
        if !options.is_empty() {
            assert_eq!(self::server(&project, options).call("task_complete", json!({"id": "a"})).get("error"), None);
        }
    }
}

#[test]
fn requests_that_are_piped_in_at_once_take_effect_in_order_and_are_all_answered() {
    let project = Project::new();
    let mut server = server(&project, &[]);
    for number in 1..=40_usize {
        let arguments = json!({"id": number, "subject": "x", "blockedBy": (number > 1).then(|| number - 1)});
        let params = json!({"name": "task_create", "arguments": arguments});
        server.send(
            json!({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).to_string().as_bytes(),
        );
    }
    drop(server.child.stdin.take());
    assert!((0..40).all(|_| server.receive()["result"]["isError"] == false));
}

#[test]
fn it_renews_its_leases_while_the_model_says_nothing() {
    let (project, store) = project_with([task("a")]);
    let mut server = server(&project, &["--lease", "30"]);
    server.call("task_claim", json!({}));
    let first = store.show("a").unwrap();
    assert_eq!(first.lease_expires_at, Some(first.updated_at.plus_seconds(30)));
    eventually("the lease is renewed", || store.show("a").unwrap().lease_expires_at > first.lease_expires_at);
    assert!(Some(store.show("a").unwrap().updated_at) < first.lease_expires_at);
}

#[test]
fn conversations_on_one_server_never_both_get_a_task() {
    let (project, _) = project_with([task("a"), task("b")]);
    let mut server = server(&project, &[]);
    assert_eq!(server.call("task_resume", json!({})).get("task"), None);
    assert_eq!(server.call("task_claim", json!({"id": "a"}))["task"]["id"], "a");
    assert_eq!(server.call("task_claim", json!({"id": "a"}))["error"]["code"], "already_claimed");
    assert_eq!(server.call("task_claim", json!({}))["task"]["id"], "b");
    let resumed = server.call("task_resume", json!({}));
    assert!(resumed["held"][1]["id"] == "b" && resumed["message"].as_str().unwrap().contains("another conversation"));
}

#[test]
fn of_32_servers_and_commands_under_one_name_one_wins_each_task() {
    let (project, _) = project_with((0..21).map(|number| task(&format!("t{number}"))));
    let gate = Barrier::new(32);
    let contend = |number: usize| {
        let mut server = number.is_multiple_of(2).then(|| server(&project, &[]));
        let won = [json!({"id": "t0"}), json!({})].map(|arguments| {
            gate.wait();
            let mut reply = match &mut server {
                Some(server) => server.call("task_claim", arguments),
                None => {
                    let mut command = [native, stock][number / 2 % 2](project.root());
                    run(command.args(["call", "task_claim", &arguments.to_string(), "--token", &number.to_string()]))
                        .json()
                }
            };
            reply["task"]["id"].take().as_str().map(str::to_owned)
        });
        gate.wait();
        won
    };
    let won: Vec<_> = thread::scope(|scope| {
        let contenders: Vec<_> = (0..32).map(|number| scope.spawn(move || contend(number))).collect();
        contenders.into_iter().map(|contender| contender.join().unwrap()).collect()
    });
    assert_eq!(won.iter().filter(|[by_id, _]| by_id.is_some()).count(), 1);
    let all: Vec<_> = won.iter().flatten().flatten().collect();
    assert_eq!((all.len(), all.iter().collect::<BTreeSet<_>>().len()), (21, 21));
}
