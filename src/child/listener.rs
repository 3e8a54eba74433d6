//! Listens to a child's standard error: its latest step, and its last words should it die.

use super::marked::{self, Crumb};
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

const LINES_KEPT: usize = 12;
const LONGEST_LINE: u64 = 400;
/// The pause between reads. A write that has nobody to wake costs the worker next to nothing.
const PAUSE: Duration = Duration::from_millis(5);
/// How long a dead child's stream may stay open, since a process that it started may hold it.
const LINGER: Duration = Duration::from_millis(250);

struct Heard {
    crumb: Crumb,
    since: Instant,
    /// What was said after the crumb.
    lines: VecDeque<String>,
    /// The number of lines that were no crumbs, in all.
    count: u64,
}

/// A thread that drains a stream, so that no amount of output blocks the child or fills memory.
pub(crate) struct Listener {
    heard: Arc<Mutex<Heard>>,
    /// Disconnects at the end of the stream.
    closed: Receiver<()>,
}

fn lock(heard: &Mutex<Heard>) -> MutexGuard<'_, Heard> {
    heard.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Listener {
    pub(crate) fn new(stream: impl Read + Send + 'static) -> Self {
        let heard = Heard {
            crumb: Crumb::default(),
            since: Instant::now(),
            lines: VecDeque::new(),
            count: 0,
        };
        let heard = Arc::new(Mutex::new(heard));
        let (open, closed) = mpsc::channel();
        let shared = Arc::clone(&heard);
        thread::spawn(move || {
            let mut stream = BufReader::new(Unhurried { stream, drained: false });
            let mut line = Vec::new();
            while let Ok(1..) = stream.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
                lock(&shared).hear(&line);
                line.clear();
            }
            drop(open);
        });
        Self { heard, closed }
    }

    /// The latest step, and when it began.
    pub(crate) fn latest(&self) -> (Crumb, Instant) {
        let heard = lock(&self.heard);
        (heard.crumb, heard.since)
    }

    /// The last lines of a child that has ended.
    pub(crate) fn last_words(&self) -> Vec<String> {
        let _ = self.closed.recv_timeout(LINGER);
        self.words()
    }

    /// The last lines so far.
    pub(crate) fn words(&self) -> Vec<String> {
        lock(&self.heard).lines.drain(..).collect()
    }

    pub(crate) fn lines_heard(&self) -> u64 {
        lock(&self.heard).count
    }
}

impl Heard {
    fn hear(&mut self, line: &[u8]) {
        if let Some(crumb) = marked::received(line) {
            (self.crumb, self.since) = (crumb, Instant::now());
            self.lines.clear();
        } else if !line.trim_ascii().is_empty() {
            self.count += 1;
            if self.lines.len() == LINES_KEPT {
                self.lines.pop_front();
            }
            self.lines.push_back(String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
        }
    }
}

/// A reader that lets output gather between its reads, as long as it keeps up.
struct Unhurried<R> {
    stream: R,
    drained: bool,
}

impl<R: Read> Read for Unhurried<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.drained {
            thread::sleep(PAUSE);
        }
        let count = self.stream.read(buffer)?;
        self.drained = count < buffer.len();
        Ok(count)
    }
}
