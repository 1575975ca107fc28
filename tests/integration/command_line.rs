//! The command line. Tests that take `on_both_hosts` run natively and under stock wasmtime.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::prelude::*;

fn on_both_hosts(test: impl Fn(&Project, &dyn Fn(&str) -> Ran)) {
    for host in [native, stock] {
        let project = Project::new();
        fs::create_dir(project.tasks()).unwrap();
        test(&project, &|line| run(host(project.root()).args(shlex::split(line).unwrap())));
    }
}

#[test]
fn every_command_passes_on_its_options() {
    on_both_hosts(|_, cli| {
        let step = |line: &str, expected: Value| {
            let reply = cli(&format!("{line} --json --token t")).expect(0).json();
            for (pointer, value) in expected.as_object().unwrap() {
                let path = if pointer.starts_with('/') { pointer.clone() } else { format!("/task/{pointer}") };
                assert_eq!(reply.pointer(&path), Some(value), "{pointer} of `{line}`: {reply}");
            }
        };
        step("create P --id p", json!({"createdBy": "tester"}));
        step("create G --id g --priority 0 --agent ann", json!({"priority": 0, "createdBy": "ann"}));
        step(
            r#"create A --id a --description '- d' --blocked-by g --parent p --label x --label y --review --max-attempts 5 --extra '{"k":1}'"#,
            json!({"description": "- d", "blockedBy": ["g"], "parent": "p", "labels": ["x", "y"], "review": true, "maxAttempts": 5, "extra": {"k": 1}}),
        );
        step(
            "edit a --subject B --remove-blocker g --add-label z --remove-label x --parent '' --if-version 1",
            json!({"subject": "B", "blockedBy": [], "labels": ["y", "z"], "parent": null, "review": true}),
        );
        step("edit p --add-blocker a,g --no-review", json!({"/message": "p waits for a, g to be completed."}));
        step("list --state blocked", json!({"/total": 1, "/tasks/0/id": "p"}));
        step("list --search b --label y --order topological", json!({"/total": 1, "/tasks/0/id": "a"}));
        step("ready --limit 1", json!({"/total": 2, "/tasks/0/id": "g", "/cursor": "0-2"}));
        step("ready --cursor 0-2", json!({"/tasks/0/id": "a"}));
        step("why p", json!({"/causes/1/id": "g"}));
        step("claim --label z --wait 1", json!({"id": "a", "state": "running"}));
        step("list --owner tester", json!({"/total": 1}));
        step("resume", json!({"id": "a", "claim": 1}));
        step(
            "checkpoint a '- half' --artifact f --artifact e",
            json!({"checkpoint": "- half", "artifacts": ["f", "e"]}),
        );
        step("renew a --lease 60", json!({"state": "running"}));
        step("release a --blocked-by g", json!({"waitingOn": ["g"]}));
        step("complete g --force", json!({"/unblocked": ["a"]}));
        step("claim a", json!({"/blockers/0/id": "g"}));
        step("fail a --error E", json!({"error": "E"}));
        step("retry a --delay 600", json!({"state": "scheduled"}));
        step("pause a --reason Q", json!({"reason": "Q"}));
        step("unpause a --answer A", json!({"answer": "A"}));
        step("complete a --force --result R --evidence 1 --evidence 2", json!({"result": "R", "evidence": ["1", "2"]}));
        step("reject a --reason No --agent bob --role reviewer", json!({"reason": "No", "failures": 2}));
        step("complete a --force", json!({"status": "in_review", "result": "R"}));
        step("approve a --force", json!({"/unblocked": ["p"]}));
        step("cancel p --reason Z", json!({"reason": "Z", "/stranded": []}));
        step("reopen g", json!({"/started": ["a"]}));
        step("delete p", json!({"id": "p"}));
        step("list --all", json!({"/total": 2}));
        step("show A", json!({"id": "a", "verifiedBy": "tester"}));
        step("status", json!({"/counts/completed": 1}));
        step("log p --limit 1", json!({"/events/0/operation": "delete"}));
    });
}

#[test]
fn the_exit_status_tells_done_refused_misused_idle_and_broken_apart() {
    on_both_hosts(|project, cli| {
        let outcome = |line: &str, status, code: &str| {
            let (text, json) = (cli(line).expect(status), cli(&format!("--json {line}")).expect(status));
            assert!(text.out.is_empty() && text.err.contains("error"), "{text:?}");
            let error = &json.json()["error"];
            assert_eq!(error["code"], code);
            assert!(error["message"].as_str() > Some("") && error["hint"].as_str() > Some(""), "{error}");
        };
        cli("--help").expect(0);
        cli("ready").expect(0);
        outcome("show a", 1, "not_found");
        outcome("create x --priority 7", 1, "invalid_argument");
        outcome("crate x", 2, "invalid_argument");
        outcome("create x --colour red", 2, "invalid_argument");
        outcome("fail a", 2, "invalid_argument");
        outcome("claim", 3, "nothing_ready");
        cli("create x").expect(0);
        outcome("delete x --role worker", 1, "forbidden");
        fs::write(project.journal(), "").unwrap();
        outcome("create y", 4, "corrupt");
    });
}

#[test]
fn a_claim_without_a_token_lasts_an_hour_and_prints_a_command_that_works_when_pasted() {
    let (project, store) = project_with([task("a")]);
    let claimed = project.cli(r#"claim --agent "o'brien \$(touch x)" --dir .tasks"#).expect(0).out;
    let task = store.show("a").unwrap();
    assert_eq!(task.lease_expires_at, Some(task.updated_at.plus_seconds(3_600)));
    project.cli("complete a").expect(1);

    let pasted = claimed.lines().last().unwrap();
    run(Command::new("sh").args(["-c", pasted]).current_dir(project.root().parent().unwrap())).expect(0);
    assert_eq!(store.show("a").unwrap().completed_by.as_deref(), Some("o'brien $(touch x)"));
}

#[test]
fn options_come_from_the_environment_unless_they_are_given() {
    let project = Project::new();
    let cli = |line: &str| {
        let variables = [("DIR", "elsewhere"), ("AGENT", "env"), ("TOKEN", "hush"), ("ROLE", "worker"), ("RUN", "r1")];
        let variables = variables.map(|(name, value)| (format!("TASKSTORE_{name}"), value));
        run(native(project.root()).envs(variables).args(line.split(' ')))
    };
    assert_eq!(cli("create a --id a --json").json()["task"]["createdBy"], "env");
    assert_eq!(cli("claim --json").json()["task"]["origin"]["run"], "r1");
    cli("renew a --token other").expect(1);
    cli("complete a").expect(0);
    cli("delete a").expect(1);
    assert!(project.root().join("elsewhere/a.json").exists() && !project.tasks().exists());
    cli("delete a --role operator").expect(0);
    assert!(!cli("--help").out.contains("hush"));

    let empty = ["DIR", "AGENT", "TOKEN", "ROLE"].map(|name| (format!("TASKSTORE_{name}"), ""));
    let created = run(native(project.root()).envs(empty).args(["--json", "create", "b"])).expect(0);
    assert_eq!(created.json()["task"]["createdBy"], "tester");
}

#[test]
fn a_list_is_short_and_aligned() {
    on_both_hosts(|_, cli| {
        for line in ["create 设计 --id a", "create Build --id build --blocked-by a", "create Later --id c --priority 4"]
        {
            cli(line).expect(0);
        }
        let expected = "\
a      ready    P2  设计
build  blocked  P2  Build  (waits for a)
2 of 3. Read on with --cursor 2-2
";
        assert_eq!(cli("list --limit 2").out, expected);
    });
}

#[test]
fn control_characters_in_task_text_are_shown_escaped_and_stored_as_they_are() {
    let nasty = "x\u{1b}[2J\r\u{7}\u{9b}\u{202e}\u{7f}\nfake  ready  y";
    on_both_hosts(|project, cli| {
        let store = project.builder(nasty).open().unwrap();
        store.create(NewTask::new(nasty).id("a").description(nasty).labels([nasty]).extra(json!(nasty))).unwrap();
        store.create(task("b").blocked_by(["a"])).unwrap();
        store.claim("a").unwrap();
        store.checkpoint(Checkpoint::new("a", nasty).artifacts([nasty])).unwrap();
        for command in ["list", "show a", "why b", "status", "log", "claim a", "pause a --reason r", "brief"] {
            let ran = cli(command);
            let shown = ran.out + &ran.err;
            assert!(shown.contains(r"x\u{1b}[2J\r"), "{command}: {shown}");
            assert!(!shown.contains(|it: char| (it.is_control() && it != '\n') || it == '\u{202e}'), "{command}");
            assert!(!shown.contains("\nfake"), "{command}");
        }
        assert_eq!(cli("--json show a").json()["task"]["subject"], nasty);
    });
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let (project, _) = project_with([task("a")]);
    let on_terminal = |no_color: &str| {
        let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
        let screen = ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
        let screen = fs::File::options().write(true).open(screen).unwrap();
        let mut command = native(project.root());
        run(command.arg("list").env("NO_COLOR", no_color).stdout(screen)).expect(0);
        BufReader::new(fs::File::from(terminal)).lines().next().unwrap().unwrap()
    };
    assert!(on_terminal("").contains("\u{1b}[32mready"));
    assert_eq!(on_terminal("1"), "a  ready  P2  a");
}

#[test]
fn following_the_log_prints_each_event_once_and_ends_quietly_with_its_reader() {
    for host in [native, stock] {
        let (project, store) = project_with([task("a")]);
        let mut follower = host(project.root());
        let mut follower =
            follower.args(["log", "--follow"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
        let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["operation"].clone();
        assert_eq!(next(), "plan");
        finish(&store, "a");
        assert_eq!([next(), next()], ["claim", "complete"]);
        drop(lines);
        eventually("the follower ends", || store.create("x").is_ok() && follower.try_wait().unwrap().is_some());
        assert_eq!(Ran::from(follower.wait_with_output().unwrap()).expect(0).err, "");
    }
}
