use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use crate::run;

/// Which the role `agent` has. It is in no other text.
pub const PASSWORD: &str = "open-sesame";
const NOBODY: u32 = 65_534;

/// A throwaway server from Debian's package. Dropping it stops it.
pub struct Postgres {
    folder: TempDir,
    /// On loopback.
    pub port: u16,
}

impl Postgres {
    /// With a database `work` that the role `agent` owns. `settings` are lines of `postgresql.conf`.
    pub fn start(settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port();
        let server = Self { folder: tempfile::tempdir().unwrap(), port };
        server.give(server.folder.path());
        run(server.program("initdb").args([
            "--no-sync",
            "-U",
            "admin",
            "-E",
            "UTF8",
            "--locale=C",
            "--auth-host=scram-sha-256",
            "data",
        ]))
        .expect(0);
        let conf = format!(
            "port = {port}\nmax_connections = 200\nunix_socket_directories = '{}'\n{settings}",
            server.folder.path().display()
        );
        server.append("postgresql.conf", &conf);
        server.append("pg_hba.conf", "host all all 10.0.0.0/8 scram-sha-256");
        server.control(&["start"]);
        server.sql_in("postgres", &format!("CREATE ROLE agent LOGIN PASSWORD '{PASSWORD}'"));
        server.sql_in("postgres", "CREATE DATABASE work OWNER agent");
        server
    }

    /// PostgreSQL does not run as root.
    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("`make test` installs PostgreSQL");
        let newest = versions.map(|it| it.unwrap().path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
        let mut command = Command::new(newest.unwrap().join(name));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.folder.path()).env("PGDATA", "data");
        command
    }

    fn give(&self, path: &Path) {
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    fn data(&self, name: &str) -> PathBuf {
        self.folder.path().join("data").join(name)
    }

    fn append(&self, name: &str, line: &str) {
        io::Write::write_all(
            &mut fs::File::options().append(true).open(self.data(name)).unwrap(),
            format!("{line}\n").as_bytes(),
        )
        .unwrap();
    }

    /// Copies a file into the server's own folder.
    pub fn install(&self, file: &Path, name: &str) {
        fs::copy(file, self.data(name)).unwrap();
        self.give(&self.data(name));
    }

    /// Runs `pg_ctl`.
    pub fn control(&self, arguments: &[&str]) {
        run(self.program("pg_ctl").args(["--wait", "--log", "log"]).args(arguments)).expect(0);
    }

    /// What the server has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The URL of a store, with the password.
    pub fn url(&self, store: &str) -> String {
        format!("postgres://agent:{PASSWORD}@127.0.0.1:{}/work?store={store}", self.port)
    }

    /// What `psql` prints for the superuser, without headings.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.sql_in("work", sql)
    }

    #[track_caller]
    fn sql_in(&self, database: &str, sql: &str) -> String {
        let mut psql = self.program("psql");
        psql.arg("-h").arg(self.folder.path()).args([
            "-p",
            &self.port.to_string(),
            "-U",
            "admin",
            "-XAtq",
            "-c",
            sql,
            database,
        ]);
        run(&mut psql).expect(0).out.trim_end().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.program("pg_ctl").args(["stop", "--mode", "immediate"]).output().ok();
    }
}
