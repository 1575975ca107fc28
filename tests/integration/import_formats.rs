//! What each format's records become.

use crate::prelude::*;

const BEADS: &str = r#"{"id":"k-1","title":"Kitchen","status":"open","issue_type":"epic","priority":1}
{"id":"k-1.1","title":"Sink","status":"closed","close_reason":"Fitted","closed_at":"2026-03-01T10:00:00Z","dependencies":[{"issue_id":"k-1.1","depends_on_id":"k-1","type":"parent-child"}]}
{"id":"k-1.2","title":"Täp","status":"blocked","labels":["wet"],"dependencies":[{"issue_id":"k-1.2","depends_on_id":"k-1","type":"parent-child"},{"issue_id":"k-1.2","depends_on_id":"k-2","type":"blocks"},{"issue_id":"k-1.2","depends_on_id":"k-3","type":"related"}]}
{"id":"k-2","title":"Pipes","status":"in_progress","issue_type":"task","assignee":"plumber","created_at":"2026-02-01T12:00:00.5+02:00","dependencies":null}
{"id":"k-3","title":"Tiles","status":"deferred"}
{"id":"k-4","title":"Mail","status":"open","issue_type":"message"}
{"id":"k-5","title":"Gone","status":"tombstone"}
{"id":"K 6/b","title":"Paint","status":"simmering"}
"#;

const TASK_MASTER: &str = r#"[
  {"id": 1, "title": "Größe", "status": " Done.", "priority": "high", "details": "Measure", "dependencies": null},
  {"id": 2, "title": "Sew", "status": "pending", "dependencies": [1], "subtasks": [
    {"id": 1, "title": "Cut", "status": "pending", "dependencies": []},
    {"id": 10, "title": "Hem", "status": "pending", "dependencies": [1]}
  ]},
  {"id": "3", "title": "Iron", "status": "review", "dependencies": [2.10], "subtasks": null}
]"#;

fn import(bytes: impl AsRef<[u8]>, options: &str) -> (Project, Ran) {
    let project = Project::new();
    fs::write(project.root().join("source"), bytes).unwrap();
    let ran = project.cli(&format!("--json import source {options}"));
    (project, ran)
}

/// Each problem's kind, followed by its ids.
fn problems(ran: Ran) -> Vec<String> {
    let report: taskstore::reply::ImportReport = serde_json::from_value(ran.expect(0).json()).unwrap();
    report.problems.iter().map(|it| format!("{} {}", it.kind, it.ids.join(" ")).trim().to_owned()).collect()
}

/// The export, without the times that an import makes up.
fn contents(project: &Project) -> Vec<Value> {
    let timeless = |line: &str| {
        let mut task: Value = serde_json::from_str(line).unwrap();
        task.as_object_mut().unwrap().retain(|name, _| !["createdAt", "updatedAt"].contains(&name.as_str()));
        task
    };
    project.cli("export").out.lines().map(timeless).collect()
}

#[test]
fn beads_issues_are_mapped_by_meaning() {
    let (project, ran) = import(BEADS, "");
    assert_eq!((&ran.json()["created"], &ran.json()["skipped"]), (&json!(7), &json!(1)));
    let store = project.operator();
    let paint = store.export().unwrap().tasks.pop().unwrap();
    let renamed = format!("adjusted {}", paint.id);
    assert_eq!(problems(ran), ["unknown_status K 6/b", "tombstone k-5", &renamed, "bookkeeping k-4"]);
    assert_eq!(paint.extra, Some(json!({"originalId": "K 6/b", "originalStatus": "simmering"})));
    assert_eq!(paint.id, "k-6-b-69508e8b59d2", "the mapping of an id never changes");

    let states = ["k-1", "k-1.1", "k-1.2", "k-2", "k-3", "k-4", &paint.id].map(|id| state(&store, id).to_string());
    assert_eq!(states, ["blocked", "completed", "blocked", "reclaimable", "paused", "cancelled", "paused"]);
    let [sink, tap, pipes] = ["k-1.1", "k-1.2", "k-2"].map(|id| json!(store.show(id).unwrap()));
    assert_eq!(json!([sink["result"], sink["extra"]["closed_at"]]), json!(["Fitted", "2026-03-01T10:00:00Z"]));
    assert_eq!(json!([tap["parent"], tap["blockedBy"], tap["labels"]]), json!(["k-1", ["k-2"], ["wet"]]));
    assert_eq!(tap["extra"]["dependencies"][0]["type"], "related");
    assert_eq!(json!([pipes["owner"], pipes["createdAt"]]), json!(["plumber", "2026-02-01T10:00:00.500Z"]));
    assert_eq!(finish(&store, "k-2"), ["k-1.2"]);
}

#[test]
fn every_shape_of_task_master_gives_the_same_graph() {
    let shapes = ["LIST", r#"{"tasks": LIST, "meta": {}}"#, r#"{"master": {"tasks": LIST}}"#, r#"{"master": LIST}"#];
    for shape in shapes {
        let (project, ran) = import(shape.replace("LIST", TASK_MASTER), "");
        assert_eq!(problems(ran), NONE, "{shape}");
        let edges = |task: &Value| json!([task["id"], task["status"], task["parent"], task["blockedBy"]]);
        let tasks = json!(contents(&project));
        let expected = json!([
            ["1", "completed", null, []],
            ["2", "pending", null, ["1"]],
            ["2.1", "pending", "2", []],
            ["2.10", "pending", "2", ["2.1"]],
            ["3", "in_review", null, ["2.10"]]
        ]);
        assert_eq!(tasks.as_array().unwrap().iter().map(edges).collect::<Value>(), expected, "{shape}");
        assert_eq!(json!([tasks[0]["priority"], tasks[0]["extra"]["details"]]), json!([1, "Measure"]));
    }
    let (project, _) = import(format!(r#"{{"master": {{"tasks": {TASK_MASTER}}}, "v2": {TASK_MASTER}}}"#), "");
    assert_eq!(ids(project.operator().ready(Ready::new())), ["2.1", "v2.2.1"]);
    assert_eq!(project.task_file("v2.2.10")["blockedBy"], json!(["v2.2.1"]));
}

#[test]
fn every_way_of_saving_a_source_gives_the_same_tasks() {
    let export = import(BEADS, "").0.cli("export").out;
    for text in [BEADS, &format!("{{\"tasks\": {TASK_MASTER}}}"), &export] {
        let clean = contents(&import(text, "").0);
        assert!(clean.len() >= 5);
        for bytes in as_windows_saves(text) {
            assert_eq!(contents(&import(bytes, "").0), clean);
        }
    }
}

/// With a byte-order mark, CRLF and blank lines, in UTF-8 and in both forms of UTF-16.
fn as_windows_saves(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}\r\n{}", text.replace('\n', " \r\n\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

#[test]
fn a_folder_gives_the_same_tasks_however_it_was_saved_whether_imported_or_used_in_place() {
    let text = format!("{:#}", json!({"id": 7, "subject": "Größe", "status": "pending", "blockedBy": null}));
    let clean = contents(&import(&text, "").0);
    assert_eq!(json!([clean[0]["id"], clean[0]["subject"]]), json!(["7", "Größe"]));
    for bytes in as_windows_saves(&text) {
        let (imported, in_place) = (Project::new(), Project::new());
        fs::create_dir(in_place.tasks()).unwrap();
        fs::write(in_place.tasks().join("task_7.json"), bytes).unwrap();
        run(native(imported.root()).arg("import").arg(in_place.tasks())).expect(0);
        assert_eq!([&contents(&imported), &contents(&in_place)], [&clean, &clean]);
    }
}

#[test]
fn numeric_ids_and_null_lists_give_the_same_tasks_as_strings_and_empty_lists() {
    let beads = r#"{"id":"1","title":"A","issue_type":"task","labels":[],"dependencies":[]}
        {"id":"2","title":"B","issue_type":"task","dependencies":[{"issue_id":"2","depends_on_id":"1","type":"blocks"}]}"#;
    let export = import(beads, "").0.cli("export").out;
    for text in [beads, &export] {
        let clean = contents(&import(text, "").0);
        assert_eq!(clean[1]["blockedBy"], json!(["1"]));
        let loose = text.replace(r#""1""#, "1").replace(r#""2""#, "2").replace("[]", "null");
        assert_eq!(contents(&import(loose, "").0), clean);
    }
}

#[test]
fn a_bad_source_is_refused_whole_with_its_place() {
    let newer = r#"{"schemaVersion": 3, "id": "a"}"#;
    let long = json!({"id": "big", "title": "T", "checkpoint": "x".repeat(4_001)}).to_string();
    for (bytes, named) in [
        (BEADS.replace(r#""Pipes","#, r#""Pipes" "#).into_bytes(), "source: expected `,` or `}` at line 4 column 29"),
        (BEADS[..BEADS.len() - 9].into(), "at line 8"),
        (b"{\"id\": 1, \"title\": \"Gr\xf6\xdfe\"}".to_vec(), "UTF-8"),
        (br#"{"name": "a-package"}"#.to_vec(), "no record with an id"),
        (format!("{BEADS}{newer}").into(), "line 9 of source"),
        (format!("{BEADS}{long}").into(), "big"),
    ] {
        let (project, ran) = import(bytes, "");
        assert!(ran.status != Some(0) && ran.json()["error"]["message"].as_str().unwrap().contains(named), "{ran:?}");
        assert!(!project.tasks().exists());
    }
    let (project, ran) = import(BEADS, "--dry-run");
    assert_eq!((&ran.json()["created"], project.tasks().exists()), (&json!(7), false));
    assert_eq!(import(BEADS, "--role worker").1.json()["error"]["code"], "forbidden");
}

#[test]
fn a_graph_that_breaks_the_rules_is_kept_blocked_and_reported() {
    let source = json!([
        {"id": "a", "title": "A", "dependencies": ["b"]},
        {"id": "b", "title": "B", "dependencies": ["a"]},
        {"id": "own", "title": "C", "dependencies": ["own"]},
        {"id": "lost", "title": "D", "dependencies": ["nowhere"]},
        {"id": "early", "title": "E", "status": "done", "dependencies": ["free"]},
        {"id": "free", "title": "F", "parent": "nobody"},
    ]);
    let (project, ran) = import(source.to_string(), "");
    let expected = [
        "missing_parent free nobody",
        "missing_blocker lost nowhere",
        "finished_early early free",
        "cycle b a",
        "cycle own",
    ];
    assert_eq!(problems(ran), expected);
    let store = project.operator();
    assert_eq!(ids(store.ready(Ready::new())), ["free"]);
    assert_eq!(store.edit(Edit::new("a").remove_blockers(["b"])).unwrap().state, State::Ready);
}

#[test]
fn records_with_one_id_are_settled_only_where_that_is_safe() {
    let line = |status: &str, day: u8| {
        let time = format!("2026-01-0{day}T00:00:00Z");
        json!({"id": "a", "title": "A", "status": status, "updated_at": time}).to_string() + "\n"
    };
    let (project, ran) = import(line("open", 1) + &line("closed", 2), "");
    assert_eq!(problems(ran), ["duplicate_id a"]);
    let task = project.task_file("a");
    assert_eq!(json!([task["status"], task["extra"]["duplicates"][0]["status"]]), json!(["completed", "open"]));

    let merge = format!("<<<<<<< HEAD\n{}=======\n{}>>>>>>> side\n{BEADS}", line("closed", 2), line("open", 1));
    for source in [merge, line("closed", 2) + &line("open", 1)] {
        let (project, ran) = import(&source, "");
        assert_eq!((&ran.json()["error"]["clashes"], project.tasks().exists()), (&json!(["a"]), false));
        for (side, status) in [("ours", "completed"), ("theirs", "pending"), ("newer", "completed")] {
            assert_eq!(import(&source, &format!("--prefer {side}")).0.task_file("a")["status"], status);
        }
    }
}

#[test]
fn a_long_import_shows_progress_and_a_short_one_does_not() {
    let line = |id| json!({"id": id, "title": "T", "description": "x".repeat(3_000)}).to_string() + "\n";
    let (_, ran) = import((0..500).map(line).collect::<String>(), "");
    assert!(ran.err.contains("committing 1.5 MB") && ran.json()["created"] == 500, "{}", ran.err);
    assert_eq!(import(BEADS, "").1.err, "");
}

#[test]
fn a_folder_above_the_task_files_is_said_to_have_none() {
    let project = Project::new();
    fs::create_dir_all(project.root().join("lists/one")).unwrap();
    fs::write(project.root().join("lists/one/1.json"), r#"{"id": 1, "subject": "A"}"#).unwrap();
    assert!(project.cli("import lists").expect(0).err.contains("lists has no task files"));
    assert_eq!(project.cli("import lists/one").expect(0).err, "");
}
