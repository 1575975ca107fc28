//! What crashes, full disks, damage and newer versions leave in `.store`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use xxhash_rust::xxh64::xxh64;

use crate::prelude::*;

/// A store with one commit for each id.
fn with_commits(ids: &[&str]) -> Project {
    let project = Project::new();
    for id in ids {
        project.json(&format!("create {id} --id {id}"));
    }
    project
}

fn listed(project: &Project) -> Vec<taskstore::TaskId> {
    ids(project.operator().list(List::new()))
}

fn append(project: &Project, bytes: &[u8]) {
    fs::File::options().append(true).open(project.journal()).unwrap().write_all(bytes).unwrap();
}

/// The line with which a writer would create `id`, and its slot. The store is left as it was.
fn next_commit(project: &Project, id: &str) -> (Vec<u8>, std::path::PathBuf) {
    let before = project.files("");
    let end = before[&project.journal()].len();
    project.json(&format!("create {id} --id {id}"));
    let line = fs::read(project.journal()).unwrap()[end..].to_vec();
    fs::remove_file(project.tasks().join(format!("{id}.json"))).unwrap();
    before.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    (line, project.tasks().join(format!(".store/slots/1-{end}")))
}

#[test]
fn a_write_cut_short_is_invisible_and_the_next_writer_finishes_it_from_its_slot() {
    for kept in [0, 1, 30, 200] {
        let project = with_commits(&["a"]);
        let (line, slot) = next_commit(&project, "b");
        fs::write(slot, &line).unwrap();
        append(&project, &line[..kept]);
        assert_eq!(listed(&project), ["a"]);
        assert_eq!(project.cli("create c --id c").expect(0).err, "");
        assert_eq!(listed(&project), ["a", "b", "c"]);
        assert_eq!(project.task_file("b")["subject"], "b");
    }
}

#[test]
fn a_torn_tail_is_kept_in_quarantine_and_wholly_overwritten() {
    let project = with_commits(&["a"]);
    let (line, _) = next_commit(&project, "b");
    let tail = [&line[..150], &[0; 3_000], b"\nmore rubbish"].concat();
    append(&project, &tail);
    assert_eq!(project.cli("list").expect(0).err, "");

    assert!(project.cli("create c --id c").expect(0).err.contains("quarantine"));
    assert_eq!(project.cli("create d --id d").expect(0).err, "");
    assert_eq!(listed(&project), ["a", "c", "d"]);
    assert_eq!(project.files(".store/quarantine").into_values().collect::<Vec<_>>(), [tail]);
    let journal = fs::read_to_string(project.journal()).unwrap();
    assert!(journal.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn rubbish_in_a_slot_is_passed_over() {
    let project = with_commits(&["a"]);
    let (line, slot) = next_commit(&project, "b");
    let (unchained, _) = next_commit(&with_commits(&["x"]), "y");
    fs::write(&slot, "").unwrap();
    fs::write(slot.with_extension("1"), &line[..99]).unwrap();
    fs::write(slot.with_extension("2"), unchained).unwrap();
    project.json("create c --id c");
    assert_eq!(listed(&project), ["a", "c"]);
    assert!(project.files(".store/slots").is_empty());
}

#[test]
fn damage_refuses_writes_while_reads_give_the_intact_part_with_a_warning() {
    for (commit, intact, has_watermark) in [(0, 0, true), (1, 1, false), (2, 2, true)] {
        let project = with_commits(&["a", "b", "c"]);
        let mut lines: Vec<String> = fs::read_to_string(project.journal()).unwrap().lines().map(Into::into).collect();
        lines[commit] = lines[commit].replace("create", "cremte");
        fs::write(project.journal(), lines.join("\n") + "\n").unwrap();
        if !has_watermark {
            fs::remove_file(project.tasks().join(".store/published")).unwrap();
        }
        let before = project.files("");

        let read = project.cli("--json list").expect(0);
        assert_eq!(read.json()["total"], intact);
        assert!(read.err.contains(&format!("damaged after commit {commit}")), "{read:?}");
        assert!(read.json()["warnings"][0].as_str().unwrap().contains("damaged"));
        for command in ["create d", "show c"] {
            assert_eq!(project.cli(&format!("--json {command}")).expect(4).json()["error"]["code"], "corrupt");
        }
        assert_eq!(project.files(""), before);
    }
}

#[test]
fn a_missing_side_file_is_damage() {
    let project = Project::new();
    project.operator().create(task("a").description("x".repeat(70_000))).unwrap();
    assert!(fs::metadata(project.journal()).unwrap().len() < 1_000);
    assert_eq!(listed(&project), ["a"]);
    fs::remove_dir_all(project.tasks().join(".store/large")).unwrap();
    assert!(refused(project.operator().create("b"), Corrupt).message.contains(".store/large/"));
}

#[test]
fn a_commit_in_a_newer_format_is_refused_untouched() {
    let project = with_commits(&["a"]);
    let (line, _) = next_commit(&project, "b");
    // As docs/format.md describes the checksum.
    let rest = format!(r#"{}","format":2,"novel":[]}}{}"#, str::from_utf8(&line[72..102]).unwrap(), '\n');
    let checksum = format!("{:016x}", xxh64(rest.as_bytes(), xxh64(&line[..56], 0)));
    append(&project, &[&line[..56], checksum.as_bytes(), rest.as_bytes()].concat());
    let before = project.files("");
    for command in ["list", "create c"] {
        assert_eq!(project.cli(&format!("--json {command}")).expect(4).json()["error"]["code"], "unsupported_version");
    }
    assert_eq!(project.files(""), before);
}

#[test]
fn a_write_that_fails_says_whether_the_change_may_still_be_made() {
    let project = with_commits(&["a", "b", "c"]);
    let limited = |blocks: u32, id: &str| {
        let script =
            format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" --dir .tasks --json create {id} --id {id}"#);
        let ran = run(Command::new("sh").args(["-c", &script]).arg(binary()).current_dir(project.root())).expect(4);
        assert_eq!(ran.json()["error"]["code"], "unavailable");
        ran.json()["error"]["mayHaveBeenMade"].clone()
    };
    assert_eq!(limited(0, "never"), false, "not even its slot could be written");
    assert_eq!(limited(1, "maybe"), true, "its slot fits the limit, and the journal does not");
    project.json("create d --id d");
    assert_eq!(listed(&project), ["a", "b", "c", "maybe", "d"]);
}

#[test]
fn a_store_that_cannot_be_written_can_still_be_read() {
    let project = with_commits(&["a"]);
    // Permissions do not bind root, which therefore runs a copy of the binary as nobody.
    let copy = project.root().join("taskstore");
    run(Command::new("cp").arg(binary()).arg(&copy)).expect(0);
    fs::set_permissions(project.root().parent().unwrap(), fs::Permissions::from_mode(0o755)).unwrap();
    run(Command::new("chmod").args(["-R", "a+rX,a-w"]).arg(project.root())).expect(0);
    let unprivileged = |arguments: &[&str]| {
        let mut command = Command::new(&copy);
        if rustix::process::geteuid().is_root() {
            command.uid(65_534).gid(65_534);
        }
        run(command.current_dir(project.root()).env_clear().arg("--json").args(arguments))
    };
    let (read, write, first_write) =
        (unprivileged(&["list"]), unprivileged(&["claim"]), unprivileged(&["--dir", "new", "create", "x"]));
    run(Command::new("chmod").args(["-R", "u+w"]).arg(project.root())).expect(0);
    assert_eq!(read.expect(0).json()["total"], 1);
    assert_eq!(write.expect(4).json()["error"]["code"], "read_only");
    assert_eq!(first_write.expect(4).json()["error"]["code"], "read_only");
}

#[test]
fn an_open_handle_never_writes_to_a_store_that_was_removed() {
    for removed in [".tasks/.store", ".tasks"] {
        let (project, store) = project_with([task("old")]);
        fs::remove_dir_all(project.root().join(removed)).unwrap();
        project.json("create theirs --id theirs");
        store.create(task("ours")).unwrap();
        let expected = if removed == ".tasks" { &["theirs", "ours"][..] } else { &["old", "theirs", "ours"] };
        assert_eq!(listed(&project), expected);
    }
}

#[test]
fn no_token_is_anywhere_on_disk_or_in_the_log() {
    let (project, _) = project_with([task("a"), task("b"), task("c")]);
    let made = project.json("claim a")["token"].as_str().unwrap().to_owned();
    project.json(&format!("checkpoint a Progress --token {made}"));
    let given = "a-given-secret";
    assert_eq!(project.json(&format!("claim b --token {given}")).get("token"), None);
    project.json(&format!("complete b --token {given}"));
    let library = project.worker("w");
    library.claim("c").unwrap();
    library.flush();

    let journal = fs::read_to_string(project.journal()).unwrap();
    let hashes: Vec<&str> = journal.split(r#""tokenHash":""#).skip(1).map(|rest| &rest[..32]).collect();
    assert_eq!(hashes.len(), 4);
    let shown = [project.cli("log").out, project.cli("--json log").out, project.cli("--json list --all").out].concat();
    let files = project.files("");
    for token in [&made, given, library.caller().token.as_ref().unwrap()] {
        assert!(files.values().all(|bytes| !String::from_utf8_lossy(bytes).contains(token)));
        assert!(!shown.contains(token) && !format!("{library:?}").contains(token));
    }
    let task_files = ["a", "b", "c"].map(|id| project.task_file(id).to_string()).concat();
    assert!(hashes.iter().all(|hash| !task_files.contains(hash) && !shown.contains(hash)));
}
