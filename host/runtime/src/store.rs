use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use taskstore_rules::waiting;
use taskstore_rules::{Caller, Operation, Reply, Request, Result, Role, Task, reply, request};
use taskstore_tools::{self as tools, Answer, Backend, Format, ToolSet};

use crate::connection::Connection;
use crate::place::Place;
use crate::{Builder, Watch};

/// A handle on a task store, for one agent.
///
/// Each operation is one serializable transaction, on disk before it returns. Calls block, and a handle serves one
/// at a time; it can be shared between threads. From its first change on, a background thread refreshes the task
/// files within 100 ms and renews the handle's leases. Dropping the handle refreshes the files a last time, and
/// leaves its leases to run out.
pub struct Store {
    caller: Caller,
    tool_role: Role,
    place: Place,
    shared: Arc<Shared>,
    caretaker: OnceLock<Option<JoinHandle<()>>>,
}

struct Shared {
    connection: Mutex<Connection>,
    /// Signalled when a chore falls due sooner, or the handle closes.
    changed: Condvar,
}

impl Store {
    /// Starts to set up a handle on the store in `folder`, which is the `.tasks` folder itself.
    pub fn builder(folder: impl AsRef<Path>) -> Builder {
        Builder::new(folder.as_ref().to_owned().into())
    }

    /// Starts to set up a handle on a store in PostgreSQL, at a URL such as `postgres://agent@db.example/work?store=app`.
    /// It connects with the first request.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str) -> Result<Builder> {
        Ok(Builder::new(Place::Database(crate::postgres::Address::parse(url)?.into())))
    }

    /// Opens the store in `folder` with the [`Builder`]'s defaults.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::builder(folder).open()
    }

    pub(crate) fn new(caller: Caller, tool_role: Role, connection: Connection) -> Self {
        let place = connection.place.clone();
        let shared = Shared { connection: Mutex::new(connection), changed: Condvar::new() };
        Self { caller, tool_role, place, shared: Arc::new(shared), caretaker: OnceLock::new() }
    }

    /// The identity that this handle acts under.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The store's folder, which may not exist yet. For a store in a database, the path is empty.
    pub fn folder(&self) -> &Path {
        self.place.folder().unwrap_or(Path::new(""))
    }

    /// Which store this is: its folder, or its URL without the password.
    pub fn name(&self) -> String {
        self.place.name()
    }

    /// A way to wait for this store to change.
    pub fn watch(&self) -> Watch {
        self.place.watch()
    }

    /// Makes the store's folder now, empty, instead of with the first change.
    pub fn make_folder(&self) -> Result<()> {
        self.shared.lock().make_folder()
    }

    /// Runs any request, for programs that pass requests on.
    pub fn execute(&self, request: &Request) -> Result<Reply> {
        self.execute_as(&self.caller, request)
    }

    /// Runs any request for another caller, whose leases this handle then renews like its own.
    pub fn execute_as(&self, caller: &Caller, request: &Request) -> Result<Reply> {
        waiting::patiently(request, &mut self.watch(), |request| {
            let mut connection = self.shared.lock();
            // A busy caller can keep the lock from the background thread, so it lends a hand.
            connection.do_due_chores();
            let before = connection.next_chore();
            let reply = connection.execute(caller, request);
            if connection.next_chore().is_some_and(|due| before != Some(due)) {
                self.caretaker.get_or_init(|| self.start_caretaker());
                self.shared.changed.notify_one();
            }
            reply
        })
    }

    /// The definitions of the standard tools, to send to a model's API. [`tools::definitions`] has the classic ones.
    pub fn tools(&self, format: Format) -> Vec<serde_json::Value> {
        tools::definitions(ToolSet::Standard, format, self.tool_role)
    }

    /// Calls a tool of either set with the JSON `arguments` as the model wrote them. Unless this handle was given a
    /// role, tools act as a worker.
    ///
    /// ```
    /// use taskstore::tools::Format;
    ///
    /// # let project = tempfile::tempdir()?;
    /// # let store = taskstore::Store::open(project.path().join(".tasks"))?;
    /// assert_eq!(store.tools(Format::Anthropic)[0]["name"], "task_create");
    /// let answer = store.call("task_create", r#"{"subject": "Write the guide"}"#);
    /// assert_eq!(answer.error, None);
    /// println!("for the model: {}", answer.text);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn call(&self, name: &str, arguments: &str) -> Answer {
        let mut model = Model { store: self, caller: Caller { role: self.tool_role, ..self.caller.clone() } };
        tools::call(ToolSet::BOTH, name, arguments, None, &mut model)
    }

    /// Refreshes the task files now. Changes are durable without this.
    pub fn flush(&self) {
        self.shared.lock().flush();
    }

    /// Returns, once, what a person should hear about although no call failed: a foreign task file that was set
    /// aside, a damaged journal that a read went round, a lease that could not be renewed.
    pub fn take_warnings(&self) -> Vec<String> {
        self.shared.lock().take_warnings()
    }

    fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        self.execute(&request.into()).map(O::unwrap_reply)
    }

    fn start_caretaker(&self) -> Option<JoinHandle<()>> {
        let shared = self.shared.clone();
        let caretaker = thread::Builder::new().name("taskstore".to_owned()).spawn(move || {
            let mut connection = shared.lock();
            while !connection.is_closed {
                connection.do_due_chores();
                let idle = connection.next_chore().map_or(Duration::MAX, |due| due.duration_since(Instant::now()));
                connection = shared.changed.wait_timeout(connection, idle).unwrap_or_else(PoisonError::into_inner).0;
            }
        });
        // Without a thread, the next call does the chores.
        caretaker.ok()
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $method:ident($request:ident) -> $reply:ty $(= .$field:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $method(&self, request: impl Into<request::$request>) -> Result<$reply> {
            self.run(request.into())$(.map(|reply| reply.$field))?
        }
    )*};
}

/// The operations. Where a request needs only an id or a subject, that text can stand for it.
impl Store {
    operations! {
        /// Creates a task. With an id, a repeat returns the task, and other content is a conflict.
        create(NewTask) -> Task = .task;
        /// Creates many tasks and edges, in any order, all or nothing.
        ///
        /// ```
        /// use taskstore::request::{NewTask, Plan};
        ///
        /// # let project = tempfile::tempdir()?;
        /// # let store = taskstore::Store::open(project.path().join(".tasks"))?;
        /// let planned = store.plan(Plan::new([
        ///     NewTask::new("Ship it").key("ship").blocked_by(["test"]),
        ///     NewTask::new("Test it").key("test"),
        /// ]))?;
        /// assert_eq!(store.show(&planned.keys["ship"])?.waiting_on, [planned.keys["test"].clone()]);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        plan(Plan) -> reply::Planned;
        /// Changes the work fields of an unfinished task.
        edit(Edit) -> Task = .task;
        /// Takes a task under a lease: the one named, or else the first that can start.
        ///
        /// ```
        /// use taskstore::ErrorCode;
        /// use taskstore::request::Claim;
        ///
        /// # let project = tempfile::tempdir()?;
        /// # let store = taskstore::Store::open(project.path().join(".tasks"))?;
        /// # store.create("Some work")?;
        /// loop {
        ///     match store.claim(Claim::new()) {
        ///         Ok(claimed) => store.complete(&claimed.task.id)?,
        ///         Err(error) if error.code == ErrorCode::NothingReady => break,
        ///         Err(error) => return Err(error.into()),
        ///     };
        /// }
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        claim(Claim) -> reply::Claimed;
        /// Returns what this handle holds; else claims this agent's own reclaimable task; else claims the next.
        resume(Resume) -> reply::Resumed;
        /// Saves progress on a held task, and renews its lease.
        checkpoint(Checkpoint) -> Task = .task;
        /// Renews the lease on a held task.
        renew(Renew) -> Task = .task;
        /// Gives a held task back, with its checkpoint and artifacts.
        release(Release) -> Task = .task;
        /// Completes a held task, or hands it in for review.
        complete(Complete) -> reply::Completed;
        /// Accepts a task in review.
        approve(Approve) -> reply::Completed;
        /// Sends a task in review back.
        reject(Reject) -> Task = .task;
        /// Marks a held task as failed.
        fail(Fail) -> Task = .task;
        /// Makes a failed task pending again.
        retry(Retry) -> Task = .task;
        /// Sets a pending or held task aside.
        pause(Pause) -> Task = .task;
        /// Makes a paused task pending again.
        unpause(Unpause) -> Task = .task;
        /// Gives up an unfinished task.
        cancel(Cancel) -> reply::Cancelled;
        /// Makes a completed or cancelled task pending again.
        reopen(Reopen) -> reply::Reopened;
        /// Removes a task that nobody holds and nothing refers to, and returns it as it was.
        delete(Delete) -> Task = .task;
        /// Takes in the tasks of another tool or another store, all or nothing.
        import(Import) -> reply::ImportReport;
        /// Checks the store, and names each thing that is wrong with its remedy.
        doctor(Doctor) -> reply::Diagnosis;
        /// Removes old finished tasks that nothing unfinished needs, and old history.
        prune(Prune) -> reply::Pruned;
        /// Reads one task.
        show(Show) -> Task = .task;
        /// Lists tasks: by default, the first 50 unfinished ones.
        list(List) -> reply::TaskList;
        /// Lists what [`Store::claim`] would hand out, in that order.
        ready(Ready) -> reply::TaskList;
        /// Traces what a task waits for, down to the root causes.
        why(Why) -> reply::Explanation;
        /// Picks the tasks and edges to draw.
        graph(Diagram) -> reply::Drawing;
        /// Reads the history of changes, oldest first.
        log(Log) -> reply::History;
    }

    /// Every task, in creation order.
    pub fn export(&self) -> Result<reply::Exported> {
        self.run(request::Export::new())
    }

    /// Sums up the store: counts, who holds what, what is ready, and what needs a person.
    pub fn status(&self) -> Result<reply::Summary> {
        self.run(request::Overview::new())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let mut connection = self.shared.lock();
        connection.flush();
        connection.is_closed = true;
        drop(connection);
        self.shared.changed.notify_one();
        self.caretaker.take().flatten().map(JoinHandle::join);
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("caller", &self.caller).finish_non_exhaustive()
    }
}

impl Shared {
    /// A panic, such as one in the caller's clock, drops the instance that it interrupts and harms nothing else.
    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Model<'a> {
    store: &'a Store,
    caller: Caller,
}

impl Backend for Model<'_> {
    fn caller(&self) -> &Caller {
        &self.caller
    }

    fn execute(&mut self, request: &Request) -> Result<Reply> {
        self.store.execute_as(&self.caller, request)
    }
}
