//! What each harness needs, and in which of its files.

use serde_json::{Value, json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Harness {
    Claude,
    Codex,
    Cursor,
    Gemini,
}

pub struct ConfigFile {
    pub path: &'static str,
    pub syntax: Syntax,
    pub additions: Vec<Addition>,
}

/// What the harness itself accepts in a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    JsonWithComments,
    Toml,
}

/// Something to put at `path`. Whatever is there already stays, since the user may have tuned it.
pub struct Addition {
    /// Absent for what the file's format needs.
    pub purpose: Option<&'static str>,
    pub path: &'static [&'static str],
    pub value: Value,
    /// For an item of the list at `path`: whether an existing item does the same job.
    pub is_like: Option<fn(&Value, &Value) -> bool>,
}

impl Harness {
    /// `command` starts the binary on the right store.
    pub fn files(self, command: &[String]) -> Vec<ConfigFile> {
        let arguments: Vec<&str> = command[1..].iter().map(String::as_str).chain(["mcp"]).collect();
        let launch = json!({ "command": command[0], "args": arguments });
        let brief = |options: &str| {
            format!("{} brief{options}", shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default())
        };
        let entry = |purpose, path, value| Addition { purpose, path, value, is_like: None };
        let item =
            |purpose, path, value, is_like| Addition { is_like: Some(is_like), ..entry(Some(purpose), path, value) };
        let server = |path, launch| entry(Some("the MCP server"), path, launch);
        let hook = |path, hook| item("the brief hook", path, hook, |hook, _| runs_brief(hook));
        let session_start = |options| {
            hook(&["hooks", "SessionStart"], json!({ "hooks": [{ "type": "command", "command": brief(options) }] }))
        };
        let deny = |rule: &str| item("a rule against editing .tasks", &["permissions", "deny"], json!(rule), Value::eq);
        let file = |path, syntax, additions| ConfigFile { path, syntax, additions };
        const SERVER: &[&str] = &["mcpServers", "taskstore"];

        match self {
            Self::Claude => {
                let path = &["sandbox", "filesystem", "denyWrite"];
                let sandbox = item("the same rule for its sandbox", path, json!("./.tasks"), Value::eq);
                vec![
                    file(".mcp.json", Syntax::Json, vec![server(SERVER, launch)]),
                    file(
                        ".claude/settings.json",
                        Syntax::Json,
                        vec![session_start(""), deny("Edit(/.tasks/**)"), sandbox],
                    ),
                ]
            }
            Self::Codex => {
                // Codex passes a server only the variables that are named.
                let mut launch = launch;
                let own = ["DIR", "DB", "AGENT", "TOKEN", "ROLE", "RUN", "SOCKET"].map(|it| format!("TASKSTORE_{it}"));
                launch["env_vars"] = own.into_iter().chain(["PGPASSWORD".to_owned()]).collect();
                vec![
                    file(".codex/config.toml", Syntax::Toml, vec![server(&["mcp_servers", "taskstore"], launch)]),
                    file(".codex/hooks.json", Syntax::Json, vec![session_start("")]),
                ]
            }
            Self::Cursor => {
                let hook = hook(&["hooks", "sessionStart"], json!({ "command": brief(" --hook cursor") }));
                let allow = entry(None, &["permissions", "allow"], json!([]));
                vec![
                    file(".cursor/mcp.json", Syntax::JsonWithComments, vec![server(SERVER, launch)]),
                    file(
                        ".cursor/hooks.json",
                        Syntax::JsonWithComments,
                        vec![entry(None, &["version"], json!(1)), hook],
                    ),
                    file(".cursor/cli.json", Syntax::Json, vec![allow, deny("Write(.tasks/**)")]),
                ]
            }
            Self::Gemini => {
                let additions = vec![server(SERVER, launch), session_start(" --hook gemini")];
                vec![file(".gemini/settings.json", Syntax::JsonWithComments, additions)]
            }
        }
    }

    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "Start Claude Code in this project, and approve the taskstore server when it asks.",
            Self::Codex => "Start Codex in this project, and trust the project and its hook.",
            Self::Cursor => "Open this project in Cursor, and enable the taskstore server.",
            Self::Gemini => "Start Gemini CLI in this project, and trust the folder.",
        }
    }
}

/// Whether a hook, or one in a group of hooks, runs `taskstore brief` with any options.
fn runs_brief(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let mut after_program = words.iter().skip_while(|word| word.rsplit('/').next() != Some("taskstore"));
    after_program.any(|word| word == "brief")
        || hook["hooks"].as_array().is_some_and(|group| group.iter().any(runs_brief))
}
