//! The graph for other programs to show. An arrow leads from a task to one that waits for it, and is dashed from a
//! subtask to its parent.

mod svg;

use std::collections::HashMap;
use std::fmt::Write;

use itertools::Itertools;
pub use svg::svg;
use taskstore_rules::State;
use taskstore_rules::reply::{Drawing, Node};
use unicode_width::UnicodeWidthStr;

use crate::line_of;

/// More cannot be read, and Mermaid refuses not many more.
pub const TASKS_IN_A_PICTURE: u32 = 100;
const COLUMNS: usize = 28;

/// Fill and outline. The state is always given in words too.
fn colours(state: State) -> (&'static str, &'static str) {
    match state {
        State::Ready => ("#dcf5e3", "#1a7f37"),
        State::Running => ("#dcecff", "#0969da"),
        State::Blocked | State::Scheduled => ("#fff5d6", "#9a6700"),
        State::InReview | State::Paused | State::Reclaimable => ("#f3e6ff", "#8250df"),
        State::Failed => ("#ffe3e0", "#cf222e"),
        State::Completed | State::Cancelled => ("#f0f2f4", "#6e7781"),
    }
}

pub(crate) fn state_line(node: &Node) -> String {
    node.owner.as_ref().map_or(node.state.to_string(), |owner| format!("{} ({})", node.state, line_of(owner, 40)))
}

/// What is not drawn.
pub fn caption(Drawing { nodes, folded, omitted }: &Drawing) -> Option<String> {
    let parts = [(folded, "finished, folded"), (omitted, "more, beyond the limit")];
    let parts = parts.iter().filter(|(count, _)| **count > 0).map(|(count, what)| format!("{count} {what}")).join("; ");
    if parts.is_empty() {
        nodes.is_empty().then(|| "No tasks.".to_owned())
    } else {
        Some(format!("Not shown: {parts}."))
    }
}

/// A task's id, subject and state, each cut to fit a box.
fn label(node: &Node) -> [String; 3] {
    [node.id.as_str(), &node.subject, &state_line(node)].map(|text| {
        let fits = (1..=2 * COLUMNS).rev().map(|chars| line_of(text, chars)).find(|line| line.width() <= COLUMNS);
        fits.unwrap_or_default()
    })
}

/// From which node to which, and whether from a subtask.
fn edges(drawing: &Drawing) -> Vec<(usize, usize, bool)> {
    let places: HashMap<_, usize> = drawing.nodes.iter().map(|node| &node.id).zip(0..).collect();
    let mut edges = Vec::new();
    for (to, node) in drawing.nodes.iter().enumerate() {
        edges.extend(node.blocked_by.iter().map(|id| (places[id], to, false)));
        edges.extend(node.children.iter().map(|id| (places[id], to, true)));
    }
    edges
}

/// Graphviz's language.
pub fn dot(drawing: &Drawing) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut dot = format!("digraph tasks {{\n  rankdir=LR; label=\"{}\";\n", caption(drawing).unwrap_or_default());
    dot += "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n";
    for node in &drawing.nodes {
        let (label, (fill, line)) = (label(node).map(|line| escaped(&line)).join("\\n"), colours(node.state));
        writeln!(dot, r#"  "{}" [label="{label}", fillcolor="{fill}", color="{line}"];"#, node.id).ok();
    }
    for (from, to, is_child) in edges(drawing) {
        let style = if is_child { " [style=dashed]" } else { "" };
        writeln!(dot, r#"  "{}" -> "{}"{style};"#, drawing.nodes[from].id, drawing.nodes[to].id).ok();
    }
    dot + "}\n"
}

/// A Mermaid flowchart. Nodes go by number, because an id such as `end` is a keyword there.
pub fn mermaid(drawing: &Drawing) -> String {
    let is_plain = |it: char| !it.is_ascii() || it.is_ascii_alphanumeric() || it == ' ';
    let escaped = |text: &str| {
        text.chars().map(|it| if is_plain(it) { it.to_string() } else { format!("#{};", it as u32) }).join("")
    };
    let mut chart = "flowchart LR\n".to_owned();
    for (number, node) in drawing.nodes.iter().enumerate() {
        writeln!(chart, r#"  n{number}["{}"]:::{}"#, label(node).map(|line| escaped(&line)).join("<br>"), node.state)
            .ok();
    }
    for (from, to, is_child) in edges(drawing) {
        writeln!(chart, "  n{from} {} n{to}", if is_child { "-.->" } else { "-->" }).ok();
    }
    caption(drawing).inspect(|caption| _ = writeln!(chart, r#"  caption>"{}"]"#, escaped(caption)));
    for state in drawing.nodes.iter().map(|node| node.state).sorted().dedup() {
        let (fill, line) = colours(state);
        writeln!(chart, "  classDef {state} fill:{fill},stroke:{line},color:#1f2328").ok();
    }
    chart
}
