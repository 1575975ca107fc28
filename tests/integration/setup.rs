//! Registering with harnesses.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::prelude::*;

const HARNESSES: [&str; 4] = ["claude", "codex", "cursor", "gemini"];

fn path() -> String {
    format!("{}:/usr/bin:/bin", binary().parent().unwrap().display())
}

fn setup(project: &Project, line: &str) -> Ran {
    run(native(project.root()).env("PATH", path()).arg("setup").args(line.split(' ')))
}

fn write(project: &Project, file: &str, text: &str) {
    let path = project.root().join(file);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
}

fn read(project: &Project, file: &str) -> String {
    fs::read_to_string(project.root().join(file)).unwrap()
}

fn at(project: &Project, file: &str, pointer: &str) -> Value {
    let text = read(project, file);
    let parsed =
        if file.ends_with("toml") { toml_edit::de::from_str(&text).ok() } else { serde_json::from_str(&text).ok() };
    parsed
        .and_then(|parsed: Value| parsed.pointer(pointer).cloned())
        .unwrap_or_else(|| panic!("no {pointer} in {text}"))
}

#[test]
fn the_registered_server_starts_and_the_hook_briefs_the_model_on_what_it_holds() {
    let nested = "/hooks/SessionStart/0/hooks/0/command";
    for (harness, server, hook, context) in [
        ("claude", (".mcp.json", "mcpServers"), (".claude/settings.json", nested), None),
        ("codex", (".codex/config.toml", "mcp_servers"), (".codex/hooks.json", nested), None),
        (
            "cursor",
            (".cursor/mcp.json", "mcpServers"),
            (".cursor/hooks.json", "/hooks/sessionStart/0/command"),
            Some("/additional_context"),
        ),
        (
            "gemini",
            (".gemini/settings.json", "mcpServers"),
            (".gemini/settings.json", nested),
            Some("/hookSpecificOutput/additionalContext"),
        ),
    ] {
        let project = Project::new();
        assert_eq!(setup(&project, harness).expect(0).err, "");
        let as_harness = |program: &str| {
            let mut command = Command::new(program);
            command.env_clear().env("PATH", path()).current_dir(project.root());
            command
        };
        let brief = || run(as_harness("sh").args(["-c", at(&project, hook.0, hook.1).as_str().unwrap()])).expect(0);
        assert_eq!(brief().out, "", "there is no store yet");

        let launch = at(&project, server.0, &format!("/{}/taskstore", server.1));
        assert_eq!((&launch["command"], &launch["args"]), (&json!("taskstore"), &json!(["mcp"])));
        let mut server = McpServer::start(as_harness("taskstore").arg("mcp"));
        server.call("task_create", json!({"id": "a", "subject": "A"}));
        server.call("task_claim", json!({}));
        server.call("task_checkpoint", json!({"id": "a", "summary": "Half way"}));
        let brief = context.map_or(brief().out, |it| brief().json().pointer(it).unwrap().as_str().unwrap().to_owned());
        assert!(brief.contains(r#"checkpoint: "Half way""#), "{harness}: {brief}");
    }
}

#[test]
fn harnesses_that_have_such_rules_are_told_not_to_write_the_store() {
    let project = Project::new();
    setup(&project, "claude").expect(0);
    setup(&project, "cursor").expect(0);
    assert_eq!(at(&project, ".claude/settings.json", "/permissions/deny"), json!(["Edit(/.tasks/**)"]));
    assert_eq!(at(&project, ".claude/settings.json", "/sandbox"), json!({"filesystem": {"denyWrite": ["./.tasks"]}}));
    assert_eq!(at(&project, ".cursor/cli.json", "/permissions"), json!({"allow": [], "deny": ["Write(.tasks/**)"]}));
    assert_eq!(at(&project, ".cursor/hooks.json", "/version"), 1);
}

#[test]
fn a_dry_run_or_a_second_run_changes_nothing() {
    for harness in HARNESSES {
        let project = Project::new();
        let trial = setup(&project, &format!("{harness} --dry-run --json")).expect(0).json();
        assert_eq!(fs::read_dir(project.root()).unwrap().count(), 1, "only .git");
        assert_eq!(setup(&project, &format!("{harness} --json")).json()["files"], trial["files"]);

        let files: Vec<_> = trial["files"].as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap()).collect();
        let texts = || files.iter().map(|file| read(&project, file)).collect::<Vec<_>>();
        let first = texts();
        assert!(!setup(&project, harness).expect(0).out.contains("added"));
        assert_eq!(texts(), first);
    }
}

#[test]
fn everything_else_in_the_files_stays_as_it_was_written() {
    let project = Project::new();
    let files = [
        (
            ".mcp.json",
            "\u{feff}{\r\n\t\"z\": 1.50,\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {\"command\": \"é\\u00e9\"}\r\n\t}\r\n}\r\n",
        ),
        (
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Read(.env)"]}, "hooks": {"SessionStart": [{"hooks": []}]}}"#,
        ),
        (".gemini/settings.json", "{\n  // Mine\n  \"theme\": \"dark\" /* too */\n}\n"),
        (".codex/config.toml", "# Mine\r\nmodel = 'x'   # too\r\n\r\n[mcp_servers.other]\r\ncommand = \"y\"\r\n"),
        (".codex/hooks.json", ""),
    ];
    files.iter().for_each(|(file, text)| write(&project, file, text));
    let private = project.root().join(".mcp.json");
    fs::set_permissions(&private, fs::Permissions::from_mode(0o640)).unwrap();
    HARNESSES.iter().for_each(|harness| drop(setup(&project, harness).expect(0)));

    for (file, old) in files {
        let new = read(&project, file);
        let mut rest = new.chars();
        assert!(new.contains("taskstore") && old.chars().all(|kept| rest.any(|it| it == kept)), "{new}");
        assert!(!old.contains('\r') || new.matches('\n').count() == new.matches("\r\n").count(), "{new:?}");
    }
    assert_eq!(at(&project, ".claude/settings.json", "/permissions/deny/0"), "Read(.env)");
    assert_eq!(at(&project, ".codex/config.toml", "/mcp_servers/other/command"), "y");
    assert_eq!(fs::metadata(private).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_server_that_the_user_has_tuned_is_left_alone_and_inline_tables_are_added_to() {
    let project = Project::new();
    let tuned = r#"{"mcpServers": {"taskstore": {"command": "taskstore", "args": ["mcp", "--classic"]}}}"#;
    write(&project, ".mcp.json", tuned);
    write(&project, ".codex/config.toml", "mcp_servers = { other = { command = 'y' } }\n");
    setup(&project, "claude").expect(0);
    setup(&project, "codex").expect(0);
    assert_eq!(read(&project, ".mcp.json"), tuned);
    assert_eq!(at(&project, ".codex/config.toml", "/mcp_servers/taskstore/env_vars/0"), "TASKSTORE_DIR");
}

#[test]
fn a_file_that_cannot_be_parsed_is_named_and_no_file_is_touched() {
    for (harness, file, text, named) in [
        ("claude", ".claude/settings.json", "{\n\"a\": 1,,}", "line 2"),
        ("claude", ".claude/settings.json", "{} // Claude Code takes no comments", "line 1"),
        ("claude", ".claude/settings.json", r#"{"hooks": []}"#, "`hooks` is not an object"),
        ("cursor", ".cursor/cli.json", "[]", "not a JSON object"),
        ("codex", ".codex/config.toml", "a = 1\n[broken", "line 2"),
        ("codex", ".codex/config.toml", "mcp_servers = 1", "not a table"),
    ] {
        let project = Project::new();
        write(&project, file, text);
        let before = project.files(project.root().to_str().unwrap());
        let error = setup(&project, harness).expect(1).err;
        assert!(error.contains(file) && error.contains(named), "{error}");
        assert_eq!(project.files(project.root().to_str().unwrap()), before);
    }
}

#[test]
fn a_link_is_followed_only_inside_the_project() {
    let (project, elsewhere) = (Project::new(), Project::new());
    write(&project, "shared.json", "{}");
    symlink("shared.json", project.root().join(".mcp.json")).unwrap();
    symlink(elsewhere.root(), project.root().join(".gemini")).unwrap();
    setup(&project, "claude").expect(0);
    assert!(project.root().join(".mcp.json").is_symlink() && read(&project, "shared.json").contains("taskstore"));
    assert!(setup(&project, "gemini").expect(1).err.contains("out of the project"));
}

#[test]
fn a_binary_off_the_path_and_a_named_store_are_registered_by_their_full_paths() {
    let project = Project::new();
    let ran =
        run(native(project.root()).env("PATH", "").args(["setup", "claude", "--dir", "my tasks", "--token", "hush"]));
    assert!(ran.expect(0).err.contains("not on the PATH"));
    let launch = json!({"command": binary(), "args": ["--dir", project.root().join("my tasks"), "mcp"]});
    assert_eq!(at(&project, ".mcp.json", "/mcpServers/taskstore"), launch);
    let hook = at(&project, ".claude/settings.json", "/hooks/SessionStart/0/hooks/0/command");
    assert_eq!(shlex::split(hook.as_str().unwrap()).unwrap()[2..], [launch["args"][1].as_str().unwrap(), "brief"]);
}

#[test]
fn entries_that_only_look_like_ours_do_not_count_and_the_environments_store_is_not_written() {
    let project = Project::new();
    let others = json!({
        "sandbox": {"filesystem": {"denyWrite": ["../.tasks-old"]}},
        "hooks": {"SessionStart": [{"hooks": [{"command": "cat src/taskstore/notes.md"}, {"command": "echo be brief"}]}]},
    });
    write(&project, ".claude/settings.json", &others.to_string());
    run(native(project.root()).env("PATH", path()).env("TASKSTORE_DIR", "/here/only").args(["setup", "claude"]))
        .expect(0);
    assert_eq!(at(&project, ".claude/settings.json", "/sandbox/filesystem/denyWrite/1"), "./.tasks");
    assert_eq!(at(&project, ".claude/settings.json", "/hooks/SessionStart/1/hooks/0/command"), "taskstore brief");
}
