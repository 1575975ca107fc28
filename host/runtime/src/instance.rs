//! One instance of the component.

use std::time::Instant;

use cap_std::fs::Dir;
use wasmtime::component::{Component, Linker};

use self::exports::taskstore::store::session::Settings;
use crate::code;
use crate::sandbox::{self, Grants, Sandbox};

wasmtime::component::bindgen!({
    path: "wit",
    inline: "package taskstore:runtime; world embedded { export taskstore:store/session@0.1.0; }",
    world: "taskstore:runtime/embedded",
});

/// An error from any method is a trap, after which the instance is spent.
pub struct Instance {
    store: wasmtime::Store<Sandbox>,
    exports: Embedded,
}

impl Instance {
    pub fn new(folder: Option<(Dir, String)>, grants: &Grants) -> wasmtime::Result<Self> {
        let component = code::component()?;
        Self::start(
            component,
            Sandbox::store(component.engine(), folder, grants),
            &Sandbox::linker(component.engine())?,
        )
    }

    #[cfg(feature = "postgres")]
    pub fn on_database(address: &std::sync::Arc<crate::postgres::Address>, grants: &Grants) -> wasmtime::Result<Self> {
        let component = code::database_component()?;
        let (mut store, mut linker) =
            (Sandbox::store(component.engine(), None, grants), Sandbox::linker(component.engine())?);
        crate::postgres::give_log(address, grants.clock.clone(), &mut store, &mut linker)?;
        Self::start(component, store, &linker)
    }

    fn start(
        component: &Component,
        mut store: wasmtime::Store<Sandbox>,
        linker: &Linker<Sandbox>,
    ) -> wasmtime::Result<Self> {
        let exports = Embedded::instantiate(&mut store, component, linker)?;
        let settings = Settings { defer_task_files: true, folder_on_demand: true };
        sandbox::enter(|| exports.taskstore_store_session().call_configure(&mut store, settings))?;
        Ok(Self { store, exports })
    }

    pub fn execute(&mut self, caller: &str, request: &str) -> wasmtime::Result<Result<String, String>> {
        sandbox::enter(|| self.exports.taskstore_store_session().call_execute(&mut self.store, caller, request))
    }

    pub fn flush(&mut self) -> wasmtime::Result<()> {
        sandbox::enter(|| self.exports.taskstore_store_session().call_flush(&mut self.store))
    }

    pub fn flush_own(&mut self) -> wasmtime::Result<()> {
        sandbox::enter(|| self.exports.taskstore_store_session().call_flush_own(&mut self.store))
    }

    /// When to call [`Instance::leave_turn`] next, while it keeps its turn at a database.
    pub fn turn_due(&self) -> Option<Instant> {
        cfg_select! {
            feature = "postgres" => { self.store.data().log.as_ref()?.next_look() }
            _ => { None }
        }
    }

    /// Lets go of that turn if the handle has paused.
    pub fn leave_turn(&mut self) {
        #[cfg(feature = "postgres")]
        if let Some(log) = self.store.data_mut().log.as_mut().filter(|log| log.is_idling_in_turn()) {
            sandbox::enter(|| log.leave_turn());
        }
    }

    pub fn take_warnings(&mut self) -> wasmtime::Result<Vec<String>> {
        sandbox::enter(|| self.exports.taskstore_store_session().call_take_warnings(&mut self.store))
    }
}
