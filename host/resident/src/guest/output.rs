//! A program's standard output and error, as lines of the host's log.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};
use windlass_core::{abi::guest::Level, mask::Masker, plugin::limits::KIB, text::cut};

/// A longer line is cut. Splitting it could split a Secret too, which would then not be masked.
const LINE_BYTES: usize = 64 * KIB;
/// The limit `logSize` is for each second, averaged over this.
const WINDOW: Duration = Duration::from_secs(16);

/// An error explains an exit for this long.
const SHUTDOWN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Output(Arc<Mutex<Log>>);

struct Log {
    masker: Masker,
    /// A rehearsal's lines would be taken for what has happened.
    is_quiet: bool,
    unfinished: [Vec<u8>; 2],
    limit: usize,
    window: Instant,
    logged: usize,
    /// The first line of a panic, or else the last line that is not part of a stack trace.
    last_words: String,
    spoken: (Level, Instant),
    has_panicked: bool,
}

/// From the formats of zap, slog and klog.
fn level_of(line: &str) -> Level {
    let start = line[..line.floor_char_boundary(80)].to_ascii_lowercase();
    let is = |name: &str| {
        [format!("\t{name}"), format!("\"level\":\"{name}"), format!("level={name}")]
            .iter()
            .any(|it| start.contains(it))
    };
    let letter = start.get(1..5).filter(|date| date.bytes().all(|it| it.is_ascii_digit())).and(line.chars().next());
    match letter {
        _ if is("error") || is_panic(line) => Level::Error,
        Some('E' | 'F') => Level::Error,
        Some('W') => Level::Warn,
        _ if is("warn") => Level::Warn,
        _ if is("debug") || is("level(") => Level::Debug,
        _ => Level::Info,
    }
}

fn is_panic(line: &str) -> bool {
    line.starts_with("panic: ") || line.starts_with("fatal error: ")
}

/// Without the time, which would make one failure look like many.
fn without_time(line: &str) -> String {
    if let Ok(mut fields) = serde_json::from_str::<serde_json::Map<_, _>>(line) {
        fields.retain(|name, _| !matches!(name.as_str(), "ts" | "time" | "level" | "stacktrace" | "caller"));
        return serde_json::Value::from(fields).to_string();
    }
    let is_time = |word: &&str| word.get(1..).is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    Vec::from_iter(line.split_whitespace().skip_while(is_time)).join(" ")
}

impl Log {
    fn end_line(&mut self, stream: usize) {
        let bytes = std::mem::take(&mut self.unfinished[stream]);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_end();
        if line.is_empty() {
            return;
        }
        let level = level_of(line);
        let is_detail = line.starts_with([' ', '\t']) || line.starts_with("Usage of ");
        // The host's log would escape the tabs of zap's columns.
        let line = cut(&self.masker.mask(line), LINE_BYTES / 2).replace('\t', "  ");
        // A program that exits has mostly logged an error just before, and then the lines of its shutdown.
        let is_telling = level == Level::Error || self.spoken.0 != Level::Error || self.spoken.1.elapsed() > SHUTDOWN;
        if !self.has_panicked && is_telling && !is_detail {
            self.has_panicked = is_panic(&line);
            self.last_words.clone_from(&line);
            self.spoken = (level, Instant::now());
        }
        if self.window.elapsed() > WINDOW {
            (self.window, self.logged) = (Instant::now(), 0);
        }
        let had_room = self.logged <= self.limit;
        self.logged += line.len() + 1;
        match level {
            _ if self.logged > self.limit && had_room => tracing::warn!(
                target: "plugin",
                "its log is dropped for up to {WINDOW:?}; log less, or raise the limit `logSize`"
            ),
            _ if !had_room => {}
            _ if self.is_quiet => tracing::debug!(target: "plugin", "{line}"),
            // The program's own flags have chosen what it logs.
            Level::Debug | Level::Info => tracing::info!(target: "plugin", "{line}"),
            Level::Warn => tracing::warn!(target: "plugin", "{line}"),
            Level::Error => tracing::error!(target: "plugin", "{line}"),
        }
    }
}

impl Output {
    pub fn new(masker: Masker, bytes_per_second: usize, is_quiet: bool) -> Self {
        Self(Arc::new(Mutex::new(Log {
            masker,
            is_quiet,
            unfinished: Default::default(),
            limit: bytes_per_second.saturating_mul(WINDOW.as_secs() as usize),
            window: Instant::now(),
            logged: 0,
            last_words: String::new(),
            spoken: (Level::Info, Instant::now()),
            has_panicked: false,
        })))
    }

    /// Standard output and standard error.
    pub fn streams(&self) -> [Stream; 2] {
        [0, 1].map(|index| Stream(self.clone(), index))
    }

    /// Whether it has panicked, and what would explain its end.
    pub fn last_words(&self, mask: impl Fn(&str) -> String) -> (bool, String) {
        let mut log = self.0.lock();
        (0..2).for_each(|stream| log.end_line(stream));
        (log.has_panicked, cut(&without_time(&mask(&log.last_words)), KIB))
    }
}

#[derive(Clone)]
pub(super) struct Stream(Output, usize);

impl Stream {
    fn take(&self, bytes: &[u8]) {
        let mut log = self.0.0.lock();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let unfinished = &mut log.unfinished[self.1];
            unfinished.extend_from_slice(&piece[..piece.len().min(LINE_BYTES - unfinished.len())]);
            if piece.ends_with(b"\n") {
                log.end_line(self.1);
            }
        }
    }
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.take(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LINE_BYTES)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.take(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_words(text: &str) -> (bool, String) {
        let mut masker = Masker::default();
        masker.learn("hunter2-hunter2");
        let output = Output::new(masker, KIB, true);
        text.as_bytes().chunks(7).for_each(|piece| output.streams()[1].take(piece));
        output.last_words(str::to_owned)
    }

    #[test]
    fn the_last_words_are_the_cause_without_its_time_or_a_secret() {
        let zap = "2026-01-02T03:04:05Z\tERROR\tsetup\tbad key hunter2-hunter2\nmain.main\n\t/cmd/main.go:1\n";
        assert_eq!(last_words(zap), (false, "ERROR setup bad key [redacted]".into()));
        let json = "{\"level\":\"error\",\"ts\":1,\"msg\":\"no\"}\n{\"level\":\"info\",\"msg\":\"bye\"}\n";
        assert_eq!(last_words(json), (false, "{\"msg\":\"no\"}".into()));
        assert_eq!(last_words("panic: boom\n\ngoroutine 1:\nmain.main()\n"), (true, "panic: boom".into()));
        let usage = "flag provided but not defined: -x\nUsage of /manager:\n  -a\n    \terror level\n";
        assert_eq!(last_words(usage).1, "flag provided but not defined: -x");
    }

    #[test]
    fn levels_come_from_the_usual_formats() {
        assert_eq!(level_of("E0102 03:04:05.000 1 reflector.go:1] failed"), Level::Error);
        assert_eq!(level_of("time=2026-01-02T03:04:05Z level=WARN msg=slow"), Level::Warn);
        assert_eq!(level_of("2026-01-02T03:04:05Z\tINFO\tno error here"), Level::Info);
    }
}
