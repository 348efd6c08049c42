//! Starts the command and waits for it, so that signals act as they would with no runner in between.

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, ExitStatus};

const PASSED_ON: [Signal; 6] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];

/// The signals that would end the runner before its summary. They are blocked, and read from a queue.
pub struct Signals {
    queue: SignalFd,
    mask_before: SigSet,
}

impl Signals {
    pub fn hold() -> io::Result<Self> {
        // If whoever started the runner ignores this signal, the system would discard the command's status.
        restore_default_action(libc::SIGCHLD);
        let held: SigSet = PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect();
        let mask_before = held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(Self { queue: SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC)?, mask_before })
    }

    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let mask = self.mask_before;
        let prepare = move || {
            // SIGKILL cannot be passed on, so the system has to end the command with the runner.
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(prepare) }.spawn()
    }

    pub fn pass_on_until_exit(&self, mut child: Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            let Some(received) = self.queue.read_signal()? else { continue };
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            // The terminal sends Ctrl-C and Ctrl-\ to the command too, and many programs take a second one as "now".
            let is_typed = received.ssi_code == libc::SI_KERNEL && matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
            if signal != Signal::SIGCHLD && !is_typed {
                kill(Pid::from_raw(child.id() as i32), signal)?;
            }
        }
    }
}

/// Ends the runner by the signal that ended the command. A shell stops its script after Ctrl-C only if it sees that.
pub fn end_by(signal: i32) -> ExitCode {
    // A core dump of the runner could replace the command's.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    restore_default_action(signal);
    // SAFETY: no handler of ours runs, since the signal has its default action.
    unsafe { libc::raise(signal) };
    if let Ok(signal) = Signal::try_from(signal) {
        let _ = SigSet::from(signal).thread_unblock();
    }
    // The first process of a container survives its own signals. This is the status that a shell would show.
    ExitCode::from(128 + signal as u8)
}

fn restore_default_action(signal: i32) {
    // SAFETY: the default action is no function of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
