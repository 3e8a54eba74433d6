//! The processes that a process has started, in whatever group or session they now are.
//!
//! A process group misses a child that calls `setsid`. Only Linux shows the whole tree, in `/proc`;
//! elsewhere a process seems to have no descendants, and the group is all that is killed.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

/// A process can start others while it is being killed, so the tree is read again, this often at most.
const SWEEPS: usize = 50;

/// One process, as it was a moment ago.
#[derive(Clone, Copy)]
pub(crate) struct Descendant {
    pub(crate) pid: u32,
    parent: u32,
    state: u8,
}

impl Descendant {
    fn read(pid: u32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // Its name comes first, in brackets, and may have any bytes.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut fields = rest.split_whitespace();
        let state = fields.next()?.bytes().next()?;
        Some(Self { pid, parent: fields.next()?.parse().ok()?, state })
    }

    pub(crate) fn has_ended(self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }

    /// Whether it is computing or waiting for the disk, and not for another process.
    pub(crate) fn is_busy(self) -> bool {
        matches!(self.state, b'R' | b'D')
    }
}

/// All processes below `ancestor`, parents first. Those that have ended count until they are waited for.
pub(crate) fn of(ancestor: u32) -> Vec<Descendant> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut others: Vec<Descendant> = pids.filter_map(Descendant::read).collect();
    let mut found: Vec<Descendant> = others.extract_if(.., |it| it.parent == ancestor).collect();
    let mut next = 0;
    while let Some(&Descendant { pid, .. }) = found.get(next) {
        found.extend(others.extract_if(.., |it| it.parent == pid));
        next += 1;
    }
    found
}

/// From now on, a descendant whose parent ends becomes a child of this process, and so stays in view.
pub(crate) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Starts `command` in a process group of its own, where the terminal's Ctrl-C does not reach it.
pub(crate) fn spawn_apart(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

/// Kills a child that has not been waited for, with all that it started.
pub(crate) fn kill_with_all(child: &mut Child) -> io::Result<ExitStatus> {
    kill_all_of(child.id());
    let _ = child.kill();
    child.wait()
}

/// Kills the descendants of `leader`, and then the group that it leads, if it leads one.
pub(crate) fn kill_all_of(leader: u32) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};
        let pid = |number: u32| i32::try_from(number).ok().and_then(Pid::from_raw);
        for _ in 0..SWEEPS {
            let living = of(leader).into_iter().filter(|it| !it.has_ended());
            let killed = living.filter_map(|it| kill_process(pid(it.pid)?, Signal::KILL).ok());
            if killed.count() == 0 {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = pid(leader).map(|leader| kill_process_group(leader, Signal::KILL));
    }
}
