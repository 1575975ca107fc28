//! One command, from its request to its exit status.

use serde::Serialize;
use serde_json::json;
use taskstore_rules::reply::{Outlook, Summary};
use taskstore_rules::{Reply, Request, Result, Role, request};
use taskstore_tools::{self as tools, Backend, ToolSet};

use crate::arguments::{GraphFormat, Hook, UNATTENDED_LEASE};
use crate::render::Text;
use crate::translate::{Job, translate};
use crate::{Command, Console, Exit, brief, draw};

/// What a command needs from outside, besides the store.
pub trait Host: Backend {
    /// The words that start another command on this same store.
    fn program(&self) -> Vec<String>;

    /// Refreshes the task files.
    fn flush(&mut self);

    /// The store's warnings since the last time.
    fn take_warnings(&mut self) -> Vec<String>;

    /// Blocks until the store may have changed since this last returned.
    fn await_change(&mut self);
}

/// Carries out `command`, and prints the outcome.
pub fn run(command: Command, host: &mut impl Host, console: &mut Console<'_>) -> Exit {
    let outcome = translate(command, console).and_then(|job| match job {
        Job::Once(request) => once(&request, host, console),
        Job::Import(request, is_long) => once(&request, host, console).inspect(|_| {
            if is_long && request.writes() {
                console.progress("Committed. Writing the task files");
            }
        }),
        Job::Export => {
            let lines: String = host.ask(request::Export::new())?.json_lines().collect();
            Ok(console.raw(&lines).err().unwrap_or(Exit::Done))
        }
        Job::Status => status(host, console),
        Job::Graph(diagram, format) => graph(diagram, format, host, console),
        Job::Follow(query) => follow(query, host, console),
        Job::Brief(hook) => brief(hook, host, console),
        Job::Tools(set, format) => {
            let definitions = tools::definitions(set, format, host.caller().role);
            let pretty = |text: &mut Text| text.verbatim(&format!("{:#}\n", json!(definitions)));
            Ok(console.answer(&json!({ "tools": definitions }), pretty).err().unwrap_or(Exit::Done))
        }
        Job::Call { tool, arguments } => {
            let answer = tools::call(ToolSet::BOTH, &tool, &arguments, Some(UNATTENDED_LEASE), host);
            Ok(console.raw(&(answer.text + "\n")).err().unwrap_or(answer.error.map_or(Exit::Done, Exit::from)))
        }
    });
    let exit = outcome.unwrap_or_else(|error| console.fail(&error));
    host.flush();
    host.take_warnings().iter().for_each(|warning| console.warn(warning));
    exit
}

fn once(request: &Request, host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    let reply = host.execute(request)?;
    let mut program = host.program();
    program.extend(["--agent".to_owned(), host.caller().agent.clone()]);
    if host.caller().role != Role::Operator {
        program.extend(["--role".to_owned(), host.caller().role.to_string()]);
    }
    let has_problems = matches!(&reply, Reply::Doctor(diagnosis) if !diagnosis.problems.is_empty());
    let printed = answer(&reply, |text| text.reply(&reply, &program), host, console);
    Ok(printed.err().unwrap_or(if has_problems { Exit::Refused } else { Exit::Done }))
}

/// A program that reads only the JSON must learn too that the answer is from a damaged store.
fn answer(
    reply: &impl Serialize,
    render: impl FnOnce(&mut Text),
    host: &mut impl Host,
    console: &mut Console<'_>,
) -> Result<(), Exit> {
    #[derive(Serialize)]
    struct Warned<T> {
        #[serde(flatten)]
        reply: T,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    }
    let warned = Warned { reply, warnings: host.take_warnings() };
    warned.warnings.iter().for_each(|warning| console.warn(warning));
    console.answer(&warned, render)
}

fn status(host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    /// A forecast reads every unfinished task, which beyond this takes over a second.
    const MOST_TO_FORECAST: u64 = 50_000;
    #[derive(Serialize)]
    struct Status {
        #[serde(flatten)]
        summary: Summary,
        #[serde(flatten)]
        outlook: Option<Outlook>,
    }
    let summary = host.ask(request::Overview::new())?;
    let unfinished: u64 = summary.counts.iter().filter(|(state, _)| !state.status().is_finished()).map(|it| it.1).sum();
    let outlook = (unfinished <= MOST_TO_FORECAST).then(|| host.ask(request::Forecast::new())).transpose()?;
    if outlook.is_none() {
        console.warn(&format!(
            "Over {MOST_TO_FORECAST} tasks are unfinished, so chains and stranded tasks are not looked for."
        ));
    }
    let status = Status { summary, outlook };
    let render = |text: &mut Text| text.status(&status.summary, status.outlook.as_ref());
    Ok(answer(&status, render, host, console).err().unwrap_or(Exit::Done))
}

fn graph(
    diagram: request::Diagram,
    format: GraphFormat,
    host: &mut impl Host,
    console: &mut Console<'_>,
) -> Result<Exit> {
    let drawing = host.ask(diagram)?;
    let source = match format {
        GraphFormat::Text => {
            return Ok(answer(&drawing, |text| text.tree(&drawing), host, console).err().unwrap_or(Exit::Done));
        }
        GraphFormat::Mermaid => draw::mermaid(&drawing),
        GraphFormat::Dot => draw::dot(&drawing),
        GraphFormat::Svg => draw::svg(&drawing)?,
    };
    Ok(answer(&json!({ "graph": source }), |text| text.verbatim(&source), host, console).err().unwrap_or(Exit::Done))
}

fn follow(mut query: request::Log, host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    let mut warned = Vec::new();
    loop {
        let history = host.ask(query.clone())?;
        if let Err(exit) = history.events.iter().try_for_each(|event| console.json_line(event)) {
            return Ok(exit);
        }
        for warning in host.take_warnings() {
            if !warned.contains(&warning) {
                console.warn(&warning);
                warned.push(warning);
            }
        }
        (query.after, query.limit) = (query.after.max(Some(history.sequence)), None);
        host.await_change();
    }
}

fn brief(hook: Option<Hook>, host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    let brief = brief::write(host)?;
    let printed = match hook {
        None => console.answer(&json!({ "brief": brief }), |text| text.verbatim(&brief)),
        Some(_) if brief.is_empty() => Ok(()),
        Some(Hook::Cursor) => console.json_line(&json!({ "additional_context": brief })),
        Some(Hook::Gemini) => console.json_line(
            &json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": brief } }),
        ),
    };
    Ok(printed.err().unwrap_or(Exit::Done))
}
