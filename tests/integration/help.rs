//! The help text, the reference that is made from it, and completions.

use std::process::Command;

use crate::prelude::*;

fn help(command: &str) -> String {
    Project::new().cli(&format!("{command} --help")).expect(0).out
}

/// Each command's name and summary, from the overview.
fn commands() -> Vec<(String, String)> {
    let overview = help("");
    let lines = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = lines.map(|line| line.trim().split_once(' ').unwrap()).filter(|(name, _)| *name != "help");
    commands.map(|(name, summary)| (name.to_owned(), summary.trim().to_owned())).collect()
}

#[test]
fn each_command_says_what_it_does_and_has_an_example_that_parses() {
    let project = Project::new();
    for (command, summary) in commands() {
        let help = help(&command);
        assert_eq!(help.lines().next().unwrap(), summary);
        let example = help.split_once(&format!("Example: taskstore {command}")).expect(&command).1;
        // A URL that is refused ends each before it does anything, and after its arguments are read.
        assert_ne!(project.cli(&format!("--db none {command}{example}")).status, Some(2), "{command}");
    }
}

#[test]
fn bash_completes_an_option() {
    let script = r#"eval "$("$0" completions bash)"; COMP_WORDS=(taskstore prune --old) COMP_CWORD=2; _taskstore taskstore --old prune; echo $COMPREPLY"#;
    assert_eq!(run(Command::new("bash").args(["-c", script]).arg(binary())).expect(0).out, "--older-than\n");
}

#[test]
fn the_command_reference_is_the_help_text() {
    const MARKER: &str = "<!-- Below is the help text. To rewrite it: UPDATE_DOCS=1 make test -->\n";
    let mut expected = format!("\n```text\n{}```\n", help(""));
    for (command, _) in commands() {
        let help = help(&command);
        expected += &format!("\n### {command}\n\n```text\n{}```\n", help.split("\nGlobal options:").next().unwrap());
    }

    let path = repository("docs/commands.md");
    let page = fs::read_to_string(&path).unwrap();
    let (prose, reference) = page.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, [prose, MARKER, &expected].concat()).unwrap();
    } else {
        assert_eq!(reference, expected);
    }
}
