//! The `log` interface on PostgreSQL. `docs/postgres.md` says what it promises.

mod address;
mod log;
mod rows;
mod session;
mod sql;
mod turn;

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use taskstore_rules::{Error, ErrorCode};
use tokio_postgres::error::SqlState;

pub use self::address::Address;
pub use self::log::{Log, give_log};
use self::session::Session;
use crate::{sandbox, watch};

/// Why a statement did not go through.
pub enum Failure {
    /// The connection is gone, or cannot be had just now.
    Lost(String),
    /// Trying again would not help.
    Refused(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let (cause, broken) = (explain(&error), error.source().and_then(|cause| cause.downcast_ref::<io::Error>()));
        let is_passing = |code: &SqlState| {
            ["08", "40", "57P"].iter().any(|class| code.code().starts_with(class))
                || [SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT, SqlState::TOO_MANY_CONNECTIONS].contains(code)
        };
        // That is how a certificate is refused.
        let is_cut = broken.is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData);
        match error.code() {
            code if is_cut || error.is_closed() || code.is_some_and(is_passing) => Self::Lost(cause),
            Some(&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION) => {
                Self::Refused(Error::new(
                    ErrorCode::ReadOnly,
                    format!("The database refuses: {cause}."),
                    "Connect to the primary server, as a role with the grants in the manual's page on PostgreSQL.",
                ))
            }
            _ => Self::Refused(Error::unavailable(format_args!("The database cannot be used: {cause}"), false)),
        }
    }
}

/// Without a server's details, which can quote what was sent.
fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// Hears of commits on a connection of its own.
pub struct Listener {
    address: Arc<Address>,
    session: Option<Session>,
}

impl Listener {
    pub fn new(address: Arc<Address>) -> Self {
        Self { address, session: None }
    }
}

impl watch::Source for Listener {
    /// It returns as soon as it has connected, because it may have missed a commit.
    fn wait(&mut self, at_most: Duration) {
        sandbox::enter(|| match &self.session {
            Some(session) if session.await_commit(at_most) => {}
            _ => {
                self.session =
                    Session::open(&self.address).ok().filter(|session| session.run("LISTEN taskstore").is_ok());
                if self.session.is_none() {
                    std::thread::sleep(at_most.min(Duration::from_millis(500)));
                }
            }
        });
    }
}
