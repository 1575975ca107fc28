//! The store on a log that its host keeps, behind `wit/database.wit`. Only glue lives here.
#![cfg(target_arch = "wasm32")]

use std::cell::RefCell;

use taskstore_store::database::DatabaseStore;
use taskstore_store::database::host::{Commit, Event, Fault, Found, Head, Host, Link, Purpose, Row};
use taskstore_wasi::WasiMachine;

use self::bindings::exports::taskstore::store::session::{Guest, Settings};
use self::bindings::taskstore::store::log;

#[allow(unsafe_code, clippy::all, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "taskstore-database" });

    use super::Component;
    export!(Component);
}

thread_local! {
    static STORE: RefCell<DatabaseStore<Component, WasiMachine>> = RefCell::new(DatabaseStore::new(Component, WasiMachine));
}

#[derive(Clone)]
struct Component;

/// With no folder and no task files, there is nothing to set up, refresh or warn of.
impl Guest for Component {
    fn configure(_: Settings) {}

    fn flush() {}

    fn flush_own() {}

    fn take_warnings() -> Vec<String> {
        Vec::new()
    }

    fn execute(caller: String, request: String) -> Result<String, String> {
        taskstore_wasi::execute_json(&caller, request, |caller, request| {
            STORE.with_borrow_mut(|it| it.execute(caller, request))
        })
    }
}

macro_rules! records {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl From<log::$name> for $name {
            fn from(it: log::$name) -> Self {
                Self { $($field: it.$field),* }
            }
        }

        impl From<$name> for log::$name {
            fn from(it: $name) -> Self {
                Self { $($field: it.$field),* }
            }
        }
    )*};
}

records! {
    Head { sequence, nonce, summary, now }
    Row { id, task, custody, shelf, priority, place }
    Link { target, relation, place, member }
    Event { sequence, part, at, agent, operation, task, deletes, entry }
}

impl From<log::Fault> for Fault {
    fn from(fault: log::Fault) -> Self {
        match fault {
            log::Fault::Lost(cause) => Self::Lost(cause),
            log::Fault::Failed(error) => Self::Failed(error),
        }
    }
}

impl From<log::Found> for Found {
    fn from(found: log::Found) -> Self {
        Self { rows: all(found.rows), links: all(found.links) }
    }
}

fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

impl Host for Component {
    fn begin(&self, purpose: Purpose) -> Result<Head, Fault> {
        let purpose = match purpose {
            Purpose::Read => log::Purpose::Read,
            Purpose::Write => log::Purpose::Write,
            Purpose::WriteMany => log::Purpose::WriteMany,
        };
        Ok(log::begin(purpose)?.into())
    }

    fn tasks(&self, ids: &[String], links: u32) -> Result<Found, Fault> {
        Ok(log::tasks(ids, links)?.into())
    }

    fn shelf(&self, shelf: &str, priority: u8, start: u64, limit: u32, links: u32) -> Result<Found, Fault> {
        Ok(log::shelf(shelf, priority, start, limit, links)?.into())
    }

    fn links(&self, target: &str, relation: u8, start: u64, limit: u32) -> Result<Vec<Link>, Fault> {
        Ok(all(log::links(target, relation, start, limit)?))
    }

    fn was_deleted(&self, digest: &[u8]) -> Result<bool, Fault> {
        Ok(log::was_deleted(digest)?)
    }

    fn events(&self, task: Option<&str>, sequence: u64, part: u32, limit: u32) -> Result<Vec<Event>, Fault> {
        Ok(all(log::events(task, sequence, part, limit)?))
    }

    fn append(&self, commit: Commit) -> Result<(), Fault> {
        let Commit { nonce, summary, events, rows, removed_rows, links, removed_links, deleted } = commit;
        let (events, rows, links, removed_links) = (all(events), all(rows), all(links), all(removed_links));
        Ok(log::append(&log::Commit { nonce, summary, events, rows, removed_rows, links, removed_links, deleted })?)
    }

    fn erase(&self, cutoff: u64, tasks: &[String]) -> Result<u64, Fault> {
        Ok(log::erase(cutoff, tasks)?)
    }

    fn end(&self) -> Result<(), Fault> {
        Ok(log::end()?)
    }
}
