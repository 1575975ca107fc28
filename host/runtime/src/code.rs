//! Loads the precompiled components, once for each process.
#![expect(unsafe_code, reason = "wasmtime cannot check native code, and this is the code that the build made")]

use std::sync::LazyLock;

use wasmtime::component::Component;
use wasmtime::{Config, Engine};

/// A multiple of every page size in use.
#[repr(C, align(65536))]
struct PageAligned<T: ?Sized>(T);

macro_rules! precompiled {
    ($(#[$attribute:meta])* $function:ident, $file:literal) => {
        $(#[$attribute])*
        pub fn $function() -> wasmtime::Result<&'static Component> {
            static CODE: &PageAligned<[u8]> = &PageAligned(*include_bytes!(concat!(env!("OUT_DIR"), $file)));
            static LOADED: LazyLock<Result<Component, String>> = LazyLock::new(|| load(&CODE.0).map_err(|it| format!("{it:#}")));
            LOADED.as_ref().map_err(|cause| wasmtime::format_err!("{cause}"))
        }
    };
}

precompiled!(component, "/taskstore_component.cwasm");
precompiled!(
    #[cfg(feature = "postgres")]
    database_component,
    "/taskstore_database.cwasm"
);

/// The settings must agree with those in `taskstore-precompile`.
pub fn config() -> Config {
    let mut config = Config::new();
    // Each process makes one instance, for which copying the data is cheaper than setting up a shared image.
    config.generate_address_map(false).memory_init_cow(false).native_unwind_info(cfg!(windows));
    config
}

#[cfg(not(target_os = "linux"))]
fn load(code: &'static [u8]) -> wasmtime::Result<Component> {
    // SAFETY: the build script made these bytes with this version of wasmtime.
    unsafe { Component::deserialize(&Engine::new(&config())?, code) }
}

/// Runs the code where it lies in the executable. Copying it would take longer than a whole command.
#[cfg(target_os = "linux")]
fn load(code: &'static [u8]) -> wasmtime::Result<Component> {
    use rustix::mm::{MprotectFlags, mprotect};

    struct InPlace;

    impl wasmtime::CustomCodeMemory for InPlace {
        fn required_alignment(&self) -> usize {
            rustix::param::page_size()
        }

        fn publish_executable(&self, start: *const u8, length: usize) -> wasmtime::Result<()> {
            // SAFETY: the pages lie within the code, which stays readable and is never written.
            Ok(unsafe { mprotect(start.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::EXEC) }?)
        }

        fn unpublish_executable(&self, _: *const u8, _: usize) -> wasmtime::Result<()> {
            Ok(())
        }
    }

    let engine = Engine::new(config().with_custom_code_memory(Some(std::sync::Arc::new(InPlace))))?;
    // SAFETY: the build script made these bytes with this version of wasmtime, and they are static and immutable.
    unsafe { Component::deserialize_raw(&engine, code.into()) }
}
