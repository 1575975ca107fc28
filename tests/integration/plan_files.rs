//! Plans as people save them.

use crate::prelude::*;

const JSON: &str = r#"{"tasks": [
  {"id": "2", "subject": "Größe 2", "blockedBy": ["1.10"], "labels": ["no"], "extra": {"n": 1}},
  {"id": "1.10", "subject": "2024", "priority": 0}
]}"#;

const YAML: &str = "\
# Plain scalars are read as they are written.
tasks:
  - id: 2
    subject: Größe 2
    blockedBy: [1.10]
    labels: [no]
    extra: {n: 1}

  - id: 1.10
    subject: 2024
    priority: 0
    description:
    blockedBy:
";

fn plan(name: &str, bytes: impl AsRef<[u8]>) -> (Project, Ran) {
    let project = Project::new();
    fs::write(project.root().join(name), bytes).unwrap();
    let ran = project.cli(&format!("--json plan {name}"));
    (project, ran)
}

#[track_caller]
fn assert_planned(project: &Project) {
    let work = |task: &taskstore::Task| json!([task.id, task.subject, task.blocked_by, task.labels, task.extra]);
    let tasks: Vec<Value> = project.operator().list(List::new()).unwrap().tasks.iter().map(work).collect();
    assert_eq!(tasks, [json!(["1.10", "2024", [], [], null]), json!(["2", "Größe 2", ["1.10"], ["no"], {"n": 1}])]);
}

#[test]
fn every_way_of_saving_a_plan_gives_the_same_tasks() {
    let bare = &JSON[JSON.find('[').unwrap()..JSON.len() - 1];
    let loose = JSON.replace(r#""id": "2""#, r#""id": 2, "parent": null"#).replace(": 0", r#": "0", "labels": null"#);
    let (fenced, fenced_yaml) = (format!("```json\n{JSON}\n```\n"), format!("```\n{YAML}```"));
    let bare_yaml = YAML.replace("tasks:\n", "---\n");
    for (name, text) in [
        ("p.json", JSON),
        ("p.json", bare),
        ("p.json", &loose),
        ("p.yaml", JSON),
        ("p.yaml", YAML),
        ("p", &bare_yaml),
        ("p", &fenced),
        ("p", &fenced_yaml),
    ] {
        let marked = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        for bytes in [text.into(), marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            let (project, ran) = plan(name, bytes);
            ran.expect(0);
            assert_planned(&project);
        }
    }
}

#[test]
fn a_plan_comes_from_standard_input_or_under_wasmtime_from_a_second_folder() {
    for (host, text) in [(native as fn(&_) -> _, JSON), (native, YAML), (stock, JSON), (stock, YAML)] {
        let (project, _) = plan("input", "");
        let input = project.root().join("input");
        fs::write(&input, text).and_then(|()| fs::create_dir(project.tasks())).unwrap();
        run(host(project.root()).args(["plan", "-"]).stdin(fs::File::open(input).unwrap())).expect(0);
        assert_planned(&project);

        let mut both = wasmtime(project.root());
        both.args(["--dir", ".", "--dir", ".tasks"]).arg(component_file()).args(["--json", "plan", "input"]);
        assert_eq!(run(&mut both).expect(0).json()["unchanged"], json!(["2", "1.10"]));
    }
}

#[test]
fn a_bad_plan_is_refused_with_the_file_the_place_and_the_cause() {
    let cases: [(&str, &[u8], &[&str]); 12] = [
        ("p.json", b"[\n{\"subject\": \"a\",}]", &["line 2 column"]),
        ("p.json", b"[{\"subject\": \"a\"},\n{\"subject\": \"b\", \"blocked_by\": []}]", &["`blocked_by`", "line 2"]),
        ("p.json", br#"[{"subject": "a", "priority": "high"}]"#, &["`priority` must be a whole number"]),
        ("p.json", br#"[{"subject": "a", "status": "completed"}]"#, &["unknown field `status`"]),
        ("p.json", br#"[{"subject": "a", "id": 1.10}]"#, &["`id` must be a string"]),
        ("p.json", br#"[{"subject": "a", "labels": [], "labels": ["b"]}]"#, &["duplicate field `labels`"]),
        ("p.json", br#"[{"id": 1, "subject": "a", "labels": [], "labels": ["b"]}]"#, &["duplicate field `labels`"]),
        ("p.json", br#"{"task": []}"#, &["unknown field `task`"]),
        ("p.json", b"[{\"subject\": \"Gr\xf6\xdfe\"}]", &["UTF-8"]),
        ("p.json", b" \n", &["empty"]),
        ("p.yaml", b"- subject: a\n- subject: b\n  blockers: [a]\n", &["`blockers`", "line 3"]),
        ("p.yaml", b"- subject: a\n---\n- subject: b\n", &["document"]),
    ];
    for (name, bytes, named) in cases {
        let (project, ran) = plan(name, bytes);
        let error = &ran.expect(1).json()["error"];
        assert_eq!(error["code"], "invalid_argument");
        let message = error["message"].as_str().unwrap();
        assert!(message.contains(name) && named.iter().all(|part| message.contains(part)), "{message}");
        assert!(!project.tasks().exists());
    }
    assert!(Project::new().cli("plan absent.json").expect(1).err.contains("Cannot read absent.json"));
}

#[test]
fn a_yaml_plan_may_be_as_large_as_a_json_one() {
    let entry = |number| format!("- {{id: t{number}, subject: s, priority: 1, labels: [a, b, c]}}\n");
    let project = Project::new();
    fs::write(project.root().join("p.yaml"), (0..100_000).map(entry).collect::<String>()).unwrap();
    assert_eq!(project.json("plan p.yaml --dry-run")["total"], 100_000);
}
