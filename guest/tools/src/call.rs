//! One tool call, from its name to its text.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use taskstore_rules::reply::TaskList;
use taskstore_rules::request::{List, Show};
use taskstore_rules::{Caller, Error, ErrorCode, Operation, Reply, Request, Result, json};

use crate::catalogue::{Action, ToolSet};
use crate::{arguments, budget, present};

/// A store, and the identity that tools use it under.
pub trait Backend {
    /// Who is calling.
    fn caller(&self) -> &Caller;

    /// Whether requests carry a token when they reach the store.
    fn has_token(&self) -> bool {
        self.caller().token.is_some()
    }

    /// Sends a request to the store.
    fn execute(&mut self, request: &Request) -> Result<Reply>;

    /// Sends a request whose type fixes the type of its reply.
    fn ask<O: Operation>(&mut self, request: O) -> Result<O::Reply> {
        self.execute(&request.into()).map(O::unwrap_reply)
    }
}

/// What to show the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// One JSON object, under 16 KB: the reply, or `{"error": …}`.
    pub text: String,
    /// Set if the call was refused or failed.
    pub error: Option<ErrorCode>,
}

/// Calls the tool `name`, from one of `sets`, with the JSON `arguments`. A claim gets `lease`, or the default.
pub fn call(sets: &[ToolSet], name: &str, arguments: &str, lease: Option<u32>, backend: &mut impl Backend) -> Answer {
    let found = sets.iter().find_map(|&set| Some((set, set.tools().iter().find(|tool| tool.name == name)?)));
    let outcome = found.ok_or_else(|| unknown_tool(sets, name, backend.caller())).and_then(|(set, tool)| {
        let mut arguments = arguments::read(tool.parameters, arguments)?;
        let reply = match tool.action {
            Action::List if set == ToolSet::Classic => classic_list(backend)?,
            Action::List => list(arguments, backend)?,
            Action::Get => get(arguments, backend)?,
            Action::Plain(operation) => change(operation, arguments, lease, backend)?,
            Action::Review => {
                let approves = arguments.remove("verdict").is_some_and(|verdict| verdict == "approve");
                // An approval keeps no reason, but giving one is no mistake.
                arguments.retain(|name, _| !approves || name != "reason");
                change(if approves { "approve" } else { "reject" }, arguments, lease, backend)?
            }
        };
        let read_on = match (set, tool.action) {
            (ToolSet::Classic, _) => "The shell command `taskstore show ID` prints a task whole.",
            (_, Action::Plain("plan")) => "All entries were planned. Find the rest with task_list.",
            (_, Action::Plain("complete" | "cancel") | Action::Review) => "Find the rest with task_list.",
            _ => "Read a cut field whole with task_get(id, field).",
        };
        Ok(budget::fit(reply, read_on))
    });
    let error = outcome.as_ref().err().map(|error| error.code);
    let reply = outcome.unwrap_or_else(|error| budget::fit(json!({ "error": error }), "Only details were left out."));
    Answer { text: reply.to_string(), error }
}

fn unknown_tool(sets: &[ToolSet], name: &str, caller: &Caller) -> Error {
    let names = sets.iter().flat_map(|set| set.offered_to(caller.role)).map(|tool| tool.name);
    Error::invalid("name", format!("There is no tool `{name}`."), format!("Use one of: {}.", names.format(", ")))
}

fn typed<T: serde::de::DeserializeOwned>(arguments: impl Into<Value>) -> Result<T> {
    json::parse("The call", &arguments.into().to_string())
}

fn change(
    operation: &str,
    mut arguments: Map<String, Value>,
    lease: Option<u32>,
    backend: &mut impl Backend,
) -> Result<Value> {
    if matches!(operation, "claim" | "resume") {
        // The store would make a token, which nobody would ever learn.
        if !backend.has_token() {
            let hint = "Whoever runs these tools must give them one, for example in TASKSTORE_TOKEN.";
            return Err(Error::invalid("token", "A claim through a tool needs the harness's token.", hint));
        }
        arguments.insert("lease".to_owned(), json!(lease));
    }
    backend.execute(&typed(json!({ operation: arguments }))?).map(|reply| present::reply(&reply))
}

/// The most rows that could fit in a reply.
const LONGEST_PAGE: u32 = 250;

fn list(mut arguments: Map<String, Value>, backend: &mut impl Backend) -> Result<Value> {
    let states = arguments.remove("state");
    let asked = arguments.remove("limit").and_then(|limit| limit.as_u64()).filter(|limit| *limit > 0);
    let mut request = List { states: states.map(typed).transpose()?.unwrap_or_default(), ..typed(arguments)? };
    if request.states.iter().any(|state| state.eq_ignore_ascii_case("all")) {
        (request.all, request.states) = (true, Vec::new());
    }
    let (limit, bytes) =
        asked.map_or((50, budget::DEFAULT_LIST), |limit| (limit.min(LONGEST_PAGE.into()) as u32, budget::REPLY));
    page(request.limit(limit), bytes, backend, |cursor| {
        format!("Call task_list again with the same filters and cursor {cursor}, or narrow it by state or search.")
    })
}

/// All tasks, as the classic tool gives them; where they do not fit, the unfinished ones matter more.
fn classic_list(backend: &mut impl Backend) -> Result<Value> {
    let read_on = "Only unfinished tasks are listed, as far as they fit. `taskstore list --all` in a shell has all.";
    let all = page(List::new().all(true).limit(LONGEST_PAGE), budget::REPLY, backend, |_| String::new())?;
    if all.get("cursor").is_none() {
        return Ok(all);
    }
    let mut unfinished = page(List::new().limit(LONGEST_PAGE), budget::REPLY - 200, backend, |_| String::new())?;
    unfinished["more"] = read_on.into();
    Ok(unfinished)
}

/// Asks again for fewer rows until they fit, since only the store can give the cursor after a row.
fn page(
    mut request: List,
    bytes: usize,
    backend: &mut impl Backend,
    read_on: impl Fn(&str) -> String,
) -> Result<Value> {
    loop {
        let list: TaskList = backend.ask(request.clone())?;
        let shown = present::list(&list, &read_on);
        let (size, rows) = (budget::size(&shown), list.tasks.len());
        if size <= bytes || rows <= 1 {
            return Ok(shown);
        }
        request.limit = Some((rows * bytes / size).saturating_sub(1).max(1) as u32);
    }
}

fn get(arguments: Map<String, Value>, backend: &mut impl Backend) -> Result<Value> {
    #[derive(Deserialize)]
    struct Get {
        id: String,
        field: Option<String>,
        #[serde(default)]
        offset: usize,
    }
    let Get { id, field, offset } = typed(arguments)?;
    let reply = backend.ask(Show { id })?;
    let Some(field) = field else {
        return match offset {
            0 => Ok(present::reply(&Reply::Show(reply))),
            _ => Err(Error::invalid("field", "An offset needs a field.", "Name the field to read on in.")),
        };
    };
    let task = json!(reply.task);
    let text = match task.get(&field) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => {
            let hint = "Name one as task_get shows it, such as description or result.";
            return Err(Error::invalid("field", format!("A task has no field `{field}`."), hint));
        }
    };
    let rest = text.char_indices().nth(offset).map_or("", |(start, _)| &text[start..]);
    let part = budget::start_of(rest, budget::REPLY - 500);
    let mut shown = json!({ "id": task["id"], "field": field, "text": part, "note": present::DATA_NOTE });
    if part.len() < rest.len() {
        shown["nextOffset"] = json!(offset + part.chars().count());
        shown["more"] = "Call task_get again with nextOffset as offset.".into();
    }
    Ok(shown)
}
