//! The `taskstore` binary. It finds the store, and runs each command through the embedded component.

mod board;
mod confine;
mod discovery;
mod exec;
mod git;
mod identity;
mod mcp;
mod native;
mod run;
mod setup;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use clap::CommandFactory;
use taskstore::Error;
use taskstore_commands::{Command, CommandLine, Console, Exit, Host, Options, ToolChoice};

use crate::native::Native;

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum NativeCommand {
    #[command(flatten)]
    Task(Box<Command>),
    /// Serve the tools over MCP, on standard input and output
    #[command(after_help = "Example: taskstore mcp --role reviewer")]
    Mcp {
        #[command(flatten)]
        choice: ToolChoice,
        /// How long its claims outlast it if it is killed, from 30 to 3600
        #[arg(long, value_name = "SECONDS", default_value_t = taskstore::limits::DEFAULT_LEASE_SECONDS)]
        lease: u32,
    },
    /// Run a harness or shell that can change tasks only through taskstore
    #[command(after_help = "Example: taskstore exec -- sh -c 'taskstore ready'")]
    Exec(exec::Exec),
    /// Work through the graph, with one confined command for each task
    #[command(after_help = "Example: taskstore run -j 4 --verify 'make test' -- ./worker.sh")]
    Run(run::Run),
    /// Serve a live, read-only page of the store on this machine
    #[command(after_help = "Example: taskstore board --port 8080")]
    Board(board::Board),
    #[command(hide = true)]
    Keep(confine::keeper::Keep),
    /// Register the MCP server and the brief with a harness, in this project
    #[command(after_help = "Example: taskstore setup claude --dry-run")]
    Setup {
        /// The harness
        harness: setup::Harness,
        /// Show what would be added, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example: taskstore completions bash")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write taskstore.wasm, for other hosts to load
    #[command(after_help = "Example: taskstore component -o taskstore.wasm")]
    Component {
        /// Where to write it
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
}

fn main() -> ExitCode {
    let no_color = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let mut console = Console::new(io::stdout(), io::stderr(), no_color);
    ExitCode::from(match CommandLine::read(env::args_os().collect(), &mut console) {
        Ok(CommandLine { options, command }) => {
            dispatch(command, &options, &mut console).unwrap_or_else(|error| console.fail(&error) as u8)
        }
        Err(exit) => exit as u8,
    })
}

/// Returns the exit status.
fn dispatch(command: NativeCommand, options: &Options, console: &mut Console<'_>) -> taskstore::Result<u8> {
    let exit = match command {
        NativeCommand::Exec(exec) => return exec.run(options, console),
        NativeCommand::Run(run) => return run.run(options, console),
        NativeCommand::Keep(keep) => keep.run().map_or(Exit::Fault, |()| Exit::Done),
        NativeCommand::Task(command) => {
            let mut host = Native::open(options, command.user())?;
            taskstore_commands::run(*command, &mut host, console)
        }
        NativeCommand::Mcp { choice, lease } => {
            let mut host = mcp::serve(Native::open_shared(options)?, choice.set(), lease)?;
            host.flush();
            host.take_warnings().iter().for_each(|warning| console.warn(warning));
            Exit::Done
        }
        NativeCommand::Board(board) => board.serve(options, console)?,
        NativeCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::<NativeCommand>::command(), "taskstore", &mut script);
            console.raw(&String::from_utf8_lossy(&script)).err().unwrap_or(Exit::Done)
        }
        NativeCommand::Setup { harness, dry_run } => setup::run(harness, options, dry_run, console)?,
        NativeCommand::Component { output } => write_component(&output, console)?,
    };
    Ok(exit as u8)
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
    Ok(console.done(&serde_json::json!({ "path": path, "bytes": bytes }), &[format!("Wrote {path}.")]))
}
