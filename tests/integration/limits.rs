//! Each limit takes its largest value whole, and refuses one more.

use taskstore::limits::*;

use crate::prelude::*;

#[track_caller]
fn holds<T: std::fmt::Debug>(limit: usize, field: &str, attempt: impl Fn(usize) -> taskstore::Result<T>) -> T {
    let details = refused(attempt(limit + 1), LimitExceeded).details;
    assert_eq!((details.field.as_deref(), details.limit), (Some(field), Some(limit as u64)));
    attempt(limit).unwrap()
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("n{number}"))
}

#[test]
fn subjects_and_checkpoints_are_counted_in_characters() {
    let project = Project::new();
    let store = project.operator();
    let task = holds(1_000, "subject", |count| store.create(NewTask::new("界".repeat(count)).id("a")));
    assert_eq!(task.subject.chars().count(), 1_000);
    store.claim("a").unwrap();
    holds(4_000, "summary", |count| store.checkpoint(Checkpoint::new("a", "界".repeat(count))));
}

#[test]
fn long_texts_may_have_a_mebibyte_each_and_are_read_back_whole() {
    const MIB: usize = 1 << 20;
    let (project, store) = project_with([task("a"), task("b")]);
    let text = |bytes| "\u{1}".repeat(bytes);
    holds(MIB, "description", |bytes| store.edit(Edit::new("a").description(text(bytes))));
    holds(MIB, "extra", |bytes| store.edit(Edit::new("a").extra(json!("x".repeat(bytes - 2)))));
    store.claim("a").unwrap();
    holds(MIB, "error", |bytes| store.fail(Fail::new("a", text(bytes))));
    holds(MIB, "reason", |bytes| store.pause(Pause::new("b", text(bytes))));
    let forced = |id| Complete::new(id).force(true);
    holds(MIB, "evidence", |bytes| store.complete(forced("b").evidence([text(1), text(bytes - 1)])));
    let task = holds(MIB, "result", |bytes| store.complete(forced("a").result(text(bytes)))).task;
    assert_eq!(project.operator().show("a").unwrap(), task);
    store.flush();
    assert_eq!(project.task_file("a")["result"], text(MIB));
}

#[test]
fn lists_are_limited() {
    let (_project, store) = project_with(names(10_001).map(|id| task(&id)));
    holds(10_000, "blockedBy", |count| store.create(task("fan-in").blocked_by(names(count))));
    refused(store.edit(Edit::new("fan-in").add_blockers(["n10000"])), LimitExceeded);
    holds(100, "labels", |count| store.create(task("labelled").labels(names(count))));
    store.claim("n0").unwrap();
    holds(200, "artifacts", |count| store.checkpoint(Checkpoint::new("n0", "s").artifacts(names(count))));
    refused(store.checkpoint(Checkpoint::new("n0", "s").artifacts(["one more"])), LimitExceeded);
}

#[test]
fn parents_go_32_deep_also_when_a_subtree_moves() {
    let project = Project::new();
    let store = project.operator();
    let level = |depth: usize| {
        task(&format!("d{depth}")).parent(depth.checked_sub(1).map_or(String::new(), |up| format!("d{up}")))
    };
    holds(32, "parent", |depth| store.plan(Plan::new((0..=depth).rev().map(level))));
    store.create(task("above")).unwrap();
    refused(store.edit(Edit::new("d0").parent("above")), LimitExceeded);
    store.edit(Edit::new("d1").parent("above")).unwrap();
}

#[test]
fn the_deepest_extra_can_be_read_back_from_the_journal_and_from_its_file() {
    let project = Project::new();
    let store = project.operator();
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    holds(EXTRA_DEPTH, "extra", |depth| store.create(task("a").extra(nested(depth))));
    drop(store);
    assert_eq!(project.json("show a")["task"]["extra"], nested(EXTRA_DEPTH));
    assert_eq!(project.task_file("a")["extra"], nested(EXTRA_DEPTH));
}

#[test]
fn a_plan_has_at_most_200_000_tasks_and_256_mebibytes() {
    let project = Project::new();
    let store = project.operator();
    holds(200_000, "plan", |count| store.plan(Plan::new(names(count).map(|id| task(&id))).dry_run(true)));

    let megabyte = || NewTask::new("x").description("x".repeat(1 << 20));
    refused(store.plan(Plan::new(std::iter::repeat_with(megabyte).take(257))), LimitExceeded);
    fs::File::create(project.root().join("huge.json")).unwrap().set_len((256 << 20) + 1).unwrap();
    assert_eq!(project.cli("--json plan huge.json").expect(1).json()["error"]["code"], "limit_exceeded");
    assert!(!project.tasks().exists());
}

#[test]
fn input_far_past_a_limit_is_refused_in_little_memory() {
    let project = Project::new();
    let (long, many) = ("x".repeat(5 << 20), names(50_000).collect::<Vec<_>>());
    let one = |field: &str, value: Value| json!([{"id": "a", "subject": "A", field: value}]);
    let plans = [
        one("subject", json!(long)),
        one("description", json!(long)),
        one("extra", json!([long])),
        one("labels", json!(many)),
        one("blockedBy", json!(many)),
        (0..5_000).map(|depth| json!({"id": format!("d{depth}"), "subject": "D", "parent": (depth > 0).then(|| format!("d{}", depth - 1))})).collect(),
        names(3_000_000).map(|_| json!({"subject": "x"})).collect(),
    ];
    let refuses = |megabytes: usize, script: &str| {
        let script = format!(r#"ulimit -d {}; {}"#, megabytes << 10, script.replace("taskstore", r#""$0" --json"#));
        let mut shell = std::process::Command::new("sh");
        let ran = run(shell.args(["-c", &script]).arg(binary()).current_dir(project.root()));
        assert_eq!(ran.expect(1).json()["error"]["code"], "limit_exceeded", "{script}");
    };
    for plan in plans {
        fs::write(project.root().join("plan.json"), plan.to_string()).unwrap();
        refuses(250, "taskstore plan plan.json");
    }
    fs::File::create(project.root().join("huge.json")).unwrap().set_len(10 << 30).unwrap();
    refuses(50, "taskstore plan huge.json");
    refuses(50, "taskstore import huge.json");
    refuses(600, "yes | taskstore plan -");
    refuses(400, r#"seq 1000000 | sed 's/.*/{"id": &, "subject": "x"}/' | taskstore import -"#);
    assert!(!project.tasks().exists());

    let store = project.builder("agent").memory_limit(48 << 20).open().unwrap();
    store.create(task("a")).unwrap();
    store.claim("a").unwrap();
    refused(store.checkpoint(Checkpoint::new("a", &long)), LimitExceeded);
    refused(store.checkpoint(Checkpoint::new("a", "s").artifacts(&many)), LimitExceeded);
    refused(store.complete(Complete::new("a").result(&long)), LimitExceeded);
    refused(store.complete(Complete::new("a").evidence([&long])), LimitExceeded);
    refused(store.fail(Fail::new("a", &long)), LimitExceeded);
}

#[test]
fn a_store_takes_a_million_tasks_and_refuses_the_next_in_little_memory() {
    let (project, _) = project_with([task("first")]);
    // Spares the disk a million task files. The index is written all the same.
    let staging = project.tasks().join(".store/staging");
    fs::remove_dir(&staging).unwrap();
    fs::write(staging, "in the way").unwrap();
    let store = project.builder("planner").refresh_files(false).open().unwrap();
    for start in (0..1_000_000).step_by(200_000) {
        store.plan(Plan::new((start.max(1)..start + 200_000).map(|number| task(&format!("t{number}"))))).unwrap();
    }
    drop(store);
    let capped = project.builder("late").memory_limit(16 << 20).open().unwrap();
    assert_eq!(capped.status().unwrap().total, 1_000_000);
    assert_eq!(capped.show("t999999").unwrap().state, State::Ready);
    refused(capped.create("One too many"), LimitExceeded);
}
