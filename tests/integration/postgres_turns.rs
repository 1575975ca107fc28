//! What a client of PostgreSQL keeps between its changes: what it has read, and for a moment its turn.

use std::time::SystemTime;

use taskstore::Request;

use crate::prelude::*;

const TASKS: usize = 600;

fn random_request(random: &mut fastrand::Rng, held: &mut Vec<String>) -> Request {
    let [id, other] = [(); 2].map(|()| format!("t{}", random.usize(..TASKS)));
    match random.u8(..24) {
        0..7 => Claim::new().into(),
        7..13 => Complete::new(held.pop().unwrap_or(id)).into(),
        13 => Release::new(held.pop().unwrap_or(id)).into(),
        14 => Edit::new(id).priority(random.u8(..3)).into(),
        15 => Edit::new(id).add_blockers([other]).into(),
        16 => Edit::new(id).parent(other).into(),
        17 => Reopen::new(id).into(),
        18 => Delete::new(id).into(),
        19 => task(&id).blocked_by([other]).into(),
        20 => Cancel::new(id).into(),
        21 => Ready::new().limit(random.u32(1..20)).into(),
        22 => List::new().states(["blocked"]).limit(random.u32(1..200)).into(),
        _ => Show::new(id).into(),
    }
}

#[test]
fn clients_that_have_read_parts_of_a_store_answer_as_a_folder_does() {
    let (server, now) = (Postgres::start("fsync = off"), SystemTime::now());
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let projects = [Project::new(), Project::at(Some(server.url(&seed.to_string())))];
        let open = |project: &Project| project.builder("agent").token("t").clock(move || now).open().unwrap();
        let handles = [(); 2].map(|()| projects.each_ref().map(open));
        let entry = |number: usize| {
            let blockers = (0..2.min(number / 40)).map(|_| format!("t{}", random.usize(..number)));
            task(&format!("t{number}")).blocked_by(blockers)
        };
        let (mut request, mut held, mut client) = (Plan::new((0..TASKS).map(entry)).into(), Vec::new(), 1);
        for step in 0..1_500 {
            let answer = |store: &Store| store.execute(&request).map(|reply| json!(reply)).map_err(|error| error.code);
            let [expected, got] = handles[client].each_ref().map(answer);
            assert_eq!(got, expected, "seed {seed}, step {step}: {request:?}");
            if let (Request::Claim(_), Ok(reply)) = (&request, got) {
                held.insert(random.usize(..=held.len()), reply["task"]["id"].as_str().unwrap().to_owned());
            }
            if step == 0 || random.u8(..60) == 0 {
                client = 1 - client;
            }
            request = random_request(&mut random, &mut held);
        }
        let [expected, got] = projects.each_ref().map(|project| open(project).list(List::new().all(true)).unwrap());
        assert_eq!(got, expected);
        assert!(got.tasks.iter().filter(|task| task.state == State::Completed).count() > 100);
    }
}

#[test]
fn a_busy_client_keeps_its_turn_and_leaves_it_when_it_pauses() {
    let server = Postgres::start("log_statement = all");
    let store = Project::at(Some(server.url("app"))).operator();
    (0..500).for_each(|number| drop(store.create(task(&format!("t{number}"))).unwrap()));
    assert!(server.log().contains("COMMIT AND CHAIN"));
    let connections = "SELECT state, (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')
        FROM pg_stat_activity WHERE usename = 'agent'";
    // The server would end the connection, and not only the turn.
    eventually("the turn is left", || server.sql(connections) == "idle|0");
}

#[test]
fn a_client_forgets_what_it_has_read_when_a_backup_is_restored() {
    let server = Postgres::start("");
    let project = Project::at(Some(server.url("app")));
    let store = project.operator();
    store.create(task("a")).unwrap();
    server.sql("CREATE TABLE backup AS TABLE taskstore.task_rows");
    store.edit(Edit::new("a").subject("Lost")).unwrap();
    server.sql(
        "DELETE FROM taskstore.task_rows; INSERT INTO taskstore.task_rows TABLE backup;
         DELETE FROM taskstore.commits WHERE sequence = 2; DELETE FROM taskstore.event_rows WHERE sequence = 2",
    );
    project.operator().edit(Edit::new("a").subject("Kept")).unwrap();
    assert_eq!(store.show("a").unwrap().subject, "Kept");
}

#[test]
fn only_the_latest_commits_are_kept() {
    let server = Postgres::start("");
    let store = Project::at(Some(server.url("app"))).operator();
    store.create(task("a")).unwrap();
    server.sql(
        "INSERT INTO taskstore.commits
         SELECT store, number, nonce, summary FROM taskstore.commits, generate_series(2, 67583) AS number",
    );
    store.create(task("b")).unwrap();
    assert_eq!(server.sql("SELECT count(*), max(sequence) FROM taskstore.commits"), "65536|67584");
    assert_eq!(store.log(Log::new()).unwrap().total, 2);
}
