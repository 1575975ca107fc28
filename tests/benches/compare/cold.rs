//! Whole commands beside the `sqlite3` shell, on each shape of graph at each size.

use std::process::Command;

use taskstore_tests::{Project, native};

use crate::baseline::{self, COMMANDS};
use crate::graphs::SHAPES;
use crate::measure::{median, peak_memory, process, row, table};

const ROUNDS: usize = 41;

fn ours(project: &Project, command: &str, id: &str) -> Command {
    let mut process = native(project.root());
    process.args(["--token", "t"]).args(command.replace("{}", id).split(' '));
    process
}

/// Each command once. `claimed` is the first word that a claim prints.
fn round(mut start: impl FnMut(&(&str, &str), &str) -> (f64, String)) -> [f64; 5] {
    let mut claimed = String::new();
    COMMANDS.each_ref().map(|command| {
        let (figure, out) = start(command, &claimed);
        if command.0 == "claim" {
            claimed = out.split_whitespace().next().unwrap().to_owned();
        }
        figure
    })
}

pub fn our_round(project: &Project) -> [f64; 5] {
    round(|(command, _), id| process(&mut ours(project, command, id)))
}

pub fn names() -> [&'static str; 5] {
    COMMANDS.map(|(command, _)| command.split(' ').next().unwrap())
}

pub fn time() {
    table(&[&["Graph", "Tasks"], &names()[..], &["Worst beside 100 tasks", "Peak memory"]].concat());
    for shape in SHAPES {
        // All sizes take turns, because the machine's speed drifts.
        let projects = [100, 1_000, 10_000, 100_000].map(|tasks| (tasks, shape.seeded(tasks)));
        let pair = |(_, project): &(usize, Project)| {
            let theirs = round(|(_, sql), id| process(&mut baseline::shell(project.root(), &sql.replace("{}", id))));
            [our_round(project), theirs]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(|_| projects.each_ref().map(pair)).collect();
        let time =
            |size: usize, system: usize, command: usize| median(rounds.iter().map(|it| it[size][system][command]));
        for (size, (tasks, project)) in projects.iter().enumerate() {
            let cells =
                (0..5).map(|it| format!("{:.1} ms, {:.1}×", time(size, 0, it), time(size, 0, it) / time(size, 1, it)));
            let growth = (0..5).map(|it| time(size, 0, it) / time(0, 0, it)).fold(0.0, f64::max);
            let weigh = |(command, _): &(&str, &str), id: &str| {
                let (megabytes, ran) = peak_memory(&ours(project, command, id));
                (megabytes, ran.out)
            };
            let memory = (0..10).flat_map(|_| round(weigh)).fold(0.0, f64::max);
            let last = [format!("{growth:.2}×"), format!("{memory:.0} MB")];
            row([format!("{shape:?}"), tasks.to_string()].into_iter().chain(cells).chain(last));
        }
    }
}
