//! Ways for a plugin to go wrong.

use std::hint::black_box;

use windlass_sdk::prelude::*;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({
        inline: "
            package windlass:test;
            world sleeper {
                import wasi:clocks/monotonic-clock@0.2.1;
            }
            package wasi:io@0.2.1 {
                interface poll {
                    resource pollable { block: func(); }
                }
            }
            package wasi:clocks@0.2.1 {
                interface monotonic-clock {
                    use wasi:io/poll@0.2.1.{pollable};
                    subscribe-duration: func(when: u64) -> pollable;
                }
            }
        ",
        generate_all,
    });
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fail {
    Error,
    Trap,
    Spin,
    Sleep,
    Grow,
}

impl Fail {
    /// Returns only for `Error`.
    pub fn happen(self) -> Error {
        let mut hoard = Vec::new();
        loop {
            match self {
                Self::Error => return Error::new(Cause::Other("stated".into()), "the spec asks for an error"),
                Self::Trap => panic!("the spec asks for a trap"),
                Self::Spin => black_box(()),
                Self::Sleep => Self::sleep(Duration::minutes(60)),
                Self::Grow => hoard.push(black_box(vec![1_u8; 1 << 20])),
            }
        }
    }

    pub fn sleep(time: Duration) {
        bindings::wasi::clocks::monotonic_clock::subscribe_duration(time.as_millis().saturating_mul(1_000_000)).block();
    }
}
