//! A guest's log lines, standard output and standard error, within the log limit.

use std::sync::Arc;

use parking_lot::Mutex;
use windlass_core::{
    abi::guest::{Level, LogLine},
    plugin::limits::KIB,
    text::cut,
};

use crate::imports::Imports;

/// A longer line of a stream is split.
const LINE_BYTES: usize = 16 * KIB;
const PANIC_MESSAGE_BYTES: usize = KIB;

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone)]
pub(crate) struct Output(Arc<Mutex<Inner>>);

struct Inner {
    imports: Arc<dyn Imports>,
    limit: usize,
    /// None once the limit has been reached.
    room: Option<usize>,
    unfinished: [Vec<u8>; 2],
    /// The panic message or the end of standard error, kept even past the limit.
    panic_message: String,
}

impl Output {
    pub fn new(imports: Arc<dyn Imports>, limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Inner {
            imports,
            limit,
            room: Some(limit),
            unfinished: Default::default(),
            panic_message: String::new(),
        })))
    }

    /// A guest without WASI reports a panic as an error line that says so.
    pub fn log(&self, line: LogLine) {
        let mut inner = self.0.lock();
        if line.level == Level::Error && line.message.contains("panic") {
            inner.panic_message = cut(&line.message, PANIC_MESSAGE_BYTES);
        }
        inner.emit(line);
    }

    pub fn write(&self, stream: Stream, bytes: &[u8]) {
        let mut inner = self.0.lock();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n').flat_map(|line| line.chunks(LINE_BYTES)) {
            let unfinished = &mut inner.unfinished[stream as usize];
            unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || unfinished.len() >= LINE_BYTES {
                inner.end_line(stream);
            }
        }
    }

    /// Logs unfinished lines, and returns what would explain a trap in this call.
    pub fn end_call(&self) -> String {
        let mut inner = self.0.lock();
        inner.end_line(Stream::Stdout);
        inner.end_line(Stream::Stderr);
        std::mem::take(&mut inner.panic_message).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Inner {
    fn end_line(&mut self, stream: Stream) {
        let bytes = std::mem::take(&mut self.unfinished[stream as usize]);
        let message = String::from_utf8_lossy(&bytes).trim_end().to_owned();
        if message.is_empty() {
            return;
        }
        let (level, name) = match stream {
            Stream::Stdout => (Level::Info, "stdout"),
            Stream::Stderr => {
                self.remember(&message);
                (Level::Warn, "stderr")
            }
        };
        self.emit(LogLine { level, message, fields: vec![("stream".into(), name.into())] });
    }

    fn remember(&mut self, line: &str) {
        // What came before a panic is not about it, and may differ from pass to pass.
        if line.contains("panicked at") || line.starts_with("Traceback") {
            self.panic_message.clear();
        }
        self.panic_message.push(' ');
        self.panic_message.push_str(line);
        let excess = self.panic_message.len().saturating_sub(PANIC_MESSAGE_BYTES);
        self.panic_message.drain(..self.panic_message.ceil_char_boundary(excess));
    }

    fn emit(&mut self, line: LogLine) {
        let Some(room) = self.room else { return };
        // Each separator counts, so that empty lines and fields are not free.
        let fields: usize = line.fields.iter().map(|(name, value)| name.len() + value.len() + 2).sum();
        self.room = room.checked_sub(line.message.len() + fields + 1);
        self.imports.log(if self.room.is_some() { line } else { self.notice() });
    }

    fn notice(&self) -> LogLine {
        let message = format!(
            "the rest of this pass's log is dropped at {} bytes; log less, or raise the limit `logSize`",
            self.limit
        );
        LogLine { level: Level::Warn, message, fields: Vec::new() }
    }
}
