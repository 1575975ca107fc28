//! All that a guest is given. Public only so that tests can give the same to a guest that tries to get out.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use tokio::runtime::{Handle, Runtime};
use wasmtime::component::{HasData, Linker, ResourceTable};
use wasmtime::{Engine, StoreLimits, StoreLimitsBuilder};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::clocks::{WasiClocks, WasiClocksView};
use wasmtime_wasi::filesystem::{Descriptor, Dir, WasiFilesystem, WasiFilesystemView};
use wasmtime_wasi::p2::Pollable;
use wasmtime_wasi::p2::bindings::sync::{cli, clocks, filesystem, io, random};
use wasmtime_wasi::random::{WasiRandom, WasiRandomView};
use wasmtime_wasi::{FsPerms, HostWallClock, OpenMode, WasiCtx, WasiCtxView, WasiView};

pub use crate::code::config;

pub(crate) type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;
pub(crate) type Randomness = Arc<Mutex<dyn FnMut() -> u64 + Send>>;

/// What a guest gets besides its folder.
#[derive(Clone)]
pub struct Grants {
    /// `None` for the system's, or the database's.
    pub(crate) clock: Option<Clock>,
    pub(crate) randomness: Option<Randomness>,
    pub(crate) memory_limit: usize,
}

impl Default for Grants {
    fn default() -> Self {
        Self { clock: None, randomness: None, memory_limit: 3 << 30 }
    }
}

/// The host's side of one instance.
pub struct Sandbox {
    wasi: WasiCtx,
    table: ResourceTable,
    folder: Option<(Dir, String)>,
    randomness: Option<Randomness>,
    limits: StoreLimits,
    #[cfg(feature = "postgres")]
    pub(crate) log: Option<crate::postgres::Log>,
}

impl Sandbox {
    /// A sandbox with `folder`, under its name, as the one preopen.
    pub fn store(
        engine: &Engine,
        folder: Option<(cap_std::fs::Dir, String)>,
        grants: &Grants,
    ) -> wasmtime::Store<Self> {
        // A new context has no environment, arguments or preopens, and its standard streams lead nowhere.
        let wasi =
            WasiCtx::builder().allow_blocking_current_thread(true).wall_clock(WallClock(grants.clock.clone())).build();
        let folder =
            folder.map(|(dir, name)| (Dir::new(dir.into_std_file(), FsPerms::ReadWrite, OpenMode::all(), true), name));
        let limits = StoreLimitsBuilder::new().memory_size(grants.memory_limit).trap_on_grow_failure(true).build();
        let sandbox = Self {
            wasi,
            table: ResourceTable::new(),
            folder,
            randomness: grants.randomness.clone(),
            limits,
            #[cfg(feature = "postgres")]
            log: None,
        };
        let mut store = wasmtime::Store::new(engine, sandbox);
        store.limiter(|sandbox| &mut sandbox.limits);
        // By default a reply may have 128 MiB, which a whole large store can pass.
        store.set_hostcall_fuel(grants.memory_limit);
        store
    }

    /// The WASI interfaces that a guest may import. Sockets and HTTP are not among them.
    pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Self>> {
        let mut linker = Linker::new(engine);
        let l = &mut linker;
        filesystem::types::add_to_linker::<Self, WasiFilesystem>(l, Self::filesystem)?;
        clocks::wall_clock::add_to_linker::<Self, WasiClocks>(l, Self::clocks)?;
        clocks::monotonic_clock::add_to_linker::<Self, WasiClocks>(l, Self::clocks)?;
        random::random::add_to_linker::<Self, WasiRandom>(l, Self::random)?;
        random::insecure_seed::add_to_linker::<Self, WasiRandom>(l, Self::random)?;
        io::error::add_to_linker::<Self, Resources>(l, |sandbox| &mut sandbox.table)?;
        io::poll::add_to_linker::<Self, Resources>(l, |sandbox| &mut sandbox.table)?;
        io::streams::add_to_linker::<Self, Resources>(l, |sandbox| &mut sandbox.table)?;
        // Imported for `wasi:cli/run`. Here they are all empty.
        cli::environment::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::exit::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::stdin::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::stdout::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::stderr::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::terminal_input::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::terminal_output::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::terminal_stdin::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::terminal_stdout::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        cli::terminal_stderr::add_to_linker::<Self, WasiCli>(l, Self::cli)?;
        linker.allow_shadowing(true);
        Self::add_own_functions(&mut linker)?;
        Ok(linker)
    }

    fn add_own_functions(linker: &mut Linker<Self>) -> wasmtime::Result<()> {
        // The stock one takes only a path, and would open it a second time.
        linker.instance("wasi:filesystem/preopens@0.2.12")?.func_wrap("get-directories", |mut store, (): ()| {
            let Self { folder, table, .. } = store.data_mut();
            let folder = folder.iter().cloned().map(|(dir, name)| Ok((table.push(Descriptor::Dir(dir))?, name)));
            Ok((folder.collect::<wasmtime::Result<Vec<_>>>()?,))
        })?;
        // The stock one needs a timer thread, and cannot sleep for less than a millisecond.
        linker.instance("wasi:clocks/monotonic-clock@0.2.12")?.func_wrap(
            "subscribe-duration",
            |mut store, (nanoseconds,): (u64,)| {
                let table = &mut store.data_mut().table;
                let pause = table.push(Pause(Duration::from_nanos(nanoseconds)))?;
                Ok((wasmtime_wasi::p2::subscribe(table, pause)?,))
            },
        )?;
        linker.instance("wasi:random/random@0.2.12")?.func_wrap("get-random-u64", |mut store, (): ()| {
            let sandbox = store.data_mut();
            Ok((match &sandbox.randomness {
                Some(next) => next.lock().unwrap_or_else(PoisonError::into_inner)(),
                None => random::random::Host::get_random_u64(sandbox.random())?,
            },))
        })
    }
}

/// Makes a call into a guest.
///
/// wasmtime-wasi blocks on Tokio for each file operation. Left alone it would start a pool of threads for that, and
/// on a thread that already runs async code it would panic.
pub fn enter<T: Send>(call: impl FnOnce() -> T + Send) -> T {
    static IDLE: LazyLock<Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_current_thread().build().expect("a runtime without I/O needs no resources")
    });
    let call = || {
        let _context = IDLE.enter();
        call()
    };
    if Handle::try_current().is_err() {
        return call();
    }
    thread::scope(|scope| scope.spawn(call).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

struct Resources;

impl HasData for Resources {
    type Data<'a> = &'a mut ResourceTable;
}

struct WallClock(Option<Clock>);

impl HostWallClock for WallClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
            .as_ref()
            .map_or_else(SystemTime::now, |now| now())
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
    }
}

struct Pause(Duration);

#[wasmtime_wasi::async_trait]
impl Pollable for Pause {
    async fn ready(&mut self) {
        thread::sleep(std::mem::take(&mut self.0));
    }
}
