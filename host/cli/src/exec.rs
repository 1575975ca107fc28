//! `taskstore exec`: one confined command, in the foreground.

use std::os::unix::process::ExitStatusExt;
use std::{io, thread};

use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use taskstore::{Error, Result};
use taskstore_commands::{Console, Options};

use crate::confine::{Confined, Ending, Mode, PASSED_SIGNALS, Session, Socket, caught};
use crate::identity::release_all;

#[derive(clap::Args)]
pub struct Exec {
    /// How long the command's claims outlast exec if that is killed, from 30 to 3600
    #[arg(long, value_name = "SECONDS", default_value_t = taskstore::limits::DEFAULT_LEASE_SECONDS)]
    lease: u32,
    #[command(flatten)]
    confined: Confined,
}

impl Exec {
    /// Returns the command's exit status, or ends by the signal that ended the command.
    pub fn run(self, options: &Options, console: &mut Console<'_>) -> Result<u8> {
        let (store, has_own_token, launcher) = self.confined.prepare(options)?;
        let session = Session::new(&store, store.caller().token.clone().unwrap_or_default(), self.lease);
        let served = session.clone();
        let socket = Socket::serve(&store, move |request, origin| served.serve(request, origin))?;
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught(&PASSED_SIGNALS))
            .map_err(|cause| Error::unavailable(format_args!("Cannot catch signals: {cause}"), false))?;
        let was_foreground = is_foreground();

        let running = launcher.start(&self.confined.command, socket.folder(), Mode::Foreground, |_| ())?;
        let remote = running.remote();
        thread::spawn(move || {
            signals.forever().filter(|it| !is_from_keyboard(it)).for_each(|signal| remote.signal(signal.si_signo));
        });
        let ending = running.wait(None);

        drop(socket);
        session.close();
        if was_foreground && !is_foreground() {
            take_terminal_back();
        }
        if has_own_token && let Err(error) = release_all(&mut &*session) {
            console.warn(&format!("Its tasks were not released, and come back when their leases end. {error}"));
        }
        store.flush();
        store.take_warnings().iter().for_each(|warning| console.warn(warning));
        Ok(match ending? {
            Ending::NotStarted { error, is_missing } => {
                console.fail(&error);
                if is_missing { 127 } else { 126 }
            }
            Ending::Exited(status) => status.code().map_or_else(|| die_by(status.signal().unwrap_or(0)), |it| it as u8),
            Ending::TimedOut => unreachable!("there is no time limit"),
        })
    }
}

/// The terminal has sent that one to the command already, and a second Ctrl-C makes many a harness quit.
fn is_from_keyboard(signal: &libc::siginfo_t) -> bool {
    let has_sender = cfg_select! {
        target_os = "linux" => { signal.si_code != libc::SI_KERNEL }
        _ => { signal.si_pid != 0 }
    };
    matches!(signal.si_signo, libc::SIGINT | libc::SIGQUIT) && !has_sender
}

fn is_foreground() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

/// An interactive shell takes the terminal, and from behind the wall cannot name the group to give it back to.
#[expect(unsafe_code, reason = "ignoring a signal installs no handler")]
fn take_terminal_back() {
    unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
    rustix::termios::tcsetpgrp(io::stdin(), rustix::process::getpgrp()).ok();
}

/// Returns, with the status that a shell would report, only if the signal does not end a process.
fn die_by(signal: i32) -> u8 {
    use rustix::process::{Resource, Rlimit, setrlimit};
    // The core of this process would hold the token, and nothing of the crash.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    signal_hook::low_level::emulate_default_handler(signal).ok();
    128 + signal as u8
}
