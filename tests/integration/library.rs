//! What the Rust library adds around the component.

use crate::prelude::*;

#[test]
fn an_open_handle_keeps_its_leases_alive_and_a_closed_one_lets_them_end() {
    let (project, store) = project_with([task("a"), task("b")]);
    let holder = project.builder("w").renew_leases(true).open().unwrap();
    holder.claim(Claim::from("a").lease(30)).unwrap();
    project.worker("w").claim(Claim::from("b").lease(30)).unwrap();
    for _ in 0..2 {
        project.advance(20);
        eventually("the lease is renewed", || store.show("a").unwrap().lease_expires_at == project.after(30));
    }
    assert_eq!((state(&store, "a"), state(&store, "b")), (State::Running, State::Reclaimable));
    drop(holder);
    project.advance(30);
    assert_eq!(state(&store, "a"), State::Reclaimable);
}

#[test]
fn keeping_alive_commits_only_when_a_third_of_the_lease_is_used() {
    let (project, store) = project_with([task("a")]);
    store.claim("a").unwrap();
    let version_after = |seconds| {
        project.advance(seconds);
        store.execute(&KeepAlive::new().into()).unwrap();
        store.show("a").unwrap().version
    };
    assert_eq!([99, 1, 99].map(version_after), [2, 3, 3]);
}

#[test]
fn task_files_follow_while_the_handle_stays_open_and_when_it_closes() {
    let project = Project::new();
    let store = project.operator();
    store.create(task("a")).unwrap();
    eventually("the file is there", || project.tasks().join("a.json").exists());
    store.claim("a").unwrap();
    drop(store);
    assert_eq!(project.task_file("a")["status"], "in_progress");
}

#[test]
fn a_handle_opened_before_the_store_exists_sees_it_appear() {
    let project = Project::new();
    let early = project.operator();
    assert_eq!(ids(early.list(List::new())), NONE);
    project.json("create a --id a");
    assert_eq!(ids(early.list(List::new())), ["a"]);
}

#[test]
fn one_handle_serves_several_threads_and_async_code() {
    let (_project, store) = project_with((0..41).map(|number| task(&format!("t{number}"))));
    let claim = || store.claim(Claim::new()).unwrap();
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| [(); 10].map(|()| claim())))));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(async { claim() }).task.claim, Some(41));
}

#[test]
fn a_caller_needs_a_name_and_a_token_that_is_not_blank() {
    let project = Project::new();
    refused(project.builder(" ").open().unwrap().create("x"), InvalidArgument);
    refused(project.builder("a").token("").open().unwrap().create("x"), InvalidArgument);
}

#[test]
fn a_file_is_no_store_folder() {
    let project = Project::new();
    fs::write(project.tasks(), "").unwrap();
    assert_eq!(refused(Store::open(project.tasks()), Unavailable).details.may_have_been_made, Some(false));
}
