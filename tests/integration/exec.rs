//! All that works as usual inside `exec`.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::prelude::*;

#[test]
fn commands_work_under_the_parents_identity_and_what_is_still_held_is_released() {
    for line in ["exec --agent coder", "exec --agent coder --unconfined"] {
        let project = Project::new();
        let script = r#"set -e
            printf '[{"id": "a", "subject": "A"}, {"id": "b", "subject": "B", "blockedBy": ["a"]}]' | taskstore plan -
            taskstore claim
            taskstore claim a && exit 1
            mkdir deep && cd deep && taskstore complete a --result Done
            grep -q completed ../.tasks/a.json
            taskstore call task_claim && taskstore checkpoint b Half && taskstore --json show b > ../held.json
            taskstore brief"#;
        let ran = run(&mut project.with_script(line, script)).expect(0);
        assert!(ran.out.contains(r#"checkpoint: "Half""#) && !ran.out.contains("token"), "{ran:?}");
        let store = project.operator();
        assert_eq!(store.show("a").unwrap().completed_by.as_deref(), Some("coder"));
        let held: taskstore::reply::TaskReply = serde_json::from_str(&project.await_file("held.json")).unwrap();
        assert_eq!(held.task.lease_expires_at, Some(held.task.updated_at.plus_seconds(300)));
        assert_eq!(
            (&project.task_file("b")["status"], &project.task_file("b")["checkpoint"]),
            (&json!("pending"), &json!("Half"))
        );
    }
}

#[test]
fn the_mcp_server_finds_its_parent_with_no_environment_and_outlives_nothing() {
    let (project, store) = project_with([task("a")]);
    let mut command = native(project.root());
    let mut server =
        McpServer::start(command.args(["exec", "--lease", "30", "--", "env", "-i"]).arg(binary()).arg("mcp"));
    assert_eq!(server.call("task_claim", json!({}))["task"]["owner"], "tester-worker");
    let first = store.show("a").unwrap().lease_expires_at;
    eventually("the parent renews the lease", || store.show("a").unwrap().lease_expires_at > first);
    assert!(server.close().success());
    assert_eq!(state(&store, "a"), State::Ready);
}

#[test]
fn the_parent_sets_the_role_and_with_a_given_token_keeps_the_claims() {
    let (project, store) = project_with([task("a").review(true), task("b")]);
    finish(&store, "a");
    run(&mut project.with_script("exec", "taskstore approve a")).expect(1);
    run(&mut project.with_script("exec --role reviewer --token t", "taskstore approve a && taskstore claim b"))
        .expect(0);
    assert_eq!(state(&store, "b"), State::Running);
    run(&mut project.with_script("exec --role reviewer --token t", "taskstore complete b")).expect(0);
}

#[test]
fn another_store_is_used_directly() {
    let (project, store) = project_with([task("a")]);
    run(&mut project.with_script("exec", "taskstore --dir scratch --agent me create x --id x")).expect(0);
    assert!(project.root().join("scratch/x.json").exists() && store.show("x").is_err());
}

#[test]
fn streams_variables_and_the_network_pass_through() {
    let project = Project::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        "cat; echo $KEPT >&2; bash -c 'echo hello > /dev/tcp/127.0.0.1/{}'",
        listener.local_addr().unwrap().port()
    );
    fs::write(project.root().join("input"), "typed").unwrap();
    let input = fs::File::open(project.root().join("input")).unwrap();
    let ran = run(project.with_script("exec", &script).env("KEPT", "kept").stdin(input)).expect(0);
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("typed", "kept\n"));
    assert_eq!(std::io::read_to_string(listener.accept().unwrap().0).unwrap(), "hello\n");
}

#[test]
fn the_exit_status_or_the_fatal_signal_passes_through() {
    let project = Project::new();
    for line in ["exec", "exec --unconfined"] {
        for status in [0, 1, 42, 143] {
            run(&mut project.with_script(line, &format!("exit {status}"))).expect(status);
        }
        for signal in [Signal::TERM, Signal::INT, Signal::KILL, Signal::SEGV, Signal::PIPE].map(Signal::as_raw) {
            assert_eq!(
                run(&mut project.with_script(line, &format!("ulimit -c 0; kill -{signal} $$"))).signal,
                Some(signal)
            );
        }
        assert!(project.cli(&format!("{line} -- no-such-program")).expect(127).err.contains("no-such-program"));
    }
}

#[test]
fn signals_to_the_parent_reach_the_command() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::USR1] {
        let project = Project::new();
        let script = format!("trap 'exit 7' {}; echo > started; while :; do sleep 0.01; done", signal.as_raw());
        let parent = Background::start(&mut project.with_script("exec", &script));
        project.await_file("started");
        parent.signal(signal);
        parent.finish().expect(7);
    }
}

#[test]
fn the_command_has_the_terminal_gets_ctrl_c_once_and_gives_the_terminal_back() {
    let project = Project::new();
    let inner = "[ -t 0 ] && [ -t 1 ] && : < /dev/tty || exit; trap 'echo >> caught' INT; echo > started; \
                 until [ -e enough ]; do sleep 0.01; done";
    let script = format!(
        r#"trap : INT; "$0" exec -- sh -c "{inner}"; "$0" exec -- bash --norc -ic 'exit 5'; echo $? > status; read line; echo $line > read"#
    );
    fs::write(project.root().join("session.sh"), script.replace("\"$0\"", binary().to_str().unwrap())).unwrap();
    let mut terminal = Command::new("script");
    terminal.args(["-qec", "exec sh session.sh", "/dev/null"]).current_dir(project.root());
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keyboard = terminal.stdin.take().unwrap();

    project.await_file("started");
    keyboard.write_all(b"\x03").unwrap();
    project.await_file("caught");
    std::thread::sleep(std::time::Duration::from_millis(200));
    fs::write(project.root().join("enough"), "").unwrap();
    assert_eq!(project.await_file("status"), "5\n");
    keyboard.write_all(b"typed later\n").unwrap();
    assert_eq!((project.await_file("read"), project.await_file("caught")), ("typed later\n".into(), "\n".into()));
    terminal.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    assert!(terminal.wait().unwrap().success());
}
