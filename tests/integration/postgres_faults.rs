//! Clients of PostgreSQL that are cut off, frozen or wrong about the time.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::prelude::*;

const TASKS: usize = 2_000;

/// Clients that claim and complete, and the store that they drain.
struct Drain {
    project: Project,
    store: Store,
    clients: Vec<Child>,
}

impl Drain {
    fn new(server: &Postgres) -> Self {
        let (project, mut random) = (Project::at(Some(server.url("drain"))), fastrand::Rng::with_seed(3));
        let store = Store::connect(&server.url("drain")).unwrap().open().unwrap();
        let blocked = |number: usize| {
            task(&format!("t{number}"))
                .blocked_by((0..2.min(number / 100)).map(|_| format!("t{}", random.usize(..number))))
        };
        store.plan(Plan::new((0..TASKS).map(blocked))).unwrap();
        Self { project, store, clients: Vec::new() }
    }

    /// `through` is the start of its command line.
    fn start(&mut self, through: &[&str], url: &str) {
        let name = format!("client-{}", self.clients.len());
        let mut client = Command::new("env");
        client.args(through).arg(binary().with_file_name("examples/drainer")).arg(&name).env("TASKSTORE_DB", url);
        self.clients.push(client.stdout(fs::File::create(self.project.root().join(name)).unwrap()).spawn().unwrap());
    }

    fn await_completed(&mut self, tasks: usize) {
        eventually(&format!("{tasks} tasks are completed"), || {
            assert!(self.clients.iter_mut().all(|client| client.try_wait().unwrap().is_none()), "a client has failed");
            thread::sleep(Duration::from_millis(50));
            self.store.status().unwrap().counts[&State::Completed] >= tasks as u64
        });
    }

    /// Each task was claimed and completed once, in order, and each client was told of just what it did.
    fn assert_each_is_done_once(&mut self) {
        self.await_completed(TASKS);
        let tasks = self.store.export().unwrap().tasks;
        let (mut logged, mut done) = (Vec::new(), BTreeSet::new());
        for event in self.store.log(Log::new().after(1)).unwrap().events {
            let task = &tasks[event.id[1..].parse::<usize>().unwrap()];
            assert!(task.blocked_by.iter().all(|blocker| done.contains(blocker)));
            logged.push(format!("{} {} {}", event.agent, event.operation, event.id));
            assert!(event.operation == "claim" || done.insert(event.id));
        }
        assert_eq!((logged.len(), done.len()), (2 * TASKS, TASKS));
        logged.sort();
        eventually("each client has printed what it did", || {
            let told = (0..self.clients.len()).map(|number| format!("client-{number}")).flat_map(|name| {
                let lines = fs::read_to_string(self.project.root().join(&name)).unwrap();
                lines.lines().map(|line| format!("{name} {line}")).collect::<Vec<_>>()
            });
            told.collect::<BTreeSet<_>>().iter().eq(&logged)
        });
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.clients.iter_mut().for_each(|client| drop(client.kill().and_then(|()| client.wait())));
    }
}

/// Passes connections on to `port`, and cuts one at every 25th `COMMIT`: in turn before it and after it.
fn cutting_proxy(port: u16) -> (u16, Arc<AtomicUsize>) {
    let (listener, commits) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (own_port, counted) = (listener.local_addr().unwrap().port(), commits.clone());
    let relay = move |mut client: TcpStream, commits: Arc<AtomicUsize>| -> std::io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || (std::io::copy(&mut answers, &mut back).ok(), back.shutdown(Shutdown::Both).ok()));
        let mut bytes = [0; 1 << 16];
        while let Ok(count @ 1..) = client.read(&mut bytes) {
            let is_commit = bytes[..count].windows(7).any(|word| matches!(word, b"COMMIT;" | b"COMMIT "));
            let turn = if is_commit { commits.fetch_add(1, Ordering::SeqCst) % 50 } else { 0 };
            if turn == 24 || turn == 49 {
                client.shutdown(Shutdown::Both)?;
            }
            server.write_all(if turn == 24 { &[] } else { &bytes[..count] })?;
        }
        thread::sleep(Duration::from_millis(5));
        server.shutdown(Shutdown::Both)
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let commits = counted.clone();
            thread::spawn(move || relay(client, commits).ok());
        }
    });
    (own_port, commits)
}

#[test]
fn thirty_two_clients_do_each_task_once_while_connections_are_cut_and_the_server_crashes() {
    let server = Postgres::start("");
    let (mut drain, (port, commits)) = (Drain::new(&server), cutting_proxy(server.port));
    let url = server.url("drain").replace(&server.port.to_string(), &port.to_string());
    (0..31).for_each(|_| drain.start(&[], &url));
    drain.start(&["FAKETIME=+1h", "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1", "DONT_FAKE_MONOTONIC=1"], &url);
    eventually("all have started", || {
        (0..32).all(|it| fs::metadata(drain.project.root().join(format!("client-{it}"))).unwrap().len() > 0)
    });
    for (completed, mode) in [(600, "immediate"), (1_200, "fast")] {
        drain.await_completed(completed);
        server.control(&["restart", "--mode", mode]);
    }
    drain.await_completed(1_600);
    server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'agent'");
    drain.assert_each_is_done_once();
    assert!(commits.load(Ordering::SeqCst) > 2 * TASKS);
}

#[test]
fn leases_go_by_the_databases_clock() {
    let server = Postgres::start("");
    let project = Project::at(Some(server.url("app")));
    project.json("create a --id a");
    project.json("create b --id b");
    project.json("claim a --lease 60");
    for offset in ["+1h", "-1h"] {
        let off = |words: &[&str]| {
            let mut command = Command::new("faketime");
            command.args(["-m", "--exclude-monotonic", "-f", offset]).arg(binary()).args([
                "--json",
                "--token",
                "t",
                "--db",
                &server.url("app"),
            ]);
            run(command.args(words)).json()
        };
        assert_eq!(off(&["claim", "a"])["error"]["code"], "already_claimed");
        assert_eq!(off(&["claim", "b", "--lease", "600"])["task"]["state"], "running");
        let left = "SELECT lease_expires_at - now() BETWEEN interval '5 min' AND interval '10 min' FROM taskstore.tasks WHERE id = 'b'";
        assert_eq!(server.sql(left), "t");
        off(&["release", "b"]);
    }
}

/// Stops the client at a moment when it has the store's turn.
fn catch_in_its_turn(server: &Postgres, client: &Child) {
    let signal = |signal| kill_process(Pid::from_child(client), signal).unwrap();
    eventually("the client is caught", || {
        signal(Signal::STOP);
        thread::sleep(Duration::from_millis(100));
        let has_turn = "SELECT count(*) FROM pg_stat_activity JOIN pg_locks USING (pid)
            WHERE application_name = 'victim' AND locktype = 'advisory' AND granted";
        server.sql(has_turn) == "1" || (signal(Signal::CONT), false).1
    });
}

#[test]
fn clients_on_separate_networks_go_on_when_one_is_cut_off_in_its_turn() {
    if env::var_os("IN_OWN_NETWORK").is_none() {
        let mut inside = Command::new("unshare");
        inside.args(
            (!rustix::process::geteuid().is_root())
                .then_some(["--map-current-user", "--keep-caps"])
                .into_iter()
                .flatten(),
        );
        inside
            .arg("--net")
            .arg(env::current_exe().unwrap())
            .arg("clients_on_separate_networks")
            .env("IN_OWN_NETWORK", "1");
        return assert!(run(&mut inside).expect(0).out.contains("1 passed"));
    }
    let shell = |script: &str| drop(run(Command::new("sh").args(["-ec", script])).expect(0));
    shell("ip link set lo up");
    let server = Postgres::start("listen_addresses = '*'");
    let mut drain = Drain::new(&server);
    let machines: Vec<Background> =
        (0..32).map(|_| Background::start(Command::new("unshare").args(["--net", "sleep", "600"]))).collect();
    for (number, machine) in machines.iter().enumerate() {
        let (pid, address) = (machine.id().to_string(), format!("10.7.{number}.1"));
        eventually("it has its network", || {
            fs::read_link(format!("/proc/{pid}/ns/net")).ok() != fs::read_link("/proc/self/ns/net").ok()
        });
        shell(&format!(
            "ip link add to{number} type veth peer name out netns {pid}; ip address add {address}/24 dev to{number}
             ip link set to{number} up; nsenter -t {pid} -n sh -ec 'ip address add 10.7.{number}.2/24 dev out; ip link set out up'"
        ));
        let url = server.url("drain").replace("127.0.0.1", &address);
        let name = if number == 0 { "victim" } else { "other" };
        drain.start(&["nsenter", "-t", &pid, "-n"], &format!("{url}&sslmode=disable&application_name={name}"));
        if number == 0 {
            assert!(
                drain.project.cli(&format!("--db {url} list")).expect(4).err.contains("TLS"),
                "beyond loopback, TLS is a must"
            );
            drain.await_completed(1);
            catch_in_its_turn(&server, &drain.clients[0]);
            shell("ip link set to0 down");
            kill_process(Pid::from_child(&drain.clients[0]), Signal::CONT).unwrap();
        }
    }
    // It stays cut off until the others have got this far, so a wait for it would never end.
    let before = drain.store.status().unwrap().counts[&State::Completed] as usize;
    drain.await_completed(before + 200);
    shell("ip link set to0 up");
    drain.assert_each_is_done_once();
}

#[test]
fn a_client_that_is_frozen_in_its_turn_loses_it_and_goes_on_when_it_wakes() {
    let server = Postgres::start("");
    let mut drain = Drain::new(&server);
    drain.start(&[], &format!("{}&application_name=victim", server.url("drain")));
    drain.await_completed(1);
    catch_in_its_turn(&server, &drain.clients[0]);
    drain.start(&[], &server.url("drain"));
    let before = drain.store.status().unwrap().counts[&State::Completed] as usize;
    drain.await_completed(before + 20);
    kill_process(Pid::from_child(&drain.clients[0]), Signal::CONT).unwrap();
    drain.assert_each_is_done_once();
}
