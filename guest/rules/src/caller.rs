use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Result, limits, text};

/// Who makes a request. The harness supplies this; a model never does.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    /// The name that goes into the log.
    pub agent: String,
    /// The secret that proves a claim. Without one, claim and resume make a new one and return it.
    pub token: Option<String>,
    /// What the caller may do.
    #[serde(default)]
    pub role: Role,
    /// Where the caller works.
    pub origin: Option<Origin>,
    /// Whether several conversations use this agent and token.
    #[serde(default)]
    pub shared: bool,
}

impl Caller {
    pub(crate) fn check(&self) -> Result<()> {
        text::check_present("agent", &self.agent)?;
        text::check_chars("agent", &self.agent, limits::NAME_CHARS)?;
        if let Some(token) = &self.token {
            text::check_present("token", token)?;
            text::check_chars("token", token, limits::PATH_CHARS)?;
        }
        let parts = self.origin.iter().flat_map(|origin| [&origin.run, &origin.workspace, &origin.branch]);
        parts.flatten().try_for_each(|part| text::check_chars("origin", part, limits::PATH_CHARS))
    }
}

/// Leaves the token out, so that logging a caller leaks nothing.
impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("agent", &self.agent).field("role", &self.role).finish_non_exhaustive()
    }
}

/// What a caller may do. Each role includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Reads, creates, claims, and acts on what it holds or has just created.
    Worker,
    /// Also approves and rejects.
    Reviewer,
    /// Does everything.
    #[default]
    Operator,
}

/// Where work was done, so that a successor can find it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// The harness's name for its run.
    pub run: Option<String>,
    /// The folder that holds the work.
    pub workspace: Option<String>,
    /// The branch checked out there.
    pub branch: Option<String>,
}
