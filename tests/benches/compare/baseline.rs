//! The least that SQLite must do for the same job: WAL, full syncs, indexes, and an event row for each change.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rusqlite::Connection;

const FILE: &str = "baseline.db";

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE tasks (id INTEGER PRIMARY KEY, subject TEXT, priority DEFAULT 2, status DEFAULT 'pending', waits DEFAULT 0);
    CREATE INDEX ready ON tasks (priority, id) WHERE status = 'pending' AND waits = 0;
    CREATE TABLE edges (blocker INTEGER, task INTEGER, PRIMARY KEY (blocker, task)) WITHOUT ROWID;
    CREATE TABLE events (task INTEGER, status TEXT, at DEFAULT CURRENT_TIMESTAMP);
    CREATE TRIGGER created AFTER INSERT ON tasks BEGIN
        INSERT INTO events (task, status) VALUES (new.id, new.status);
    END;
    CREATE TRIGGER changed AFTER UPDATE OF status ON tasks BEGIN
        INSERT INTO events (task, status) VALUES (new.id, new.status);
        UPDATE tasks SET waits = waits - 1
        WHERE new.status = 'completed' AND id IN (SELECT task FROM edges WHERE blocker = new.id);
    END;";

const CLAIM: &str = "UPDATE tasks SET status = 'in_progress'
    WHERE id = (SELECT id FROM tasks WHERE status = 'pending' AND waits = 0 ORDER BY priority, id LIMIT 1) RETURNING id";

/// Each command with its SQL. `{}` stands for the task that was claimed last.
pub const COMMANDS: [(&str, &str); 5] = [
    ("create new", "INSERT INTO tasks (subject) VALUES ('new')"),
    ("ready --limit 10", "SELECT * FROM tasks WHERE status = 'pending' AND waits = 0 ORDER BY priority, id LIMIT 10"),
    ("claim", CLAIM),
    ("show {}", "SELECT * FROM tasks WHERE id = {}"),
    ("complete {}", "UPDATE tasks SET status = 'completed' WHERE id = {}"),
];

pub fn shell(folder: &Path, sql: &str) -> Command {
    let mut command = Command::new("sqlite3");
    command.arg(folder.join(FILE)).arg(format!("PRAGMA synchronous = FULL; {sql}"));
    command
}

pub struct Baseline(Connection);

impl Baseline {
    pub fn open(folder: &Path) -> Self {
        let connection = Connection::open(folder.join(FILE)).unwrap();
        connection.busy_timeout(Duration::from_secs(600)).unwrap();
        connection.pragma_update(None, "synchronous", "FULL").unwrap();
        Self(connection)
    }

    pub fn seed(folder: &Path, graph: &[Vec<usize>], finished: usize, checkpoints: usize) {
        let Self(database) = Self::open(folder);
        database.execute_batch(&format!("{SCHEMA} BEGIN;")).unwrap();
        for (task, blockers) in graph.iter().enumerate() {
            let link =
                |blocker| database.execute("INSERT OR IGNORE INTO edges VALUES (?, ?)", (blocker, task)).unwrap();
            let row = (task, format!("Task {task}"), blockers.iter().map(link).sum::<usize>());
            database.execute("INSERT INTO tasks (id, subject, waits) VALUES (?, ?, ?)", row).unwrap();
        }
        for status in std::iter::repeat_n("in_progress", 1 + checkpoints).chain(["completed"]) {
            database.execute("UPDATE tasks SET status = ? WHERE id < ?", (status, finished)).unwrap();
        }
        database.execute_batch("COMMIT").unwrap();
    }

    pub fn claim(&self) -> i64 {
        self.0.prepare_cached(CLAIM).unwrap().query_one((), |row| row.get(0)).unwrap()
    }

    pub fn complete(&self, id: i64) {
        let mut complete = self.0.prepare_cached("UPDATE tasks SET status = 'completed' WHERE id = ?").unwrap();
        assert_eq!(complete.execute([id]).unwrap(), 1);
    }
}
