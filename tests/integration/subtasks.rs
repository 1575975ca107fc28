//! The waits that a parent and its children imply.

use crate::prelude::*;

#[test]
fn a_parent_waits_for_its_children_and_never_completes_by_itself() {
    let (_project, store) = project_with([task("p"), task("a").parent("p"), task("b").parent("p"), task("alone")]);
    assert_eq!(ids(store.ready(Ready::new())), ["a", "b", "alone"]);
    assert_eq!(refused(store.claim("p"), Blocked).details.waiting_on.unwrap(), ["a", "b"]);
    store.claim("a").unwrap();
    assert_eq!(store.complete(Complete::new("a").result("r")).unwrap().unblocked, NONE);
    assert_eq!(store.cancel("b").unwrap().unblocked, ["p"]);
    let children = store.claim("p").unwrap().handover.children;
    assert_eq!(children.iter().map(|child| child.result.as_deref()).collect::<Vec<_>>(), [Some("r")]);
}

#[test]
fn a_holder_that_splits_its_task_must_wait_for_the_parts() {
    let (project, _) = project_with([task("p")]);
    let worker = project.worker("w");
    worker.claim("p").unwrap();
    worker.create(task("part").parent("p")).unwrap();
    refused(worker.complete("p"), Blocked);
    assert_eq!(finish(&worker, "part"), NONE, "the parent is running, not ready");
    worker.complete("p").unwrap();
}

#[test]
fn descendants_wait_for_their_ancestors_blockers() {
    let (_project, store) =
        project_with([task("gate"), task("p").blocked_by(["gate"]), task("c").parent("p"), task("g").parent("c")]);
    assert_eq!(store.show("g").unwrap().waiting_on, ["gate"]);
    assert_eq!(store.show("c").unwrap().waiting_on, ["gate", "g"]);
    assert_eq!(finish(&store, "gate"), ["g"]);
    assert_eq!(store.claim("g").unwrap().handover.blockers[0].id, "gate");
}

#[test]
fn descendants_wait_for_an_ancestor_that_is_paused_or_cancelled() {
    let (_project, store) = project_with([task("p"), task("c").parent("p"), task("g").parent("c")]);
    store.pause(Pause::new("p", "r")).unwrap();
    assert_eq!(store.show("g").unwrap().waiting_on, ["p"]);
    store.unpause("p").unwrap();
    assert_eq!(ids(store.ready(Ready::new())), ["g"]);
    assert_eq!(store.cancel("p").unwrap().stranded, ["c", "g"]);
    assert_eq!(ids(store.ready(Ready::new())), NONE);
}

#[test]
fn implied_waits_count_in_cycle_checks() {
    let (_project, store) = project_with([task("p"), task("c").parent("p"), task("after").blocked_by(["p"])]);
    let path = |outcome| refused::<taskstore::Task>(outcome, Cycle).details.path.unwrap();
    assert_eq!(path(store.edit(Edit::new("c").add_blockers(["p"]))), ["c", "p", "c"]);
    assert_eq!(path(store.edit(Edit::new("p").add_blockers(["c"]))), ["p", "c", "p"]);
    assert_eq!(path(store.edit(Edit::new("c").add_blockers(["after"]))), ["c", "after", "p", "c"]);
    assert_eq!(path(store.edit(Edit::new("p").parent("c"))), ["p", "c", "p"]);
    assert_eq!(path(store.edit(Edit::new("p").parent("p"))), ["p", "p"]);
    assert_eq!(path(store.edit(Edit::new("after").parent("p"))), ["p", "after", "p"]);
    store.create(task("sibling").parent("p").blocked_by(["c"])).unwrap();
}

#[test]
fn why_lists_inherited_blockers_once_and_not_for_each_child() {
    let gates = ["g1", "g2", "g3"];
    let children = ["a", "b", "c"].map(|id| task(id).parent("p"));
    let (_project, store) =
        project_with(gates.map(task).into_iter().chain(children).chain([task("p").blocked_by(gates)]));
    assert_eq!(store.why("p").unwrap().causes.len(), 6);
    assert_eq!(store.why("a").unwrap().causes.len(), 3);
}
