//! A store in PostgreSQL, beside a plain queue on the same server.

use std::cell::{Cell, RefCell};

use taskstore::Store;
use taskstore::request::Claim;
use taskstore_tests::{Postgres, Project};

use crate::graphs::Shape;
use crate::measure::{median, process, row, table};
use crate::throughput::{RUNS, race, serve};

const ROUNDS: usize = 1_920;
const QUEUE: &str = "DROP TABLE IF EXISTS queue;
    CREATE TABLE queue (id integer PRIMARY KEY, subject text, status text DEFAULT 'pending');
    CREATE INDEX ON queue (id) WHERE status = 'pending';
    INSERT INTO queue SELECT id, 'Task ' || id FROM generate_series(1, 5000) AS id;
    ALTER TABLE queue OWNER TO agent; ANALYZE queue";
const INSERT: &str = "INSERT INTO queue (id, status) VALUES ($1, 'completed')";
const CLAIM: &str = "UPDATE queue SET status = 'in_progress'
    WHERE id = (SELECT id FROM queue WHERE status = 'pending' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id";

pub fn time() {
    let server = Postgres::start("");
    let seeded = |name: String, tasks: usize| {
        let project = Project::at(Some(server.url(&name)));
        project.operator().plan(Shape::Random.plan(tasks)).unwrap();
        (project, server.url(&name))
    };
    table(&["Clients", "Plain queue", "One client's bare inserts", "taskstore", "Ratio", "99th percentile"]);
    for clients in [1, 8, 64] {
        let once = |run| {
            server.sql(QUEUE);
            let (_, url) = seeded(format!("clients-{clients}-{run}"), 5_000);
            [(clients, "queue"), (1, "inserts"), (clients, "taskstore")]
                .map(|(count, it)| race(count, ROUNDS, &[it, &url]))
        };
        let runs: Vec<_> = (0..RUNS).map(once).collect();
        let rates = [0, 1, 2].map(|system| format!("{:.0}/s", median(runs.iter().map(|run| run[system][0]))));
        let ratio = format!("{:.2}×", median(runs.iter().map(|run| run[2][0] / run[0][0])));
        let slow = format!("{:.0} ms", median(runs.iter().map(|run| run[2][1])));
        row([clients.to_string()].into_iter().chain(rates).chain([ratio, slow]));
    }
    table(&["Tasks", "Cold `ready`", "Beside 100 tasks"]);
    let projects = [100, 100_000].map(|tasks| (tasks, seeded(format!("tasks-{tasks}"), tasks).0));
    let once = |(_, project): &(usize, Project)| process(project.native().args(["ready", "--limit", "10"])).0;
    let rounds: Vec<_> = (0..21).map(|_| projects.each_ref().map(once)).collect();
    let times = [0, 1].map(|size| median(rounds.iter().map(|round| round[size])));
    for ((tasks, _), time) in projects.iter().zip(times) {
        row([tasks.to_string(), format!("{time:.1} ms"), format!("{:.2}×", time / times[0])]);
    }
}

pub fn work(system: &str, url: &str) {
    if system != "taskstore" {
        let mut client = postgres::Client::connect(url.split('?').next().unwrap(), postgres::NoTls).unwrap();
        let [claim, complete, insert] = [CLAIM, "UPDATE queue SET status = 'completed' WHERE id = $1", INSERT]
            .map(|sql| client.prepare(sql).unwrap());
        let (client, last) = (RefCell::new(client), Cell::new(0));
        let change = |statement, id: i32| assert_eq!(client.borrow_mut().execute(statement, &[&id]).unwrap(), 1);
        let insert = || change(&insert, last.replace(last.get() - 1));
        let claim = || client.borrow_mut().query_one(&claim, &[]).unwrap().get(0);
        return match system {
            "inserts" => serve(insert, |()| insert(), || {}),
            _ => serve(claim, |id| change(&complete, id), || {}),
        };
    }
    let store = Store::connect(url).unwrap().open().unwrap();
    store.status().unwrap();
    serve(|| store.claim(Claim::new()).unwrap().task.stored.id, |id| drop(store.complete(&id).unwrap()), || {});
}
