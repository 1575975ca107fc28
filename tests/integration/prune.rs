//! Pruning, and the heartbeats that would otherwise fill a store.

use crate::prelude::*;

const DAY: u64 = 86_400;

fn holds_text(project: &Project, text: &str) -> bool {
    let has = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    project.files("").iter().any(|(path, bytes)| has(bytes) || has(path.file_name().unwrap().as_encoded_bytes()))
}

fn force(store: &Store, ids: &[&str]) {
    ids.iter().for_each(|id| drop(store.complete(Complete::new(id).force(true)).unwrap()));
}

#[test]
fn only_old_finished_tasks_that_nothing_unfinished_needs_are_removed() {
    let (project, store) = project_with([
        task("alone"),
        task("given-up"),
        task("far-blocker"),
        task("blocker").blocked_by(["far-blocker"]),
        task("open").blocked_by(["blocker"]),
        task("done-part").parent("open"),
        task("old-parent"),
        task("young-child").parent("old-parent"),
        task("whole"),
        task("part").parent("whole"),
    ]);
    force(&store, &["alone", "far-blocker", "blocker", "done-part", "young-child", "old-parent", "part", "whole"]);
    store.cancel("given-up").unwrap();
    project.advance(10 * DAY);
    store.reopen("young-child").unwrap();
    force(&store, &["young-child"]);
    store.flush();

    refused(project.worker("w").prune(Prune::new(7)), Forbidden);
    refused(store.prune(Prune::default()), InvalidArgument);
    assert_eq!(store.prune(Prune::new(11).dry_run(true)).unwrap().removed, NONE);
    let before = project.files("");
    let trial = store.prune(Prune::new(7).dry_run(true)).unwrap();
    assert_eq!(project.files(""), before);
    assert_eq!(trial.removed, ["alone", "given-up", "far-blocker", "whole", "part"]);
    assert_eq!(store.prune(Prune::new(7)).unwrap(), taskstore::reply::Pruned { dry_run: false, ..trial });

    let fresh = project.operator();
    assert_eq!(ids(fresh.list(List::new().all(true))), ["blocker", "open", "done-part", "old-parent", "young-child"]);
    assert_eq!(fresh.claim("open").unwrap().handover.blockers[0].id, "blocker");
    assert_eq!(fresh.show("blocker").unwrap().blocked_by, NONE);
    let told: Vec<_> = fresh.log(Log::new()).unwrap().events.into_iter().map(|event| event.operation).collect();
    assert_eq!(told, ["reopen", "complete", "prune", "claim"]);
    assert_eq!(fresh.doctor(Doctor::new()).unwrap().problems, []);
}

#[test]
fn pruned_deleted_and_overwritten_text_is_gone_from_the_folder() {
    let project = Project::new();
    fs::create_dir(project.tasks()).unwrap();
    let adopted = json!({"id": "adopted-id", "subject": "adopted-text", "status": "completed"});
    fs::write(project.tasks().join("task_1.json"), adopted.to_string()).unwrap();
    let store = project.operator();
    store.plan(Plan::new((0..100).map(|number| task(&format!("t{number}"))))).unwrap();
    store.create(task("pruned-id").description("pruned-text".repeat(7_000))).unwrap();
    store.create(task("reused").description("deleted-text")).unwrap();
    store.edit(Edit::new("t0").description("overwritten-text")).unwrap();
    store.flush();
    force(&store, &["pruned-id"]);
    store.delete("reused").unwrap();
    store.create(task("reused")).unwrap();
    store.edit(Edit::new("t0").description("kept-text")).unwrap();
    let export: String = store.export().unwrap().json_lines().collect();

    let texts = ["adopted-id", "adopted-text", "pruned-id", "pruned-text", "deleted-text", "overwritten-text"];
    assert!(texts.iter().all(|text| holds_text(&project, text)));
    store.prune(Prune::new(0)).unwrap();
    assert_eq!(texts.into_iter().filter(|text| holds_text(&project, text)).collect::<Vec<_>>(), NONE);
    assert!(holds_text(&project, "kept-text"));
    let again = project.operator().import(Import::new([SourceFile::new("old", export)])).unwrap();
    assert_eq!((again.created, again.kept), (0, 2), "an old export does not bring them back");
}

#[test]
fn claims_numbers_repeats_and_open_handles_of_every_host_outlive_it() {
    let (project, store) = project_with([task("first"), task("held"), task("last")]);
    let worker = project.worker("w");
    worker.claim("held").unwrap();
    finish(&store, "first");
    let sequence = store.log(Log::new()).unwrap().sequence;
    project.cli("prune --older-than 0").expect(0);
    assert!(run(stock(project.root()).args(["prune", "--older-than", "0"])).expect(0).out.starts_with("Removed"));

    worker.complete("held").unwrap();
    assert_eq!(store.create(task("last")).unwrap().version, 1);
    assert_eq!(store.claim("last").unwrap().task.claim, Some(3));
    assert_eq!(ids(worker.list(List::new().all(true))), ["held", "last"]);
    assert_eq!(store.log(Log::new().after(sequence)).unwrap().total, 2);
}

#[test]
fn heartbeats_neither_fill_the_folder_nor_the_log() {
    let (project, _) = project_with([task("a"), task("b")]);
    let [host, script] = ["host", "script"].map(|agent| project.worker(agent));
    host.claim("a").unwrap();
    script.claim("b").unwrap();
    let mut largest = 0;
    for round in 0..4_000 {
        project.advance(120);
        host.execute(&KeepAlive::new().into()).unwrap();
        script.renew("b").unwrap();
        if round % 100 == 0 {
            host.flush();
            script.flush();
            largest = project.files(".store").values().map(Vec::len).sum::<usize>().max(largest);
        }
    }
    assert_eq!((host.show("a").unwrap().version, host.take_warnings()), (4_002, vec![]));
    assert!(largest < 1_500_000, "8,000 heartbeats take 3 MB, and {largest} bytes were kept");
    let told: Vec<_> = host.log(Log::new()).unwrap().events.into_iter().map(|event| event.operation).collect();
    assert_eq!(told, ["plan", "plan", "claim", "claim", "renew"]);
}
