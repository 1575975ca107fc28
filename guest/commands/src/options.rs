//! The options that all commands take: which store, and who is calling.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use strum::VariantNames;
use taskstore_rules::{Caller, Role};

use crate::{Console, Exit};

/// A durable task graph for AI agents
#[derive(Parser)]
#[command(name = "taskstore", bin_name = "taskstore", version)]
pub struct CommandLine<C: Subcommand> {
    /// The store and the caller
    #[command(flatten)]
    pub options: Options,
    /// What to do
    #[command(subcommand)]
    pub command: C,
}

impl<C: Subcommand> CommandLine<C> {
    /// Reads the arguments, the program's name first. Prints help or a usage error instead where that is due.
    pub fn read(arguments: Vec<OsString>, console: &mut Console<'_>) -> Result<Self, Exit> {
        console.json = arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json");
        // A usage error quotes the word that is out of place, which may be a URL with its password.
        let masked = |word: &OsString| match word.to_string_lossy().split_once("://") {
            Some((start, _)) if start.contains("postgres") => format!("{start}://…").into(),
            _ => word.clone(),
        };
        let parse = |arguments: Vec<OsString>| {
            let matches = Self::command().try_get_matches_from(arguments)?;
            let mut parsed = Self::from_arg_matches(&matches)?;
            let is_typed = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
            (parsed.options.is_dir_typed, parsed.options.is_db_typed) = (is_typed("dir"), is_typed("db"));
            Ok::<_, clap::Error>(parsed)
        };
        let parsed = parse(arguments.clone())
            .map_err(|error| console.usage(&parse(arguments.iter().map(masked).collect()).err().unwrap_or(error)))?;
        console.json = parsed.options.json;
        Ok(parsed)
    }
}

/// Options that every command takes.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Global options")]
pub struct Options {
    /// The store's folder [default: the nearest .tasks]
    #[arg(long, global = true, env = "TASKSTORE_DIR", hide_env_values = true, value_name = "PATH")]
    dir: Option<OsString>,
    /// A store in PostgreSQL instead: postgres://USER@HOST/DATABASE?store=NAME
    #[arg(long, global = true, env = "TASKSTORE_DB", hide_env_values = true, value_name = "URL")]
    db: Option<String>,
    /// Your name in the store [default: your user name]
    #[arg(long, global = true, env = "TASKSTORE_AGENT", hide_env_values = true, value_name = "NAME")]
    agent: Option<String>,
    /// The secret that proves your claims [default: claim makes one]
    #[arg(long, global = true, env = "TASKSTORE_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    /// What you may do [default: operator; for tools, worker]
    #[arg(long, global = true, env = "TASKSTORE_ROLE", hide_env_values = true, value_parser = role_or_empty())]
    role: Option<String>,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[arg(skip)]
    is_dir_typed: bool,
    #[arg(skip)]
    is_db_typed: bool,
}

impl Options {
    /// The store's folder, if one was named. Here and below, an empty value counts as none.
    pub fn dir(&self) -> Option<PathBuf> {
        let is_outranked = self.db_option().is_some() && !self.is_dir_typed;
        self.dir.as_ref().filter(|dir| !dir.is_empty() && !is_outranked).map(PathBuf::from)
    }

    /// The store's URL, if one was named. A folder wins, unless only the environment names that.
    pub fn db(&self) -> Option<&str> {
        self.db.as_deref().filter(|url| !url.is_empty() && self.dir().is_none())
    }

    /// The URL, if it was given as an option and so does not reach other commands by itself.
    pub fn db_option(&self) -> Option<&str> {
        self.db.as_deref().filter(|url| !url.is_empty() && self.is_db_typed)
    }

    /// Whether a name, token or role was given.
    pub fn names_identity(&self) -> bool {
        [&self.agent, &self.token, &self.role].into_iter().flatten().any(|value| !value.is_empty())
    }

    /// The caller that these options describe.
    pub fn caller(&self, user: User, user_name: Option<String>) -> Caller {
        let given = |value: Option<&String>| value.filter(|value| !value.is_empty()).cloned();
        let role = self.role.as_ref().and_then(|role| role.parse().ok());
        let user_name = given(user_name.as_ref()).unwrap_or_else(|| "anonymous".to_owned());
        let (role, default_name) = match user {
            User::Person => (role.unwrap_or(Role::Operator), user_name),
            User::Model => (role.unwrap_or(Role::Worker), model_name(&user_name, role.unwrap_or(Role::Worker))),
        };
        let agent = given(self.agent.as_ref()).unwrap_or(default_name);
        Caller { agent, token: given(self.token.as_ref()), role, origin: None, shared: false }
    }
}

/// Who is behind a command, which decides its default name and role.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum User {
    /// Someone at a shell, or their script.
    Person,
    /// A model, through tools.
    Model,
}

/// A model's default name differs from its user's, or what the user created would count as the model's own.
pub fn model_name(user_name: &str, role: Role) -> String {
    format!("{user_name}-{role}")
}

fn role_or_empty() -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(Role::VARIANTS.iter().map(PossibleValue::new).chain([PossibleValue::new("").hide(true)]))
}
