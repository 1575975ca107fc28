use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use taskstore_rules::{Caller, Error, Origin, Result, Role};

use crate::Store;
use crate::connection::{Chores, Connection};
use crate::place::Place;
use crate::sandbox::Grants;

/// Sets up a [`Store`]. Start with [`Store::builder`].
///
/// ```
/// use taskstore::{ErrorCode, Role, Store};
///
/// # let project = tempfile::tempdir()?;
/// # let folder = project.path().join(".tasks");
/// let store = Store::builder(&folder).agent("tester").role(Role::Worker).open()?;
/// let task = store.create("Write the tests")?;
/// assert_eq!(store.delete(&task.id).unwrap_err().code, ErrorCode::Forbidden);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder {
    place: Place,
    caller: Caller,
    tool_role: Role,
    makes_token: bool,
    chores: Chores,
    grants: Grants,
}

impl Builder {
    pub(crate) fn new(place: Place) -> Self {
        Self {
            place,
            caller: Caller { agent: "anonymous".to_owned(), ..Caller::default() },
            tool_role: Role::Worker,
            makes_token: true,
            chores: Chores { renews_leases: true, refreshes_files: true },
            grants: Grants::default(),
        }
    }

    /// The name that goes into the log. The default is `anonymous`.
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.caller.agent = name.into();
        self
    }

    /// The secret that proves this handle's claims. By default each handle makes its own, so set this only if a
    /// later process must be able to carry on at once, without waiting for leases to end.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.caller.token = Some(token.into());
        self
    }

    /// What this handle may do. The default is [`Role::Operator`], and [`Role::Worker`] for [`Store::call`].
    pub fn role(mut self, role: Role) -> Self {
        (self.caller.role, self.tool_role) = (role, role);
        self
    }

    /// Where this agent works. It is kept with each task that the agent claims.
    pub fn origin(mut self, origin: Origin) -> Self {
        self.caller.origin = Some(origin);
        self
    }

    /// Says that several conversations use this handle, so that none is told that it holds another's task.
    pub fn shared(mut self, shared: bool) -> Self {
        self.caller.shared = shared;
        self
    }

    /// Sets the whole identity at once. If it has no token, none is made here: each claim returns a new one.
    pub fn caller(self, caller: Caller) -> Self {
        Self { tool_role: caller.role, caller, makes_token: false, ..self }
    }

    /// Whether the handle renews its leases for as long as it is open. It does by default.
    pub fn renew_leases(mut self, renews_leases: bool) -> Self {
        self.chores.renews_leases = renews_leases;
        self
    }

    /// Whether task files follow each change within 100 ms, as they do by default. If not, they and the index wait
    /// for [`Store::flush`] or the handle's end, which suits a program that makes many changes in a row.
    pub fn refresh_files(mut self, refreshes_files: bool) -> Self {
        self.chores.refreshes_files = refreshes_files;
        self
    }

    /// Refuses a store folder that is a symbolic link out of `workspace`. Use this where the folder was found, not
    /// named by the user: a cloned repository can bring such a link along.
    pub fn within(mut self, workspace: impl Into<PathBuf>) -> Self {
        if let Some(location) = self.place.location_mut() {
            location.workspace = Some(workspace.into());
        }
        self
    }

    /// The most memory that the component may use, in bytes. The default is 3 GiB.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.grants.memory_limit = bytes;
        self
    }

    /// Replaces the clock of the system or the database, for example to test what happens when a lease ends.
    ///
    /// ```
    /// use std::time::{Duration, SystemTime};
    /// use taskstore::{State, Store};
    ///
    /// # let project = tempfile::tempdir()?;
    /// # let folder = project.path().join(".tasks");
    /// let today = Store::open(&folder)?;
    /// let id = today.create("Nightly job")?.stored.id;
    /// today.claim(&id)?;
    ///
    /// let tomorrow = Store::builder(&folder).clock(|| SystemTime::now() + Duration::from_secs(86_400)).open()?;
    /// assert_eq!(tomorrow.show(&id)?.state, State::Reclaimable);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.grants.clock = Some(Arc::new(now));
        self
    }

    /// Replaces the component's secure random numbers, to make a test repeatable. Never use this for real work:
    /// handles that draw the same numbers can take each other's commits for their own.
    pub fn insecure_randomness(mut self, next: impl FnMut() -> u64 + Send + 'static) -> Self {
        self.grants.randomness = Some(Arc::new(Mutex::new(next)));
        self
    }

    /// Opens the store. A folder that does not exist reads as empty, and is made by the first change.
    pub fn open(mut self) -> Result<Store> {
        if self.makes_token && self.caller.token.is_none() {
            self.caller.token = Some(new_token()?);
        }
        // The folder may be opened later, when the process has moved.
        if let Some(location) = self.place.location_mut() {
            location.path = std::path::absolute(&location.path)
                .map_err(|cause| Error::unavailable(format_args!("Cannot locate the store: {cause}"), false))?;
        }
        Ok(Store::new(self.caller, self.tool_role, Connection::open(self.place, self.grants, self.chores)?))
    }
}

/// A token that nobody can guess.
pub fn new_token() -> Result<String> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret)
        .map_err(|cause| Error::unavailable(format_args!("Cannot make a token: {cause}"), false))?;
    Ok(hex::encode(secret))
}
