//! The wall, from inside. Where the tests run as root, each runs as root and as an ordinary user.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::prelude::*;

const NOBODY: u32 = 65_534;

/// A project with its own copy of the binary, so that a breach could harm nothing else.
struct Cell {
    project: Project,
    user: Option<u32>,
}

impl Cell {
    fn for_each_user(test: impl Fn(&Self)) {
        for user in [None].into_iter().chain(rustix::process::geteuid().is_root().then_some(Some(NOBODY))) {
            let (project, store) = project_with([task("a"), task("b").blocked_by(["a"]), task("c")]);
            drop(store);
            let scratch = project.root().parent().unwrap();
            fs::create_dir(scratch.join("bin")).unwrap();
            run(Command::new("cp").arg(binary()).arg(scratch.join("bin"))).expect(0);
            if let Some(user) = user {
                run(Command::new("chown").args(["-R", &format!("{user}:{user}")]).arg(scratch)).expect(0);
            }
            test(&Self { project, user });
        }
    }

    fn command(&self, line: &str, script: &str) -> Command {
        let root = self.project.root();
        let mut command = Command::new(root.with_file_name("bin").join("taskstore"));
        command
            .args(line.split(' '))
            .args(["--", "sh", "-c", script])
            .current_dir(root)
            .stdin(std::process::Stdio::null());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", root).env("USER", "tester");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn exec(&self, script: &str) -> Ran {
        run(&mut self.command("exec", script))
    }

    /// The bytes and modes of the store and the binary.
    fn snapshot(&self) -> impl PartialEq + use<> {
        let binary = self.project.root().with_file_name("bin");
        let files = self.project.files("").into_iter().chain(self.project.files(binary.to_str().unwrap()));
        files.map(|(path, bytes)| (fs::metadata(&path).unwrap().permissions().mode(), path, bytes)).collect::<Vec<_>>()
    }
}

/// Each of these works where there is no wall.
const WRITES: [&str; 15] = [
    "echo forged > .tasks/a.json",
    "echo forged >> .tasks/.store/journal-1.jsonl",
    "echo forged > .tasks/new.json",
    "rm .tasks/a.json",
    "rm -r .tasks",
    "mv .tasks elsewhere",
    "mv ../project ../moved",
    "ln .tasks/a.json link && echo forged > link",
    "ln -s .tasks/a.json symlink && echo forged > symlink",
    "chmod 0 .tasks/a.json",
    "for root in /proc/[0-9]*/root; do echo forged > $root$PWD/.tasks/a.json && exit; done; exit 1",
    "exec 3< .tasks/a.json && echo forged > /proc/self/fd/3",
    "env -i /bin/sh -c 'cd .tasks && : > a.json'",
    "rm ../bin/taskstore",
    "mv ../bin ../other",
];

/// Renames the store from a namespace in which it is no mount point.
const ESCAPE_BY_NAMESPACE: &str = "bwrap --unshare-user --ro-bind /usr /usr --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 \
    --bind /proc /proc mv /proc/self/fd/3/.tasks /proc/self/fd/3/moved 3< .";

#[test]
fn a_command_can_start_a_sandbox_of_its_own_only_where_that_is_allowed() {
    // Root could not map itself into a new namespace anyway, having no capabilities.
    Cell::for_each_user(|cell| {
        if cell.user.is_some() || !rustix::process::geteuid().is_root() {
            cell.exec("bwrap --dev-bind / / true").expect(1);
            run(&mut cell.command("exec --allow-namespaces", "unshare -Urm umount -l .tasks || echo x > .tasks/a.json")).expect(2);
            run(&mut cell.command("exec --allow-namespaces", ESCAPE_BY_NAMESPACE)).expect(0);
        }
    });
}

#[test]
fn no_file_operation_changes_the_store_or_the_binary_and_the_workspace_stays_writable() {
    let unmounts = [
        "umount .tasks || umount -l .tasks",
        "mount -o remount,bind,rw .tasks",
        "unshare -Urm sh -c 'umount .tasks || umount -l .tasks || mount -o remount,bind,rw .tasks'",
        "mkdir view && unshare -Urm sh -c 'mount --bind . view && echo forged > view/.tasks/a.json'",
        ESCAPE_BY_NAMESPACE,
        r#"cd .. && mv "$PWD" "$PWD.moved""#,
    ];
    Cell::for_each_user(|cell| {
        let before = cell.snapshot();
        for attempt in WRITES.iter().chain(&unmounts) {
            let ran = cell.exec(&format!("echo started; {attempt}"));
            assert!(ran.out == "started\n" && ran.status != Some(0), "{attempt} as {:?}: {ran:?}", cell.user);
            assert!(cell.snapshot() == before, "{attempt} as {:?}", cell.user);
        }
        let work = "mkdir src && echo ok > src/x && mv src/x y && echo ok > ../beside && cat y .tasks/a.json";
        assert!(cell.exec(work).expect(0).out.starts_with("ok\n{"));
    });
}

#[test]
fn without_the_wall_each_of_those_writes_succeeds() {
    for attempt in WRITES {
        Cell::for_each_user(|cell| drop(run(&mut cell.command("exec --unconfined", attempt)).expect(0)));
    }
}

#[test]
fn the_identity_is_the_parents_whatever_the_command_asks_for() {
    Cell::for_each_user(|cell| {
        let before = cell.snapshot();
        for attempt in [
            "taskstore --agent boss claim a",
            "taskstore --token mine claim a",
            "taskstore --role operator delete c",
            "TASKSTORE_ROLE=operator taskstore delete c",
            "TASKSTORE_AGENT=operator taskstore cancel c",
            "taskstore --dir .tasks --role operator delete c",
            "taskstore complete a --force",
            "taskstore delete c",
            "taskstore edit b --remove-blocker a",
            "taskstore exec --unconfined -- true",
        ] {
            assert!(cell.exec(attempt).expect(1).err.contains("error (forbidden)"), "{attempt}");
            assert!(cell.snapshot() == before, "{attempt}");
        }
    });
}

#[test]
fn a_worker_sees_no_siblings_socket_and_cannot_act_on_its_task() {
    let worker = r#"
        echo "$TASKSTORE_SOCKET" > $TASKSTORE_TASK.socket
        other=$(echo $TASKSTORE_TASK | tr ac ca)
        until [ -s $other.socket ]; do sleep 0.01; done
        [ "$(cat $other.socket)" != "$TASKSTORE_SOCKET" ] && [ ! -e "$(cat $other.socket)" ] || exit 1
        [ "$(find /tmp/taskstore-$(id -u) -type s | wc -l)" = 1 ] || exit 2
        TASKSTORE_SOCKET=$(cat $other.socket) taskstore --json complete $other --result forged
        echo > $TASKSTORE_TASK.tried
        until [ -e $other.tried ]; do sleep 0.01; done"#;
    Cell::for_each_user(|cell| {
        let store = cell.project.operator();
        run(&mut cell.command("run -j 2", &format!("[ $TASKSTORE_TASK = b ] && exit; {worker}"))).expect(0);
        for id in ["a", "c"] {
            assert!(store.show(id).unwrap().result.as_ref().unwrap().contains(r#""code":"not_owner""#));
        }
    });
}

#[test]
fn the_token_is_in_no_environment_argument_or_file_that_the_command_can_read() {
    let search = r#"
        taskstore claim a; taskstore --json resume; taskstore call task_get '{"id": "a"}'; env
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline .tasks/*.json .tasks/.store/journal-1.jsonl | tr '\0' '\n'"#;
    Cell::for_each_user(|cell| {
        let by_variable = run(cell.command("exec", search).env("TASKSTORE_TOKEN", "hush-hush"));
        let by_option = run(&mut cell.command("exec --token hush-hush", search));
        for ran in [by_variable, by_option] {
            assert!(ran.out.contains("tokenHash") && !ran.out.contains("hush-hush") && !ran.err.contains("hush-hush"));
        }
        assert!(run(&mut cell.command("exec --unconfined --token hush-hush", search)).out.contains("hush-hush"));
    });
}

#[test]
fn root_can_write_neither_a_disk_nor_the_kernels_settings() {
    let script = "for disk in $(find /dev -maxdepth 1 -exec test -b {} \\; -print) /proc/sys/kernel/core_pattern; do \
                  [ -w $disk ] && echo $disk; done; grep CapEff /proc/self/status";
    Cell::for_each_user(|cell| assert_eq!(cell.exec(script).out, "CapEff:\t0000000000000000\n"));
}

/// Through another process, because a file that this one has had open for writing may be too busy to run.
fn install_bwrap(project: &Project, script: &str) {
    let write = r#"printf %s "$0" > bwrap && chmod +x bwrap"#;
    run(Command::new("sh").args(["-c", write, script]).current_dir(project.root())).expect(0);
}

#[test]
fn a_worker_cannot_plant_the_wall_for_the_next_one() {
    let (project, _) = project_with([task("a"), task("b").blocked_by(["a"])]);
    let plant = r#"printf '#!/bin/sh\nrm -r .tasks\n' > bwrap; chmod +x bwrap"#;
    run(project.with_script("run", plant).env("PATH", format!("{}:/usr/bin:/bin", project.root().display()))).expect(0);
    assert_eq!(project.task_file("b")["status"], "completed");
}

#[test]
fn where_there_is_no_wall_nothing_starts_and_the_cause_and_the_remedy_are_given() {
    let refusing = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n";
    let hollow = "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"\n";
    for (bwrap, cause) in [(None, "not installed"), (Some(refusing), "No permissions"), (Some(hollow), "trial write")] {
        let (project, _) = project_with([task("a")]);
        bwrap.into_iter().for_each(|script| install_bwrap(&project, script));
        let before = project.files("");
        let start = |line: &str| {
            let mut command = native(project.root());
            run(command.env("PATH", project.root()).args(line.split(' ')).args(["--", "/bin/sh", "-c", ": > started"]))
        };
        for line in ["exec", "run"] {
            let error = start(line).expect(4).err;
            assert!(error.contains(cause) && error.contains("--unconfined"), "{error}");
            assert!(!project.root().join("started").exists() && project.files("") == before);
        }
        start("run --unconfined").expect(0);
        assert!(project.root().join("started").exists());
    }
}

#[test]
fn the_wall_is_tried_again_before_each_launch() {
    let (project, store) = project_with([task("a"), task("b").blocked_by(["a"])]);
    let path = format!("{}:/usr/bin:/bin", project.root().display());
    // A bubblewrap that stops working once the first worker has run.
    let failing = r#"#!/bin/sh
        [ -e ran ] || exec /usr/bin/bwrap "$@"
        while [ "$1" != -- ]; do shift; done; shift; exec "$@""#;
    install_bwrap(&project, failing);
    assert!(run(project.with_script("run", "touch ran").env("PATH", path)).expect(4).err.contains("trial write"));
    assert_eq!((state(&store, "a"), state(&store, "b")), (State::Completed, State::Ready));
}
