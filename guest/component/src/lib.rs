//! `taskstore.wasm`: the store on WASI, behind the interfaces in `wit/`. Only glue lives here.
#![cfg(target_arch = "wasm32")]

mod command_line;
mod folder;
mod instance;
mod lift;
mod lower;
mod tools;
mod typed;

#[allow(unsafe_code, clippy::all, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "taskstore" });

    use super::Component;
    export!(Component);
    wasip2::cli::command::export!(Component);
}

struct Component;
