//! Which store a command means, and where its caller works.

use std::env;
use std::path::{Path, PathBuf};

use taskstore::{Builder, Error, Origin, Result, Store};
use taskstore_commands::Options;

use crate::git::Repository;

const FOLDER: &str = ".tasks";

/// Starts a handle on the store that `options` name, or else on the nearest one.
pub fn store(options: &Options) -> Result<Builder> {
    if let Some(url) = options.db() {
        return Store::connect(url);
    }
    if let Some(folder) = options.dir() {
        return Ok(Store::builder(folder));
    }
    let here = env::current_dir()
        .map_err(|cause| Error::unavailable(format_args!("Cannot tell the current folder: {cause}"), false))?;
    let Some(repository) = Repository::around(&here)? else {
        let owner = here.ancestors().find(|folder| has_store(folder)).unwrap_or(&here);
        return Ok(Store::builder(owner.join(FOLDER)).within(owner));
    };
    // A linked worktree has only a checked-out copy of the task files, so the search runs in the main checkout.
    let root = repository.root()?;
    let below_root = repository.checkout.as_ref().and_then(|checkout| here.strip_prefix(checkout).ok());
    let folders = below_root.into_iter().flat_map(Path::ancestors).map(|folder| root.join(folder));
    let owner = { folders }.find(|folder| has_store(folder)).unwrap_or(root.clone());
    Ok(Store::builder(owner.join(FOLDER)).within(root))
}

/// The URL of the database that `options` name, without its password.
pub fn database_name(options: &Options) -> Result<Option<String>> {
    options.db().map(|url| Ok(Store::connect(url)?.open()?.name())).transpose()
}

/// `None` for a store in a database.
pub fn folder_of(store: &Store) -> Option<&Path> {
    Some(store.folder()).filter(|folder| !folder.as_os_str().is_empty())
}

/// A broken link counts: it is reported, where passing over it would quietly select another store.
fn has_store(folder: &Path) -> bool {
    folder.join(FOLDER).symlink_metadata().is_ok()
}

pub fn origin() -> Origin {
    let here = env::current_dir().ok();
    let repository = here.as_ref().and_then(|here| Repository::around(here).ok()?);
    Origin {
        run: env::var("TASKSTORE_RUN").ok().filter(|run| !run.is_empty()),
        branch: repository.as_ref().and_then(Repository::branch),
        workspace: repository.and_then(|it| it.checkout).or(here).map(|path| path.display().to_string()),
    }
}

/// The top of the working tree that the current folder is in, or else that folder.
pub fn workspace() -> Option<PathBuf> {
    origin().workspace.map(PathBuf::from)
}

/// Where a shell would find `program`.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

pub fn user_name() -> Option<String> {
    ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| env::var(name).ok())
}
