//! The graph in a terminal: each task once, under the last thing that it waits for.

use std::collections::HashMap;

use itertools::Itertools;
use taskstore_rules::TaskId;
use taskstore_rules::reply::Drawing;

use super::task::SUBJECT_CHARS;
use super::{BOLD, DIM, PLAIN, Text, line_of, some_of, style_of};
use crate::draw;

/// Below this, tasks line up and name all that they come after.
const DEEPEST_INDENT: usize = 10;

impl Text {
    pub fn tree(&mut self, drawing: &Drawing) {
        let nodes = &drawing.nodes;
        let places: HashMap<&TaskId, usize> = nodes.iter().map(|node| &node.id).zip(0..).collect();
        let awaited = |index: usize| nodes[index].blocked_by.iter().chain(&nodes[index].children);
        // In an imported cycle, a task can wait for a later one.
        let above = |index: usize| awaited(index).map(|id| places[id]).filter(|place| *place < index).max();
        let below = (0..nodes.len()).into_group_map_by(|index| above(*index));
        let under = |index: Option<usize>| below.get(&index).into_iter().flatten().rev().copied();

        // Each with whether it is the last under its task, and whether each level above it goes on.
        let mut stack = under(None).map(|index| (index, None, Vec::new())).collect_vec();
        while let Some((index, is_last, mut levels)) = stack.pop() {
            let is_indented = levels.len() < DEEPEST_INDENT;
            let branch = is_last.map_or("", |is_last| if is_last && is_indented { "└─ " } else { "├─ " });
            let indent: String = levels.iter().map(|goes_on| if *goes_on { "│  " } else { "   " }).collect();
            let node = &nodes[index];
            self.push(DIM, indent + branch).push(BOLD, &node.id).push(PLAIN, "  ");
            self.push(style_of(node.state), draw::state_line(node)).push(PLAIN, "  ");
            self.push(PLAIN, line_of(&node.subject, SUBJECT_CHARS));
            let is_told = |id: &&TaskId| is_indented && Some(places[id]) == above(index);
            let others = awaited(index).filter(|id| !is_told(id)).cloned().collect_vec();
            if !others.is_empty() {
                self.push(
                    DIM,
                    format_args!("  ({}after {})", if is_indented { "also " } else { "" }, some_of(&others, 5)),
                );
            }
            self.end_line();
            levels.extend(is_last.filter(|_| is_indented).map(|is_last: bool| !is_last));
            stack
                .extend(under(Some(index)).enumerate().map(|(from_end, it)| (it, Some(from_end == 0), levels.clone())));
        }
        draw::caption(drawing).inspect(|caption| self.push(DIM, caption).end_line());
    }
}
