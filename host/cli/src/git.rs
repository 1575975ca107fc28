//! The little that discovery needs to know of a git repository, read from the files that gitrepository-layout(5)
//! describes. Running git would cost more than the whole command.

use std::fs;
use std::path::{Path, PathBuf};

use taskstore::{Error, Result};

pub struct Repository {
    /// The top of the working tree that the search started in, if it started in one.
    pub checkout: Option<PathBuf>,
    /// That working tree's own git folder.
    git_dir: PathBuf,
    /// The git folder that all working trees share.
    common_dir: PathBuf,
}

impl Repository {
    /// The innermost repository that `folder` is in.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        for folder in folder.ancestors() {
            let dot_git = folder.join(".git");
            let (checkout, git_dir) = if dot_git.is_file() {
                let git_dir = pointer(&dot_git, "gitdir:").ok_or_else(|| lost(&dot_git, "leads to no repository"))?;
                (Some(folder.to_owned()), git_dir)
            } else if dot_git.is_dir() {
                (Some(folder.to_owned()), dot_git)
            } else if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
                (None, folder.to_owned())
            } else {
                continue;
            };
            let common_dir = pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
            return Ok(Some(Self { checkout, git_dir, common_dir }));
        }
        Ok(None)
    }

    /// The top of the main checkout, or the common folder of a bare repository.
    pub fn root(&self) -> Result<PathBuf> {
        let common_dir = &self.common_dir;
        let is_true = |value: String| ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word));
        if self.core_setting("bare").is_some_and(is_true) {
            return Ok(common_dir.clone());
        }
        let own_checkout = self.checkout.clone().filter(|_| self.git_dir == *common_dir);
        let configured = || common_dir.join(self.core_setting("worktree")?).canonicalize().ok();
        let conventional = || common_dir.parent().filter(|_| common_dir.ends_with(".git")).map(Path::to_owned);
        let root = own_checkout.or_else(configured).or_else(conventional);
        root.ok_or_else(|| lost(common_dir, "does not record where its main checkout is"))
    }

    /// `None` on a detached head.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        // A reftable repository keeps its head elsewhere, and this placeholder here.
        head.trim().strip_prefix("ref: refs/heads/").filter(|branch| *branch != ".invalid").map(str::to_owned)
    }

    /// A setting in `[core]` for the main checkout.
    fn core_setting(&self, name: &str) -> Option<String> {
        let files = ["config", "config.worktree"].map(|file| fs::read_to_string(self.common_dir.join(file)));
        let mut in_core = false;
        let mut found = None;
        for line in files.iter().flatten().flat_map(|text| text.lines()).map(str::trim) {
            if line.starts_with('[') {
                in_core = line.to_ascii_lowercase().starts_with("[core]");
            } else if let Some((key, value)) = line.split_once('=')
                && in_core
                && key.trim().eq_ignore_ascii_case(name)
            {
                found = Some(value.trim().trim_matches('"').to_owned());
            }
        }
        found
    }
}

/// The folder that `file` names after `prefix`, relative to where the file is.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// Guessing would give the agents of one project different stores.
fn lost(path: &Path, problem: &str) -> Error {
    let error = Error::unavailable(format_args!("Cannot find the store: {} {problem}", path.display()), false);
    Error { hint: "Name the store's folder with --dir or TASKSTORE_DIR.".to_owned(), ..error }
}
