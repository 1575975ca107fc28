//! The `taskstore` binary. It finds the store, and runs each command through the embedded component.

mod discovery;
mod git;
mod native;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use taskstore::Error;
use taskstore_commands::{Command, CommandLine, Console, Exit};

#[derive(clap::Subcommand)]
enum NativeCommand {
    #[command(flatten)]
    Task(Box<Command>),
    /// Write taskstore.wasm, for other hosts to load
    Component {
        /// Where to write it
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
}

fn main() -> ExitCode {
    let no_color = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    ExitCode::from(run(&mut Console::new(io::stdout(), io::stderr(), no_color)) as u8)
}

fn run(console: &mut Console<'_>) -> Exit {
    let CommandLine { options, command } = match CommandLine::read(env::args_os().collect(), console) {
        Ok(command_line) => command_line,
        Err(exit) => return exit,
    };
    let outcome = match command {
        NativeCommand::Task(command) => {
            native::Native::open(&options).map(|mut host| taskstore_commands::run(*command, &mut host, console))
        }
        NativeCommand::Component { output } => write_component(&output, console),
    };
    outcome.unwrap_or_else(|error| console.fail(&error))
}

fn write_component(output: &Path, console: &mut Console<'_>) -> taskstore::Result<Exit> {
    let (path, bytes) = (output.display().to_string(), taskstore::COMPONENT.len());
    fs::write(output, taskstore::COMPONENT).map_err(|cause| {
        Error::invalid(
            "output",
            format!("Cannot write {path}: {cause}."),
            "Name a file in a folder that you can write.",
        )
    })?;
    Ok(console.done(&serde_json::json!({ "path": path, "bytes": bytes }), &format!("Wrote {path}.")))
}
