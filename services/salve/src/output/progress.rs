//! How far a long read has come, on standard error.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const REDRAW_EVERY: Duration = Duration::from_millis(100);
/// A log gets whole lines, and few of them.
const LOG_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    redraws: bool,
    last_shown: Instant,
    drawn_width: usize,
}

impl Progress {
    pub fn new() -> Self {
        Self { redraws: io::stderr().is_terminal(), last_shown: Instant::now(), drawn_width: 0 }
    }

    pub fn update(&mut self, done: u64, total: u64) {
        let is_first_drawing = self.redraws && self.drawn_width == 0;
        if !is_first_drawing
            && self.last_shown.elapsed() < if self.redraws { REDRAW_EVERY } else { LOG_EVERY }
        {
            return;
        }
        self.last_shown = Instant::now();
        let line = format!("Read {done} of {total} records ({}%)", done.saturating_mul(100) / total.max(1));
        if self.redraws {
            self.drawn_width = line.len();
            let _ = write!(io::stderr(), "\r{line}");
        } else {
            super::remark(line);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn_width > 0 {
            let _ = write!(io::stderr(), "\r{}\r", " ".repeat(self.drawn_width));
        }
    }
}
