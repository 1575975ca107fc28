//! From the source's names to ids, in the same way each time.

use foldhash::HashSet;
use taskstore_rules::reply::{Problem, ProblemKind};
use taskstore_rules::{Result, TaskId};
use xxhash_rust::xxh64::xxh64;

use crate::Found;

pub struct Names {
    prefix: String,
    /// Lower-case forms that more than one name has.
    contested: HashSet<String>,
}

impl Names {
    pub fn of(records: &[Found], prefix: Option<&str>, problems: &mut Vec<Problem>) -> Result<Self> {
        let prefix = prefix.unwrap_or_default().to_owned();
        TaskId::new(&format!("{prefix}x"))?;
        let mut seen = HashSet::default();
        let contested = records.iter().map(|it| it.name.to_ascii_lowercase()).filter(|it| !seen.insert(it.clone()));
        let names = Self { contested: contested.collect(), prefix };
        let renamed = records
            .iter()
            .map(|it| (names.id(&it.name), it))
            .filter(|(id, it)| id.strip_prefix(&names.prefix) != Some(&it.name));
        let renamed = renamed.map(|(id, _)| id.to_string()).collect();
        problems.extend(Problem::about_all(
            ProblemKind::Adjusted,
            renamed,
            "have new ids, with the old in extra.originalId",
        ));
        Ok(names)
    }

    /// A valid name stays. One that is valid in lower case becomes that, since look-ups then still find it.
    pub fn id(&self, name: &str) -> TaskId {
        let (name, lower) = (name.trim(), name.trim().to_ascii_lowercase());
        let plain = TaskId::new(&format!("{}{lower}", self.prefix)).ok();
        plain.filter(|_| name == lower || !self.contested.contains(&lower)).unwrap_or_else(|| {
            let words = format!("{}{lower}", self.prefix);
            let words: Vec<&str> =
                words.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
            let (stem, hash) = (words.join("-"), xxh64(name.as_bytes(), 0) >> 16);
            let id = format!("{:.50}-{hash:012x}", if stem.is_empty() { "task" } else { &stem });
            TaskId::new(&id).expect("letters, digits and hyphens make an id")
        })
    }
}

/// Sorts 2 before 10.
pub fn natural_order(name: &str) -> Vec<(usize, String)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, String::from_utf8_lossy(run).into_owned())
    })
    .collect()
}
