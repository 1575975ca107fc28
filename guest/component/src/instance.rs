//! The one store of this instance, which keeps what it has read between calls.

use std::cell::RefCell;

use taskstore_rules::{Caller, Error, Reply, Request, Result, waiting};
use taskstore_store::FolderStore;
use taskstore_wasi::WasiMachine;

use crate::Component;
use crate::bindings::exports::taskstore::store::session::{Guest, Settings};
use crate::folder::WasiFolder;

thread_local! {
    static INSTANCE: RefCell<Instance> = RefCell::new(Instance::on(WasiFolder::preopened(None)));
}

pub struct Instance {
    store: FolderStore<WasiFolder, WasiMachine>,
    folder_name: Option<String>,
    settings: Settings,
}

impl Instance {
    pub fn on(folder: WasiFolder) -> Self {
        Self {
            folder_name: folder.name().map(str::to_owned),
            store: FolderStore::new(folder, WasiMachine),
            settings: Settings { defer_task_files: false, folder_on_demand: false },
        }
    }

    pub fn execute(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        if self.folder_name.is_none() && !self.settings.folder_on_demand {
            let hint = "Preopen the store's folder, as in: mkdir -p .tasks && wasmtime run --dir .tasks taskstore.wasm";
            return Err(Error { hint: hint.to_owned(), ..Error::unavailable("No store folder was preopened", false) });
        }
        let mut reply = waiting::patiently(request, &mut WasiMachine, |request| self.store.execute(caller, request))?;
        if let Reply::Status(summary) = &mut reply {
            summary.store.clone_from(&self.folder_name);
        }
        if !self.settings.defer_task_files {
            self.store.flush();
        }
        Ok(reply)
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        self.store.take_warnings()
    }
}

pub fn execute(caller: &Caller, request: &Request) -> Result<Reply> {
    INSTANCE.with_borrow_mut(|instance| instance.execute(caller, request))
}

impl Guest for Component {
    fn configure(settings: Settings) {
        INSTANCE.with_borrow_mut(|instance| instance.settings = settings);
    }

    fn flush() {
        INSTANCE.with_borrow_mut(|instance| instance.store.flush());
    }

    fn flush_own() {
        INSTANCE.with_borrow_mut(|instance| instance.store.flush_own());
    }

    fn take_warnings() -> Vec<String> {
        INSTANCE.with_borrow_mut(Instance::take_warnings)
    }

    fn execute(caller: String, request: String) -> Result<String, String> {
        taskstore_wasi::execute_json(&caller, request, execute)
    }
}
