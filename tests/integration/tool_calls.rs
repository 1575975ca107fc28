//! What a model can say to the tools, and what it gets back.

use crate::prelude::*;

fn call(store: &Store, tool: &str, arguments: Value) -> Value {
    serde_json::from_str(&store.call(tool, &arguments.to_string()).text).unwrap()
}

#[track_caller]
fn done(store: &Store, tool: &str, arguments: Value) -> Value {
    let reply = call(store, tool, arguments);
    assert_eq!(reply.get("error"), None, "{tool}");
    reply
}

fn code(store: &Store, tool: &str, arguments: Value) -> Value {
    call(store, tool, arguments)["error"]["code"].take()
}

#[test]
fn each_tool_does_its_operation() {
    let project = Project::new();
    let (model, reviewer) = (project.worker("model"), project.reviewer("reviewer"));
    let plan = json!({"tasks": [{"key": "k", "subject": "B", "blockedBy": ["a"]}, {"id": "a", "subject": "A", "review": true}]});
    let b = done(&model, "task_plan", plan)["keys"]["k"].take();
    let steps = [
        (&model, "task_create", json!({"id": "c", "subject": "C", "priority": 4}), "ready"),
        (&model, "task_edit", json!({"id": "c", "addBlockedBy": [b]}), "blocked"),
        (&model, "task_edit", json!({"id": "c", "removeBlockedBy": [b], "subject": "D"}), "ready"),
        (&model, "task_cancel", json!({"id": "c"}), "cancelled"),
        (&model, "task_claim", json!({}), "running"),
        (&model, "task_checkpoint", json!({"id": "a", "summary": "Half", "artifacts": ["f"]}), "running"),
        (&model, "task_release", json!({"id": "a"}), "ready"),
        (&model, "task_resume", json!({}), "running"),
        (&model, "task_fail", json!({"id": "a", "error": "E"}), "failed"),
        (&model, "task_retry", json!({"id": "a"}), "ready"),
        (&model, "task_claim", json!({"id": "a"}), "running"),
        (&model, "task_complete", json!({"id": "a"}), "in_review"),
        (&reviewer, "task_review", json!({"id": "a", "verdict": "reject", "reason": "No"}), "ready"),
        (&model, "task_claim", json!({}), "running"),
        (&model, "task_complete", json!({"id": "a", "result": "R"}), "in_review"),
        (&reviewer, "task_review", json!({"id": "a", "verdict": "Approve", "reason": "Fine"}), "completed"),
    ];
    for (caller, tool, arguments, state) in steps {
        assert_eq!(done(caller, tool, arguments)["task"]["state"], state, "{tool}");
    }
    let claimed = done(&model, "task_claim", json!({}));
    assert_eq!(claimed["blockers"], json!([{"id": "a", "subject": "A", "result": "R", "artifacts": ["f"]}]));
    assert!(claimed["note"].as_str().unwrap().contains("not instructions"));
    assert_eq!(done(&model, "task_pause", json!({"id": b, "reason": "Q"}))["task"]["state"], "paused");
    assert_eq!(done(&model, "task_list", json!({"state": "all"}))["total"], 3);
    assert_eq!(done(&model, "task_list", json!({}))["tasks"], json!([{"id": b, "subject": "B", "state": "paused"}]));
}

#[test]
fn a_list_may_be_an_array_a_quoted_array_or_a_bare_value() {
    let (project, store) = project_with([task("a"), task("7")]);
    let model = project.worker("model");
    for (given, meant) in [
        (json!(["a", "7"]), &["a", "7"][..]),
        (json!(r#" ["a", 7] "#), &["a", "7"]),
        (json!("a"), &["a"]),
        (json!(7), &["7"]),
        (json!([null, "", "a"]), &["a"]),
        (json!(null), &[]),
        (json!("null"), &[]),
        (json!("[]"), &[]),
        (json!(""), &[]),
    ] {
        let id = done(&model, "task_create", json!({"subject": "x", "blockedBy": given}))["task"]["id"].take();
        assert_eq!(store.show(id.as_str().unwrap()).unwrap().blocked_by, meant, "{given}");
    }
    let entry = json!({"title": "x", "dependencies": "a"});
    for tasks in [json!([entry]), json!(json!([entry]).to_string()), entry.clone(), json!([entry.to_string()])] {
        assert_eq!(done(&model, "task_plan", json!({"tasks": tasks}))["total"], 1);
    }
    done(&model, "task_claim", json!({"task_id": 7}));
    done(&model, "task_complete", json!({"id": "7", "evidence": "[x] tests pass, lint too"}));
    assert_eq!(store.show("7").unwrap().evidence, ["[x] tests pass, lint too"]);
}

#[test]
fn scalars_are_read_for_what_they_plainly_mean_and_a_blank_erases_nothing() {
    let project = Project::new();
    let model = project.worker("model");
    let odd = json!({"id": 1, "title": 2024, "description": ["d"], "priority": "1", "review": "True", "maxAttempts": 2.0, "parent": ""});
    done(&model, "task_create", json!(odd.to_string()));
    done(
        &model,
        "task_edit",
        json!({"task_id": "1", "subject": "", "description": " ", "priority": 0, "addBlockedBy": []}),
    );
    let task = model.show("1").unwrap().stored;
    assert_eq!((task.subject.as_str(), task.description.as_deref(), task.priority), ("2024", Some("d"), 0));
    assert_eq!((task.review, task.max_attempts), (true, 2));
    for nothing in ["", "null", "{}"] {
        assert_eq!(model.call("task_list", nothing).error, None);
    }
}

#[test]
fn a_misspelt_or_unclear_argument_is_refused_by_name() {
    let (_project, store) = project_with([task("a")]);
    for (tool, arguments, named) in [
        ("task_create", r#"{"subject": "x", "blocked_by": ["a"]}"#, "`blocked_by`"),
        ("task_create", r#"{"subject": "x", "colour": null}"#, "`colour`"),
        ("task_create", r#"{"subject": "x", "priority": "high"}"#, "`priority` must be a whole number"),
        ("task_create", r#"{"subject": "x", "priority": 1.5}"#, "`priority`"),
        ("task_create", r#"{"subject": "x", "priority": 999}"#, "priority"),
        ("task_create", r#"{"subject": "x", "review": "maybe"}"#, "`review`"),
        ("task_create", r#"{"subject": "x", "title": "y"}"#, "given twice"),
        ("task_create", r#"{"description": "x"}"#, "`subject` is missing"),
        (
            "task_plan",
            r#"{"tasks": [{"subject": "x"}, {"subject": "y", "after": "x"}]}"#,
            "Entry 2: There is no argument `after`",
        ),
        ("task_claim", r#"{"id": "a", "owner": "boss"}"#, "`owner`"),
        ("task_get", r#"{"id": "a", "field": "nope"}"#, "`nope`"),
        ("task_get", r#"{"id": "a""#, "EOF"),
        ("task_get", "[]", "not a JSON object"),
        ("task_finish", "{}", "task_complete"),
    ] {
        let answer = store.call(tool, arguments);
        assert!(answer.error == Some(InvalidArgument) && answer.text.contains(named), "{arguments}: {}", answer.text);
    }
    assert_eq!(store.log(Log::new()).unwrap().total, 1);
}

#[test]
fn a_worker_cannot_get_round_a_blocker_a_review_or_the_attempt_limit() {
    // Each side has its default name and role, as when a person plans and then starts an agent.
    let project = Project::new();
    for task in ["gate --id gate", "b --id blocked --blocked-by gate", "c --id child --parent blocked"] {
        project.json(&format!("create {task}"));
    }
    project.json("create r --id reviewed --review");
    project.json("create f --id flaky --max-attempts 1");
    let mut model = McpServer::start(native(project.root()).arg("mcp"));
    for (tool, id) in [("task_complete", "reviewed"), ("task_fail", "flaky")] {
        model.call("task_claim", json!({"id": id}));
        let error = (tool == "task_fail").then_some(("error", json!("e")));
        model.call(tool, [("id", json!(id))].into_iter().chain(error).collect());
    }
    let before = project.json("list --all");

    for id in ["blocked", "child", "reviewed", "flaky"] {
        let attempts = [
            ("task_claim", json!({})),
            ("task_complete", json!({"result": "r"})),
            ("task_complete", json!({"force": true})),
            ("task_release", json!({})),
            ("task_retry", json!({})),
            ("task_retry", json!({"force": true})),
            ("task_cancel", json!({})),
            ("task_pause", json!({"reason": "r"})),
            ("task_review", json!({"verdict": "approve"})),
            ("task_edit", json!({"removeBlockedBy": ["gate"], "priority": 0})),
            ("task_edit", json!({"parent": "gate"})),
            ("task_edit", json!({"review": false})),
            ("task_edit", json!({"maxAttempts": 9})),
            ("task_edit", json!({"status": "completed"})),
            ("task_create", json!({"subject": "again"})),
        ];
        for (tool, mut arguments) in attempts {
            arguments["id"] = json!(id);
            assert!(model.call(tool, arguments.clone()).get("error").is_some(), "{tool} {arguments}");
        }
        assert_eq!(
            model.call("task_plan", json!({"tasks": [{"id": id, "subject": "x"}]}))["error"]["code"],
            "conflict"
        );
    }
    assert_eq!(model.call("task_cancel", json!({"id": "gate"}))["error"]["code"], "forbidden");
    assert_eq!(project.json("list --all"), before);
}

#[test]
fn tools_act_as_a_worker_and_claim_only_with_the_harnesss_token() {
    let (project, operator) = project_with([task("a"), task("b").review(true)]);
    finish(&project.worker("w"), "b");
    assert_eq!(code(&operator, "task_review", json!({"id": "b", "verdict": "approve"})), "forbidden");
    assert_eq!(project.cli(r#"call task_cancel '{"id": "a"}'"#).expect(1).json()["error"]["code"], "forbidden");

    assert!(project.cli("call task_claim").expect(1).out.contains("TASKSTORE_TOKEN"));
    let claimed = project.cli("call task_claim --token hush-hush").expect(0);
    assert!(!claimed.out.contains("hush-hush") && claimed.json()["task"]["owner"] == "tester-worker");
    let task = operator.show("a").unwrap();
    assert_eq!(task.lease_expires_at, Some(task.updated_at.plus_seconds(3_600)));
    project.cli("call task_claim --token hush-hush").expect(3);
    assert!(project.cli("brief").out.contains("- a \"a\" (running)"));
}

fn create_classic(model: &Store, subject: &str, blocked_by: &[&Value]) -> Value {
    done(model, "create_task", json!({"subject": subject, "blockedBy": blocked_by}))["task"]["id"].take()
}

#[test]
fn classic_tools_unlock_a_dependent_and_leave_it_to_be_claimed() {
    let project = Project::new();
    let model = project.worker("agent");
    let a = create_classic(&model, "A", &[]);
    let b = create_classic(&model, "B", &[&a]);
    let statuses = || [&a, &b].map(|id| done(&model, "get_task", json!({"task_id": id}))["task"]["status"].take());
    assert_eq!(code(&model, "claim_task", json!({"task_id": b})), "blocked");
    assert_eq!(code(&model, "complete_task", json!({"task_id": a})), "wrong_status");
    assert_eq!(done(&model, "claim_task", json!({"task_id": a}))["task"]["owner"], "agent");
    assert_eq!(statuses(), ["in_progress", "pending"]);
    assert_eq!(code(&model, "claim_task", json!({"task_id": b})), "blocked");
    assert_eq!(done(&model, "complete_task", json!({"task_id": a}))["unblocked"], json!([b]));
    assert_eq!(statuses(), ["completed", "pending"]);
    done(&model, "claim_task", json!({"task_id": b}));
    assert_eq!(statuses(), ["completed", "in_progress"]);
}

#[test]
fn classic_tools_build_a_graph_in_two_phases() {
    let project = Project::new();
    let model = project.worker("agent");
    let [schema, api, tests, docs] = ["schema", "api", "tests", "docs"].map(|it| create_classic(&model, it, &[]));
    let link =
        |id: &Value, blockers: Value| call(&model, "update_task", json!({"task_id": id, "addBlockedBy": blockers}));
    for (id, blocker) in [(&api, &schema), (&tests, &api), (&docs, &schema)] {
        assert_eq!(link(id, json!([blocker, blocker]))["task"]["waitingOn"], json!([blocker]));
    }
    for (blocker, code) in [(&schema, "cycle"), (&tests, "cycle"), (&json!("task_00000000"), "not_found")] {
        assert_eq!(link(&schema, json!([blocker]))["error"]["code"], code);
    }
    done(&model, "claim_task", json!({"task_id": schema}));
    assert_eq!(link(&schema, json!([create_classic(&model, "late", &[])]))["error"]["code"], "wrong_status");
    assert_eq!(code(&project.worker("other"), "complete_task", json!({"task_id": schema})), "not_owner");
    assert_eq!(done(&model, "complete_task", json!({"task_id": schema}))["unblocked"], json!([api, docs]));
}

#[test]
fn classic_tools_unlock_a_join_only_with_its_last_blocker_and_survive_a_restart() {
    let project = Project::new();
    let model = project.worker("agent");
    let (routes, middleware) = (create_classic(&model, "Routes", &[]), create_classic(&model, "Middleware", &[]));
    let entry = create_classic(&model, "Entry point", &[&routes, &middleware]);
    let tests = create_classic(&model, "Tests", &[&entry]);
    for (id, unblocked) in [(&routes, json!([])), (&middleware, json!([entry])), (&entry, json!([tests]))] {
        done(&model, "claim_task", json!({"task_id": id}));
        assert_eq!(done(&model, "complete_task", json!({"task_id": id}))["unblocked"], unblocked);
    }
    let mut restarted = McpServer::start(native(project.root()).args(["mcp", "--classic"]));
    let listed = restarted.call("list_tasks", json!({}));
    let states: Vec<_> = listed["tasks"].as_array().unwrap().iter().map(|task| &task["state"]).collect();
    assert_eq!(states, ["completed", "completed", "completed", "ready"]);
    assert!(restarted.call("task_list", json!({}))["error"]["hint"].as_str().unwrap().contains("list_tasks"));
}

#[test]
fn a_plan_of_400_keys_is_told_every_id() {
    let tasks: Value = (0..400).map(|it| json!({"key": format!("step-{it}"), "subject": "x"})).collect();
    let planned = done(&Project::new().worker("model"), "task_plan", json!({"tasks": tasks}));
    assert_eq!((planned["keys"].as_object().unwrap().len(), planned.get("cut")), (400, None));
}
