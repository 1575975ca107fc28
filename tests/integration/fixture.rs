//! Stores in each format that has been written. Every later version must open them whole, so they never change.

use std::process::Command;

use crate::prelude::*;

#[test]
fn each_kept_store_opens_whole_and_can_be_worked_on() {
    let fixtures: Vec<_> = fs::read_dir(repository("tests/fixtures")).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(fixtures.len() >= 2);
    for fixture in fixtures {
        let project = Project::new();
        run(Command::new("cp").arg("-R").arg(fixture.join("tasks")).arg(project.tasks())).expect(0);
        let kept = |name: &str| fs::read_to_string(fixture.join(name)).unwrap();
        let parsed = |lines: &str| lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect::<Vec<Value>>();
        assert_eq!(parsed(&project.cli("export").expect(0).out), parsed(&kept("export.jsonl")));
        assert_eq!([project.json("log")], *parsed(&kept("log.json")));
        assert_eq!(project.cli("doctor").expect(0).err, "");

        // The holder's token is still known, so going on after its lease is no new attempt.
        assert_eq!(project.json("claim held --agent holder --token fixture")["task"]["failures"], 0);
        assert_eq!(project.json("complete held --agent holder --token fixture")["unblocked"], json!(["waiting"]));
        assert_eq!(project.cli("doctor").expect(0).err, "");
    }
}
