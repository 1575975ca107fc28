//! Many tasks in one transaction.

use crate::prelude::*;

#[test]
fn entries_may_come_in_any_order_and_refer_to_keys_and_to_stored_tasks() {
    let (_project, store) = project_with([task("old")]);
    let entries = [
        NewTask::new("Ship").key("Ship it").blocked_by(["build", "old"]),
        NewTask::new("Part").key("part").parent("Ship it"),
        task("build"),
        NewTask::new("Nameless"),
    ];
    let planned = store.plan(Plan::new(entries)).unwrap();
    assert_eq!((planned.created.len(), planned.total, planned.keys.len()), (4, 4, 2));
    let ship = store.show(&planned.keys["Ship it"]).unwrap();
    assert_eq!(ship.waiting_on, ["build", "old", &planned.keys["part"]]);
    assert_eq!(ids(store.list(List::new()))[1..], planned.created);
}

#[test]
fn a_plan_is_all_or_nothing_and_names_the_entry_at_fault() {
    let (_project, store) = project_with([task("old")]);
    for (bad, code, named) in [
        (NewTask::new(" ").id("b"), InvalidArgument, "Entry 2 (\"b\"): subject is empty"),
        (task("a"), InvalidArgument, "Entry 2 (\"a\"): \"a\" names another entry"),
        (NewTask::new("x").key("a"), InvalidArgument, "\"a\" names another entry"),
        (task("b").blocked_by(["ghost"]), NotFound, "ghost"),
        (task("old").priority(0), Conflict, "Entry 2"),
    ] {
        let error = refused(store.plan(Plan::new([task("a"), bad])), code);
        assert!(error.message.contains(named), "{error}");
        assert_eq!(ids(store.list(List::new())), ["old"]);
    }
}

#[test]
fn a_cycle_in_a_plan_is_told_in_its_own_keys() {
    let entry = |key: &str, blocker: &str| NewTask::new(key).key(key).blocked_by([blocker]);
    let outcome = Project::new().operator().plan(Plan::new([entry("x", "y"), entry("y", "z"), entry("z", "x")]));
    assert_eq!(refused(outcome, Cycle).details.path.unwrap(), ["x", "y", "z", "x"]);
}

#[test]
fn a_plan_with_ids_can_be_repeated_and_extended() {
    let entries = [task("a"), task("b").blocked_by(["a"])];
    let (_project, store) = project_with(entries.clone());
    finish(&store, "a");
    let planned = store.plan(Plan::new(entries.into_iter().chain([task("c")]))).unwrap();
    assert_eq!(planned.unchanged, ["a", "b"]);
    assert_eq!(planned.created, ["c"]);
    assert_eq!(state(&store, "a"), State::Completed);
}

#[test]
fn update_makes_unheld_tasks_match_and_a_dry_run_only_says_so() {
    let (project, store) = project_with([task("a"), task("b").blocked_by(["a"]).description("d"), task("c")]);
    let reversed = || Plan::new([task("a").blocked_by(["b"]), task("b"), task("c"), task("d")]).update(true);
    let before = project.files("");
    let trial = store.plan(reversed().dry_run(true)).unwrap();
    store.flush();
    assert_eq!(project.files(""), before);

    let planned = store.plan(reversed()).unwrap();
    assert_eq!(taskstore::reply::Planned { dry_run: false, ..trial }, planned);
    let updated = json!([{"id": "a", "fields": ["blockedBy"]}, {"id": "b", "fields": ["description", "blockedBy"]}]);
    assert_eq!(json!(planned.updated), updated);
    assert_eq!(ids(store.ready(Ready::new())), ["b", "c", "d"]);
}

#[test]
fn update_leaves_held_and_finished_tasks_alone() {
    let (_project, store) = project_with([task("held"), task("done"), task("free")]);
    store.claim("held").unwrap();
    finish(&store, "done");
    for id in ["held", "done"] {
        refused(store.plan(Plan::new([task("free").priority(0), task(id).priority(0)]).update(true)), WrongStatus);
    }
    assert_eq!(store.show("free").unwrap().priority, 2);
    let planned = store.plan(Plan::new([task("free").priority(0), task("held"), task("done")]).update(true)).unwrap();
    assert_eq!(planned.unchanged, ["held", "done"]);
}

#[test]
fn a_chain_of_100_000_is_planned_sorted_and_traced_and_its_closing_edge_refused() {
    const LENGTH: usize = 100_000;
    let project = Project::new();
    let store = project.operator();
    let link = |number: usize| task(&format!("t{number}")).blocked_by(number.checked_sub(1).map(|it| format!("t{it}")));
    let last = format!("t{}", LENGTH - 1);

    let closed = (1..LENGTH).rev().map(link).chain([task("t0").blocked_by([&last])]);
    assert_eq!(refused(store.plan(Plan::new(closed)), Cycle).details.path.unwrap().len(), LENGTH + 1);
    assert_eq!(store.plan(Plan::new((0..LENGTH).rev().map(link))).unwrap().created.len(), LENGTH);

    let error = refused(store.edit(Edit::new("t0").add_blockers([&last])), Cycle);
    let path = error.details.path.unwrap();
    assert_eq!((path.len(), path[0].as_str(), &path[1], path[LENGTH].as_str()), (LENGTH + 1, "t0", &last, "t0"));
    assert!(error.message.len() < 500);
    assert_eq!(ids(store.ready(Ready::new())), ["t0"]);
    assert_eq!(ids(store.list(List::new().order(Order::Topological).limit(3))), ["t0", "t1", "t2"]);
    assert_eq!(store.why(&last).unwrap().causes.len(), LENGTH - 1);
    assert_eq!(finish(&store, "t0"), ["t1"]);
    assert_eq!(project.json("ready")["tasks"][0]["id"], "t1", "a new process reads it back");
}
