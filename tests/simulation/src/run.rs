//! One run: processes as coroutines, switched and struck at every file operation, and then a calm look at the end.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use serde_json::json;
use taskstore_rules::request::{Doctor, List, Log, NewTask, Prune};
use taskstore_rules::{Caller, Reply, Request, Timestamp};
use taskstore_store::{FolderStore, Safeguard, Tuning};

use crate::checker::Checker;
use crate::disk::Disk;
use crate::process::{Process, Step, Surroundings};
use crate::weather::{Fault, Weather, kind_of, one_of};
use crate::workload::{self, Workload};

const LIVES: usize = 24;
/// Far more than any run takes, unless processes go round in circles.
const MOST_STEPS: u64 = 1_000_000;

/// How often each thing has happened.
pub type Statistics = BTreeMap<String, u64>;

struct World {
    disk: Rc<Disk>,
    weather: Weather,
    workload: Workload,
    checker: RefCell<Checker>,
    random: RefCell<Rng>,
    dropped: Option<Safeguard>,
    traces: bool,
    steps: Cell<u64>,
    full_until: Cell<u64>,
    /// Whether the power was cut, after which task files are promised only once they are repaired.
    needs_repair: Cell<bool>,
    /// Whether any sync has failed, which every handle on that file then hears of.
    has_failed_sync: Cell<bool>,
    statistics: RefCell<Statistics>,
}

/// One process, from its start to its end.
struct Life {
    world: Rc<World>,
    number: usize,
    /// `None` for a process that nothing happens to.
    yielder: Option<*const Yielder<(), Fault>>,
    call: Cell<usize>,
    is_reading: Cell<bool>,
    has_met_fault: Cell<bool>,
}

/// Runs one seed, without the safeguard that is `dropped`. The error is the first thing that did not hold.
pub fn simulate(seed: u64, dropped: Option<Safeguard>, traces: bool) -> Result<Statistics, String> {
    let mut random = Rng::with_seed(seed);
    let (weather, workload) = (Weather::draw(&mut random), Workload::draw(&mut random));
    let (disk, random) = (Disk::new(random.u64(..), weather.sector), RefCell::new(random));
    let (checker, steps, full_until, needs_repair, has_failed_sync, statistics) = Default::default();
    let world = Rc::new(World {
        disk,
        weather,
        workload,
        checker,
        random,
        dropped,
        traces,
        steps,
        full_until,
        needs_repair,
        has_failed_sync,
        statistics,
    });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        world.storm();
        world.aftermath();
    }));
    outcome.map(|()| world.statistics.take()).map_err(|panic| {
        let fixed = panic.downcast_ref::<&str>().map(ToString::to_string);
        fixed.or_else(|| panic.downcast_ref().cloned()).unwrap_or_default()
    })
}

thread_local! {
    /// Mapping a new one for each process would take a third of the time.
    static STACKS: RefCell<Vec<DefaultStack>> = RefCell::default();
}

fn end(mut process: Coroutine<(), Fault, (), DefaultStack>) {
    process.force_unwind();
    STACKS.with_borrow_mut(|stacks| stacks.push(process.into_stack()));
}

impl World {
    fn count(&self, what: impl ToString, times: u64) {
        *self.statistics.borrow_mut().entry(what.to_string()).or_default() += times;
    }

    fn life(self: &Rc<Self>, number: usize, yielder: Option<*const Yielder<(), Fault>>) -> Rc<Life> {
        let (call, is_reading, has_met_fault) = Default::default();
        Rc::new(Life { world: self.clone(), number, yielder, call, is_reading, has_met_fault })
    }

    fn storm(self: &Rc<Self>) {
        if self.random.borrow_mut().u8(..4) == 0 {
            for (name, id) in [("a.json", "a"), ("task_b.json", "b")] {
                let task = json!({ "id": id, "subject": id, "description": workload::secret(id), "status": "pending" });
                self.disk.put(name, task.to_string().as_bytes());
            }
        }
        // Each with the step before which it stays frozen.
        let (mut running, mut started) = (Vec::new(), 0);
        while started < LIVES || !running.is_empty() {
            if started < LIVES && running.len() < self.weather.processes {
                let (world, stack) = (self.clone(), STACKS.with_borrow_mut(Vec::pop).unwrap_or_default());
                running.push((
                    0,
                    Coroutine::with_stack(stack, move |yielder, ()| world.life(started, Some(yielder)).live()),
                ));
                started += 1;
                continue;
            }
            self.random.borrow_mut().shuffle(&mut running);
            let next = (0..running.len()).min_by_key(|index| running[*index].0.max(self.steps.get())).unwrap_or(0);
            match running[next].1.resume(()) {
                CoroutineResult::Yield(Fault::Switch) => {}
                CoroutineResult::Yield(Fault::Freeze) => {
                    running[next].0 = self.steps.get() + one_of(&mut self.random.borrow_mut(), &[10, 50, 200, 1_000]);
                }
                CoroutineResult::Yield(Fault::PowerCut) => {
                    running.drain(..).for_each(|(_, process)| end(process));
                    self.cut_power();
                }
                _ => end(running.swap_remove(next).1),
            }
        }
        if self.random.borrow_mut().bool() {
            self.cut_power();
        }
    }

    fn cut_power(&self) {
        self.disk.cut_power();
        self.count("PowerCut", 1);
        self.needs_repair.set(true);
        self.checker.borrow_mut().note_power_cut(&self.disk);
    }

    fn aftermath(self: &Rc<Self>) {
        self.has_failed_sync.set(false);
        let (life, caller) = (self.life(LIVES, None), Caller { agent: "last".to_owned(), ..Caller::default() });
        let ask = |request: Request| {
            let mut store = Process::start(&self.disk, life.clone());
            let reply = life.ask(&mut store, &caller, &request).expect("nothing is in the way");
            life.flush(&mut store);
            reply
        };
        let check_all = || {
            ask(List::new().all(true).into());
            ask(Log::new().into());
            self.checker.borrow().check_files_are_current(&self.disk);
        };
        ask(NewTask::new("The next write catches up").id("last").into());
        self.checker.borrow().check_journal_is_whole();
        if self.needs_repair.get() {
            ask(Doctor::new().repair(true).into());
        }
        check_all();

        self.disk.clock.set(self.disk.clock.get().plus_seconds(7 * 86_400));
        if self.random.borrow_mut().bool() {
            ask(Prune::new(0_u32).into());
            for id in workload::IDS.into_iter().filter(|id| !self.checker.borrow().tasks().tasks.contains_key(*id)) {
                for (path, bytes) in self.disk.files().iter().filter(|(path, _)| !path.contains("quarantine")) {
                    assert!(!String::from_utf8_lossy(bytes).contains(&workload::secret(id)), "{path} still has {id}");
                }
            }
        } else {
            ask(Doctor::new().repair(true).into());
        }
        check_all();
        let diagnosis = json!(ask(Doctor::new().into()));
        assert_eq!(diagnosis["problems"], json!([]), "the doctor is not content");
        self.count("steps", self.steps.get());
        self.count("commits", self.checker.borrow().commits() as u64);
    }
}

impl Life {
    fn live(self: Rc<Self>) {
        let (world, mut random) = (&self.world, self.world.random.borrow_mut().fork());
        let (mut store, caller) = (Process::start(&world.disk, self.clone()), workload::caller(&mut random));
        let flushes = one_of(&mut random, &[0.0, 0.5, 1.0]);
        for _ in 0..one_of(&mut random, &[1, 1, 3, 8]) {
            self.ask(&mut store, &caller, &world.workload.request(&mut random)).ok();
            match random.f64() < flushes {
                true if random.bool() => store.flush_own(),
                true => self.flush(&mut store),
                false => {}
            }
        }
        self.flush(&mut store);
    }

    fn ask(
        &self,
        store: &mut FolderStore<Process, Process>,
        caller: &Caller,
        request: &Request,
    ) -> taskstore_rules::Result<Reply> {
        self.trace(format_args!("asks {}", json!(request)));
        self.call.set(self.world.checker.borrow_mut().begin(request));
        self.has_met_fault.set(false);
        self.is_reading.set(!request.writes());
        let outcome = store.execute(caller, request);
        self.is_reading.set(false);
        self.trace(format_args!("hears {:?}", outcome.as_ref().map(|reply| json!(reply).to_string())));
        let may_fail = self.has_met_fault.get() || self.world.has_failed_sync.get();
        self.world.checker.borrow_mut().end(self.call.get(), request, &outcome, may_fail);
        self.before(Step::Answer, if outcome.is_ok() { "success" } else { "refusal" }).ok();
        outcome
    }

    fn flush(&self, store: &mut FolderStore<Process, Process>) {
        store.flush();
        for warning in store.take_warnings() {
            self.trace(format_args!("is warned: {warning}"));
            let is_about_foreign = warning.contains("not written by this store") && !self.world.needs_repair.get();
            assert!(!warning.contains("damaged") && !is_about_foreign, "a false alarm: {warning}");
        }
    }

    fn trace(&self, what: std::fmt::Arguments<'_>) {
        if self.world.traces {
            println!("{:5}  process {:2} {what}", self.world.steps.get(), self.number);
        }
    }
}

impl Surroundings for Life {
    fn before(&self, step: Step, path: &str) -> io::Result<()> {
        let world = &self.world;
        assert!(world.steps.replace(world.steps.get() + 1) < MOST_STEPS, "the run does not end");
        let is_harmless = matches!(step, Step::Open | Step::List | Step::Read | Step::Status | Step::Sleep);
        assert!(is_harmless || !self.is_reading.get(), "a read does {step:?} on {path}");
        let mut outcome = Ok(());
        if let Some(yielder) = self.yielder {
            let fault = world.weather.fault_at(step, path, &mut world.random.borrow_mut());
            if let Some(fault) = fault.filter(|fault| *fault != Fault::Switch) {
                self.trace(format_args!("meets {fault:?}"));
                world.count(format_args!("{fault:?}"), u64::from(fault != Fault::PowerCut));
            }
            match fault {
                Some(Fault::Error) => outcome = Err(io::Error::other("injected")),
                Some(Fault::FullDisk) => world.full_until.set(world.steps.get() + world.random.borrow_mut().u64(..50)),
                Some(Fault::ClockJump) => {
                    let jump = one_of(&mut world.random.borrow_mut(), &[-3_600, 20, 40, 200, 3_600, 100_000]);
                    let millis = world.disk.clock.get().millis_since(Timestamp::default()) + jump * 1_000;
                    world.disk.clock.set(Timestamp::from_unix_millis(millis));
                }
                #[expect(unsafe_code, reason = "the store wants a folder that borrows nothing")]
                // SAFETY: only the coroutine that owns the yielder has this life.
                Some(fault) => unsafe { &*yielder }.suspend(fault),
                None => {}
            }
            if matches!(step, Step::Create | Step::Link | Step::Write) && world.steps.get() < world.full_until.get() {
                outcome = Err(ErrorKind::StorageFull.into());
            }
        }
        self.trace(format_args!("{step:?} {path} {}", if outcome.is_err() { "fails" } else { "" }));
        self.has_met_fault.set(self.has_met_fault.get() || outcome.is_err());
        world.has_failed_sync.set(world.has_failed_sync.get() || (outcome.is_err() && step == Step::Sync));
        outcome
    }

    fn after(&self, step: Step, path: &str) {
        let mut checker = self.world.checker.borrow_mut();
        match (step, kind_of(path)) {
            (Step::Rename, "task file") => checker.note_published(&self.world.disk, path),
            (Step::Rename, "journal-1.") => self.world.count("new journals", 1),
            (Step::Rename, "index") => self.world.count("index runs", 1),
            _ => {}
        }
    }

    fn write(&self, path: &str, offset: u64, bytes: &[u8], write: &dyn Fn(&[u8])) -> usize {
        let written = &bytes[..self.shorten(bytes.len())];
        self.trace(format_args!("  at {offset}: {:?}", String::from_utf8_lossy(written)));
        write(written);
        match kind_of(path) {
            "candidate" if offset == 0 => self.world.checker.borrow_mut().note_candidate(self.call.get(), bytes),
            "journal-1." | "journal-" => self.world.checker.borrow_mut().observe(&self.world.disk),
            _ => {}
        }
        written.len()
    }

    fn shorten(&self, length: usize) -> usize {
        let mut random = self.world.random.borrow_mut();
        if length == 0 || self.yielder.is_none() || random.f64() >= self.world.weather.short_transfers {
            return length;
        }
        let most = one_of(&mut random, &[length, length, 10]);
        random.usize(1..=most.min(length))
    }

    fn tuning(&self) -> Option<Tuning> {
        Some(self.world.weather.tuning)
    }

    fn dropped(&self) -> Option<Safeguard> {
        self.world.dropped
    }
}
