//! Finding the store, in real git repositories.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::prelude::*;

/// A folder outside any repository.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, folder: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(folder)
    }

    fn made(&self, folder: &str) -> PathBuf {
        fs::create_dir_all(self.path(folder)).unwrap();
        self.path(folder)
    }

    fn git(&self, folder: &str, line: &str) -> String {
        git(&self.made(folder), line)
    }

    fn repository(&self, folder: &str) {
        self.git(folder, "init -b main");
        self.git(folder, "commit --allow-empty -m start");
    }

    fn cli(&self, folder: &str, line: &str) -> Ran {
        run(native(&self.made(folder)).arg("--json").args(line.split(' ')))
    }

    #[track_caller]
    fn assert_store(&self, from: &str, expected: &str) {
        assert_eq!(
            Path::new(self.cli(from, "status").expect(0).json()["store"].as_str().unwrap()),
            self.path(expected)
        );
    }
}

#[test]
fn the_first_write_makes_the_store_at_the_root_and_git_sees_only_task_files() {
    let scratch = Scratch::new();
    scratch.repository("repo");
    scratch.cli("repo/deep/down", "list").expect(0);
    assert_eq!(scratch.git("repo", "status --porcelain"), "");
    scratch.cli("repo/deep/down", "create a --id a").expect(0);
    assert_eq!(scratch.git("repo", "status --porcelain --untracked-files=all"), "?? .tasks/a.json\n");
}

#[test]
fn the_nearest_store_wins_but_none_above_the_repository() {
    let scratch = Scratch::new();
    scratch.made(".tasks");
    scratch.repository("repo");
    scratch.made("repo/package/.tasks");
    scratch.assert_store("repo/package/src", "repo/package/.tasks");
    scratch.assert_store("repo/other", "repo/.tasks");
    scratch.assert_store("repo/.git/refs", "repo/.tasks");
    scratch.assert_store("not-in-git/below", ".tasks");
}

#[test]
fn outside_git_the_store_is_made_in_the_current_folder() {
    let scratch = Scratch::new();
    scratch.cli("plain", "create a --id a").expect(0);
    assert!(scratch.path("plain/.tasks/a.json").exists());
}

#[test]
fn sessions_on_other_branches_and_in_linked_worktrees_share_the_main_checkouts_store() {
    let scratch = Scratch::new();
    scratch.repository("main");
    scratch.cli("main", "create a --id a").expect(0);
    scratch.git("main", "add .");
    scratch.git("main", "commit -m tasks");
    scratch.git("main", "worktree add -b feature ../linked");
    scratch.git("main", "worktree add --detach nested");
    assert!(scratch.path("linked/.tasks/a.json").exists(), "the worktree has a copy, which must not be used");
    scratch.assert_store("main/nested/src", "main/.tasks");
    assert_eq!(scratch.git("linked", "status --porcelain"), "");

    let origin = &scratch.cli("linked/src", "claim a").json()["task"]["origin"];
    assert_eq!(*origin, json!({"run": null, "workspace": scratch.path("linked"), "branch": "feature"}));
    scratch.git("main", "checkout -- .tasks");
    scratch.git("main", "checkout -b other");
    assert_eq!(scratch.cli("main", "claim a").json()["error"]["code"], "already_claimed");
}

#[test]
fn worktrees_of_a_bare_repository_share_a_store_in_its_common_folder() {
    let scratch = Scratch::new();
    scratch.repository("source");
    for (number, bare) in ["plain.git", "hidden/.git"].into_iter().enumerate() {
        scratch.git(".", &format!("clone --bare source {bare}"));
        for name in ["one", "two"].map(|name| format!("{name}{number}")) {
            scratch.git(bare, &format!("worktree add {}", scratch.path(&name).display()));
            scratch.cli(&name, "create x").expect(0);
            scratch.assert_store(&name, &format!("{bare}/.tasks"));
        }
        assert_eq!(scratch.cli(bare, "list").json()["total"], 2);
    }
}

#[test]
fn a_submodule_has_its_own_store_which_its_worktrees_share() {
    let scratch = Scratch::new();
    scratch.repository("library");
    scratch.repository("app");
    scratch.git("app", "submodule add ../library vendor");
    scratch.git("app/vendor", "worktree add ../../linked");
    scratch.assert_store("app/vendor", "app/vendor/.tasks");
    scratch.assert_store("linked", "app/vendor/.tasks");
}

#[test]
fn a_worktree_that_has_lost_its_repository_is_refused_unless_the_store_is_named() {
    let scratch = Scratch::new();
    scratch.repository("main");
    scratch.git("main", "worktree add ../linked");
    fs::rename(scratch.path("main"), scratch.path("moved")).unwrap();
    assert!(scratch.cli("linked", "create a").expect(4).out.contains("--dir"));
    scratch.cli("linked", "create a --id a --dir ../named/store").expect(0);
    assert!(scratch.path("named/store/a.json").exists());
}

#[test]
fn a_discovered_store_that_links_out_of_the_workspace_is_refused() {
    let scratch = Scratch::new();
    scratch.repository("repo");
    let link = scratch.path("repo/.tasks");
    symlink(scratch.made("outside"), &link).unwrap();
    for command in ["list", "create a"] {
        assert_eq!(scratch.cli("repo", command).expect(1).json()["error"]["code"], "forbidden");
    }
    assert_eq!(fs::read_dir(scratch.path("outside")).unwrap().count(), 0);
    scratch.cli("repo", "create a --dir .tasks").expect(0);

    fs::remove_file(&link).and_then(|()| symlink(scratch.path("absent"), &link)).unwrap();
    scratch.cli("repo", "create a").expect(4);
    assert!(!scratch.path("absent").exists());
    fs::remove_file(&link).and_then(|()| symlink(scratch.made("repo/inside"), &link)).unwrap();
    scratch.cli("repo", "create a").expect(0);
}
