//! Real stores from `../shared/samples`, which is not part of this repository. Skipped where that folder is absent.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use taskstore::Task;

use crate::prelude::*;

#[test]
fn real_stores_import_with_their_counts_and_ready_sets() {
    let Ok(tools) = fs::read_dir(repository("../shared/samples")) else {
        // Past the capture of output, so that the skip is seen.
        return writeln!(std::io::stderr(), "skipped: there is no ../shared/samples").unwrap();
    };
    let tools = tools.filter_map(|tool| fs::read_dir(tool.unwrap().path()).ok());
    let stores: Vec<_> = tools.flatten().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!stores.is_empty());
    stores.iter().for_each(|store| check(store));
}

fn check(source: &Path) {
    let expected: Value = serde_json::from_slice(&fs::read(source.with_extension("expected.json")).unwrap()).unwrap();
    let project = Project::new();
    let mut line = format!("import '{}'", source.display());
    if source.ends_with("merge-conflict") {
        assert_eq!(project.cli(&format!("--json {line}")).expect(1).json()["error"]["code"], "conflict");
        line += " --prefer theirs";
    }
    assert_eq!(project.json(&line)["created"], expected["tasks"], "{source:?}");
    assert_eq!(project.json(&line)["unchanged"], expected["tasks"], "{source:?}");

    let store = project.operator();
    let baseline: BTreeSet<&str> = expected["ready"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    let mut seen = 0;
    for stored in store.export().unwrap().tasks {
        let task = store.show(&stored.id).unwrap();
        let is_in_baseline = baseline.contains(extra(&task, "originalId").unwrap_or(&task.id));
        seen += usize::from(is_in_baseline);
        let is_explained = match (is_in_baseline, task.state) {
            (true, State::Ready) => true,
            // The baseline knows nothing of subtasks, bookkeeping or dates.
            (true, State::Blocked) => task.waiting_on.iter().all(|id| !task.blocked_by.contains(id)),
            (true, State::Cancelled) => task.reason.as_deref().is_some_and(|it| it.contains("bookkeeping")),
            (true, state) => state == State::Scheduled,
            (false, State::Ready) => {
                let mut involved = task.blocked_by.iter().map(|id| store.show(id).unwrap()).chain([task.clone()]);
                involved.any(|it| has_rare_status_word(source, &it))
            }
            (false, _) => true,
        };
        assert!(is_explained, "{source:?}: {} is {}, waiting on {:?}", task.id, task.state, task.waiting_on);
    }
    assert_eq!(seen, baseline.len(), "{source:?}");
}

fn extra<'a>(task: &'a Task, name: &str) -> Option<&'a str> {
    task.extra.as_ref()?.get(name)?.as_str()
}

/// The baseline knows only the tool's own words for open and done.
fn has_rare_status_word(source: &Path, task: &Task) -> bool {
    let usual: &[&str] = match source.parent().unwrap() {
        tool if tool.ends_with("beads") => &["open", "closed"],
        tool if tool.ends_with("taskmaster") => &["done"],
        _ => &[],
    };
    extra(task, "originalStatus").is_some_and(|word| !usual.contains(&word))
}
