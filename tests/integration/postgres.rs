//! Stores in PostgreSQL: the same behaviour, and what is particular to them.

use std::process::Command;
use std::thread;

use crate::prelude::*;

/// Only those of their tests are left out that look into the store's folder.
const SUITE: [&str; 11] = [
    "claims::",
    "defining::",
    "glance::the_board_is_live",
    "lifecycle::",
    "model::",
    "plans::",
    "queries::",
    "reimports::",
    "roles::",
    "settling::",
    "subtasks::",
];
const ON_FOLDERS: [&str; 4] =
    ["status_counts_the_states", "a_source_without_times", "an_export_has_no_token", "two_clones_merge"];

#[test]
fn the_behaviour_suite_passes_there_too() {
    let server = Postgres::start("fsync = off");
    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite
        .args(SUITE)
        .args(ON_FOLDERS.iter().flat_map(|name| ["--skip", name]))
        .env("TEST_DATABASE", server.url("test-"));
    let ran = run(&mut suite);
    assert_eq!(ran.status, Some(0), "{}", ran.out);
    assert!(server.sql("SELECT count(*) FROM taskstore.stores").parse::<u32>().unwrap() > 50);
}

#[test]
fn the_schema_is_made_once_under_a_race_and_stores_stay_apart() {
    let server = Postgres::start("");
    let projects = ["one", "two"].map(|name| Project::at(Some(server.url(name))));
    assert_eq!(projects[0].json("list")["total"], 0);
    assert_eq!(
        server.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'taskstore'"),
        "0",
        "a read makes nothing"
    );
    thread::scope(|scope| {
        for number in 0..24 {
            let project = &projects[usize::from(number % 3 == 0)];
            scope.spawn(move || project.json(&format!("create 'Task {number}'")));
        }
    });
    assert_eq!(projects.each_ref().map(|project| project.json("list")["total"].clone()), [16, 8]);
    assert!(!projects[0].tasks().exists());

    server.sql("UPDATE taskstore.version SET version = 2");
    assert_eq!(projects[0].cli("--json create x").expect(4).json()["error"]["code"], "unsupported_version");
}

#[test]
fn an_option_wins_over_a_variable_and_a_folder_over_a_database() {
    let (server, project) = (Postgres::start(""), Project::new());
    let (url, folder) = (server.url("app"), project.tasks().display().to_string());
    for (options, is_database) in
        [(vec![], false), (vec!["--db", &url], true), (vec!["--db", &url, "--dir", &folder], false)]
    {
        let mut status = project.native();
        status.env("TASKSTORE_DB", &url).env("TASKSTORE_DIR", &folder).args(["status", "--json"]).args(&options);
        let store = run(&mut status).expect(0).json()["store"].clone();
        assert_eq!(store != folder, is_database, "{options:?}: {store}");
    }
}

#[test]
fn tasks_and_events_can_be_read_with_sql_by_a_role_that_may_do_no_more() {
    let server = Postgres::start("");
    let project = Project::at(Some(server.url("app")));
    let store = project.operator();
    store.plan(Plan::new([task("a").description("'; DROP \0 \\u0000"), task("b").blocked_by(["a"])])).unwrap();
    store.claim("a").unwrap();
    let tasks = "SELECT store, id, status, owner, is_blocked, fields->>'description' FROM taskstore.tasks ORDER BY id";
    assert_eq!(server.sql(tasks), "app|a|in_progress|operator|f|'; DROP \u{fffd} \\u0000\napp|b|pending||t|");
    let events = "SELECT sequence, operation, changes->>'status' FROM taskstore.events WHERE id = 'a' ORDER BY 1";
    assert_eq!(server.sql(events), "1|plan|\n2|claim|in_progress");
    assert_eq!(store.show("a").unwrap().description.as_deref(), Some("'; DROP \0 \\u0000"));

    let manual = fs::read_to_string(repository("docs/postgres.md")).unwrap();
    let grants = manual.split("```sql\n").find(|block| block.contains("GRANT")).unwrap().split("```").next().unwrap();
    server.sql(&format!("CREATE ROLE worker LOGIN PASSWORD 'w'; CREATE ROLE viewer LOGIN PASSWORD 'w'; {grants}"));
    let as_role =
        |role: &str| Project::at(Some(server.url("app").replace(&format!("agent:{PASSWORD}"), &format!("{role}:w"))));
    as_role("worker").json("create c --id c --blocked-by b");
    as_role("worker").json("delete c");
    assert_eq!(as_role("viewer").json("list")["total"], 2);
    for write in ["--json create d", "--json claim"] {
        assert_eq!(as_role("viewer").cli(write).expect(4).json()["error"]["code"], "read_only");
    }
}

#[test]
fn export_and_import_move_a_store_in_either_direction() {
    let server = Postgres::start("");
    let link = |number: usize| task(&format!("t{number}")).blocked_by((0..number % 40).map(|it| format!("t{it}")));
    let (first, store) = project_with((0..3_000).map(link));
    finish(&store, "t0");
    let (export, list) = (first.cli("export").expect(0).out, first.json("list --all"));
    let mut from = first;
    for to in [Project::at(Some(server.url("moved"))), Project::new()] {
        fs::write(to.root().join("tasks.jsonl"), from.cli("export").expect(0).out).unwrap();
        to.json("import tasks.jsonl");
        assert!(to.cli("export").out == export && to.json("list --all") == list);
        from = to;
    }
    let moved = Project::at(Some(server.url("moved")));
    assert_eq!(moved.json("complete t1 --force")["unblocked"].as_array().unwrap().len(), 75);
}

#[test]
fn pruned_text_and_heartbeats_leave_no_row() {
    let server = Postgres::start("");
    let project = Project::at(Some(server.url("app")));
    let store = project.operator();
    store
        .plan(Plan::new([task("old").description("secret"), task("gone").description("secret"), task("held")]))
        .unwrap();
    finish(&store, "old");
    store.delete("gone").unwrap();
    project.advance(2 * 86_400);
    store.claim("held").unwrap();
    for _ in 0..20 {
        project.advance(120);
        store.execute(&KeepAlive::new().into()).unwrap();
        store.renew(Renew::new("held").lease(290)).unwrap();
    }
    let trial = store.prune(Prune::new(1).dry_run(true)).unwrap();
    assert_eq!((trial.removed.len(), trial.events), (1, 6));
    assert_eq!(store.prune(Prune::new(1)).unwrap(), taskstore::reply::Pruned { dry_run: false, ..trial });
    assert_eq!(server.sql("SELECT id, operation FROM taskstore.events ORDER BY sequence"), "held|claim\nheld|renew");
    assert_eq!(server.sql("SELECT id FROM taskstore.tasks"), "held");
    assert_eq!(store.doctor(Doctor::new().repair(true)).unwrap().problems, []);
}

#[test]
fn a_waiter_is_woken_by_a_commit_and_asks_nothing_meanwhile() {
    let server = Postgres::start("");
    let project = Project::at(Some(server.url("app")));
    project.json("create first --review");
    project.json("claim");
    let waiters = [
        Background::start(project.native().args(["claim", "--wait", "600"])),
        Background::start(&mut project.with_script("exec", "taskstore claim --wait 600")),
    ];
    let idle = "SELECT count(*) FILTER (WHERE query LIKE 'LISTEN%'), bool_and(state_change < now() - interval '1 s')
                FROM pg_stat_activity WHERE usename = 'agent'";
    eventually("both wait in silence", || server.sql(idle) == "2|t");
    project.operator().plan(Plan::new([task("a"), task("b")])).unwrap();
    for waiter in waiters {
        assert!(waiter.finish().expect(0).out.contains("running"));
    }
}

#[test]
fn the_runner_and_the_mcp_server_work_on_it_and_the_password_shows_nowhere() {
    let server = Postgres::start("");
    let (project, url) = (Project::at(Some(server.url("app"))), server.url("app"));
    let mut mcp = McpServer::start(project.native().arg("mcp"));
    mcp.call(
        "task_plan",
        json!({"tasks": [{"id": "a", "subject": "A"}, {"id": "b", "subject": "B", "blockedBy": ["a"]}]}),
    );
    let script = "{ env; cat /proc/*/environ /proc/*/cmdline; taskstore status; } >>seen 2>&1; taskstore checkpoint $TASKSTORE_TASK ok";
    run(project.with_script(&format!("run --db {url}"), script).env("PGPASSWORD", PASSWORD)).expect(0);
    assert_eq!(server.sql("SELECT status, fields->>'checkpoint' FROM taskstore.tasks"), "completed|ok\ncompleted|ok");

    let mut said = fs::read_to_string(project.root().join("seen")).unwrap();
    assert!(said.contains("Store: postgres://agent@127.0.0.1"));
    let elsewhere = Project::new();
    for (status, line) in [
        (0, format!("--db {url} create c")),
        (0, format!("--db {url} claim")),
        (0, format!("--db {url}&password={PASSWORD} status")),
        (0, format!("--db {url} setup claude --dry-run")),
        (2, format!("list {url}")),
        (1, format!("--db {url}&unknown=1 list")),
        (1, format!("--db {} list", url.replace("agent:", "agent:@"))),
        (4, format!("--db {} list", url.replace("agent:", "agent:wrong-"))),
        (4, format!("--db {} list", url.replace("/work", "/missing"))),
    ] {
        let ran = elsewhere.cli(&line).expect(status);
        said.extend([ran.out, ran.err]);
    }
    assert!(!said.contains(PASSWORD), "{said}");
}

#[test]
fn tls_verifies_the_certificate_and_the_host_name() {
    let (server, project) = (Postgres::start(""), Project::new());
    let script =
        "for name in ca other; do openssl req -x509 $KEY -subj /CN=$name -keyout $name.key -out $name.crt; done
        openssl req -x509 $KEY -subj /CN=server -CA ca.crt -CAkey ca.key -keyout server.key -out server.crt \
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    run(Command::new("sh").args(["-ec", script]).env("KEY", key).current_dir(project.root())).expect(0);
    let list = |host: &str, parameters: &str| {
        project.cli(&format!("--db '{}&{parameters}' list", server.url("app").replace("127.0.0.1", host)))
    };
    assert!(list("localhost", "sslmode=require").expect(4).err.contains("TLS"));

    ["server.key", "server.crt"].iter().for_each(|name| server.install(&project.root().join(name), name));
    server.sql("ALTER SYSTEM SET ssl = on");
    server.control(&["restart"]);
    list("localhost", "sslmode=verify-full&sslrootcert=ca.crt").expect(0);
    for (host, parameters) in
        [("127.0.0.1", "sslrootcert=ca.crt"), ("localhost", "sslrootcert=other.crt"), ("localhost", "sslmode=require")]
    {
        assert!(list(host, parameters).expect(4).err.contains("certificate"), "{host} {parameters}");
    }
}
