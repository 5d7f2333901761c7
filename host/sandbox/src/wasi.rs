//! WASI 0.2 with clocks, randomness and output, and with no files, sockets, name lookup or environment.

use std::{
    convert::Infallible,
    io,
    pin::Pin,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    HostWallClock, WasiCtx,
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};
use windlass_core::plugin::limits::{KIB, MIB};

use crate::output::{Output, Stream};

/// For one call, which cannot be interrupted.
const RANDOM_BYTES: usize = MIB;

/// A fixed clock and seeded randomness, for passes that must be repeatable. By default the clock is the real one and
/// randomness is cryptographic.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub now: Option<SystemTime>,
    pub random_seed: Option<u64>,
}

pub(crate) fn context(environment: &Environment, output: &Output) -> WasiCtx {
    let mut wasi = WasiCtx::builder();
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(RANDOM_BYTES as u64);
    wasi.stdout(Pipe(output.clone(), Stream::Stdout)).stderr(Pipe(output.clone(), Stream::Stderr));
    if let Some(now) = environment.now {
        wasi.wall_clock(StoppedClock(now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()));
    }
    if let Some(seed) = environment.random_seed {
        wasi.secure_random(SplitMix64(seed)).insecure_random(SplitMix64(!seed)).insecure_random_seed(seed.into());
    }
    wasi.build()
}

struct StoppedClock(Duration);

impl HostWallClock for StoppedClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

/// Users' test cases record what a seed gives, so the sequence must not change with a library's version.
struct SplitMix64(u64);

impl rand::TryRng for SplitMix64 {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Ok(mixed ^ (mixed >> 31))
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.try_next_u64()? as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for byte in bytes {
            *byte = self.try_next_u64()? as u8;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Pipe(Output, Stream);

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

const WRITE_BYTES: usize = 64 * KIB;

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > WRITE_BYTES {
            return Err(wasmtime_wasi::p2::StreamError::trap("it wrote more than `check-write` permits"));
        }
        self.0.write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.write(self.1, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
