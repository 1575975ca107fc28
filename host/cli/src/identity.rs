//! The identity of a long-running host, which acts for models and keeps their leases alive.

use taskstore::request::{KeepAlive, Release, Resume};
use taskstore::tools::Backend;
use taskstore::{Caller, Result, Store};
use taskstore_commands::{Options, User};

use crate::discovery;

/// A handle for many conversations, and whether its token was made here, so that no later process can go on with it.
pub fn open_shared(options: &Options) -> Result<(Store, bool)> {
    let given = options.caller(User::Model, discovery::user_name());
    let has_own_token = given.token.is_none();
    let token = Some(given.token.clone().map_or_else(taskstore::new_token, Ok)?);
    let store = discovery::store(options)?.caller(Caller { token, shared: true, ..given }).open()?;
    if !has_own_token {
        // Takes up renewing what an earlier process claimed. If the store is at fault, the first real call says so.
        store.execute(&KeepAlive::new().into()).ok();
    }
    Ok((store, has_own_token))
}

/// Gives back all that a shared identity holds, checkpoints kept.
pub fn release_all(store: &mut impl Backend) -> Result<()> {
    for task in store.ask(Resume::new())?.held {
        // This fails only if the task is no longer ours, or if the store does; then the lease runs out.
        store.ask(Release::new(&task.id)).ok();
    }
    Ok(())
}
