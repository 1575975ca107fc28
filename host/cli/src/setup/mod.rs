//! `taskstore setup`: makes a project's harness use the store.

mod harness;
mod json_file;
mod toml_file;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

pub use harness::Harness;
use harness::{Addition, ConfigFile, Syntax};
use serde::Serialize;
use taskstore::{Error, Result};
use taskstore_commands::{Console, Exit, Options};

use crate::discovery;

#[derive(Serialize)]
struct Edited {
    path: &'static str,
    /// What was not there yet.
    added: Vec<&'static str>,
    #[serde(skip)]
    target: PathBuf,
    #[serde(skip)]
    text: String,
}

pub fn run(harness: Harness, options: &Options, dry_run: bool, console: &mut Console<'_>) -> Result<Exit> {
    let root = discovery::workspace().ok_or_else(|| Error::unavailable("Cannot tell the current folder", false))?;
    let mut command = vec![program(console)];
    if options.names_identity() {
        console
            .warn("No name, token or role is written. Set them in the harness's environment, or in the server's args.");
    }
    // A store that is named in the environment reaches the harness the same way.
    if let Some(store) = options.dir().filter(|dir| env::var_os("TASKSTORE_DIR").is_none_or(|named| *dir != named)) {
        command.extend(["--dir".to_owned(), std::path::absolute(&store).unwrap_or(store).display().to_string()]);
    }
    if let Some(url) = discovery::database_name(options)?.filter(|_| options.db_option().is_some()) {
        console.warn("No password is written. Set PGPASSWORD in the harness's environment.");
        command.extend(["--db".to_owned(), url]);
    }
    // Every file is read before any is written, so that one that is refused leaves all as they were.
    let files = harness.files(&command).iter().map(|file| edit(&root, file)).collect::<Result<Vec<_>>>()?;
    for file in files.iter().filter(|file| !dry_run && !file.added.is_empty()) {
        replace(&file.target, &file.text).map_err(|cause| {
            Error::invalid(
                "file",
                format!("Cannot write {}: {cause}.", file.path),
                "Remove the cause, and run it again.",
            )
        })?;
    }
    let describe = |file: &Edited| match file.added.join(", ") {
        added if added.is_empty() => format!("{}: already set up", file.path),
        added => format!("{}: {} {added}", file.path, if dry_run { "would add" } else { "added" }),
    };
    let lines: Vec<String> = files.iter().map(describe).chain([harness.next_step().to_owned()]).collect();
    Ok(console.done(&serde_json::json!({ "files": files, "dryRun": dry_run }), &lines))
}

/// The bare name where that works, because these files are usually shared through git.
fn program(console: &mut Console<'_>) -> String {
    match env::current_exe() {
        Ok(binary) if discovery::on_path("taskstore").is_none() => {
            console.warn("taskstore is not on the PATH, so new entries name it by a path that works only here.");
            binary.display().to_string()
        }
        _ => "taskstore".to_owned(),
    }
}

fn edit(root: &Path, file: &ConfigFile) -> Result<Edited> {
    let refuse = |cause: String| {
        let message = format!("Cannot add to {}: {cause}.", file.path);
        Error::invalid("file", message, "Mend that file, and run it again. No file was changed.")
    };
    let path = root.join(file.path);
    // A link in a cloned project must not steer this into the user's other files.
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(root);
    let real = existing.canonicalize().map_err(|cause| refuse(cause.to_string()))?;
    if !real.starts_with(root) {
        return Err(refuse(format!("it leads out of the project, to {}", real.display())));
    }
    let old = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        old => old.map_err(|cause| refuse(cause.to_string()))?,
    };
    let body = old.trim_start_matches('\u{feff}');
    let (new, added) = match file.syntax {
        Syntax::Toml => toml_file::add(body, &file.additions),
        syntax => json_file::add(body, &file.additions, syntax == Syntax::JsonWithComments),
    }
    .map_err(refuse)?;
    let text = format!("{}{new}", &old[..old.len() - body.len()]);
    let added = added.into_iter().filter_map(|addition: &Addition| addition.purpose).collect();
    Ok(Edited { path: file.path, added, target: if existing == path { real } else { path }, text })
}

/// Atomically, so that a harness never reads half a file.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let Ok(old) = fs::metadata(path) else { return fs::write(path, text) };
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(old.permissions())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
