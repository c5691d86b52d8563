//! What the controller and the thin say to each other.
//!
//! The thin first writes a line `NONCE:ready ARCH`; whatever came before it is the login's noise. From then on each
//! message is a frame: a 4-byte big-endian length, then MessagePack.

use std::io::{self, Write};

pub use super::wire::Wire;
pub(crate) use super::wire::{wire_enum, wire_struct, wire_variants};
use crate::engine::remote::{Answer, Call, Explanation, Question, Reply};
use crate::engine::{Identity, MineAnswer, MineRequest, PillarRequest, Refresh};
use crate::fileserver::{Bundle, Wanted};
use crate::job::{Request, Return};
use crate::value::{Error, ErrorKind, Map, Result, Value, msgpack};

pub const READY: &str = "ready";
pub const HEADER_BYTES: usize = 4;
/// The thin's exit status when it was told to stop, and some process would not.
pub const NOT_ALL_STOPPED: i32 = 131;

/// How the thin prepares itself, once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    pub identity: Identity,
    /// A new `PATH`, in which `$PATH` and other variables are expanded.
    pub path: Option<String>,
    pub umask: Option<u32>,
    /// After this many seconds without a frame, the controller is taken to be gone.
    pub silence_limit: Option<u64>,
    /// The name of the lowest level that is worth sending.
    pub log_level: String,
}
wire_struct!(Setup { identity, path, umask, silence_limit, log_level });

wire_enum! {
    ToThin {
        Setup { setup: Setup },
        /// After the `last` job the thin exits by itself.
        Run { request: Request, last: bool },
        /// Part of the file that was asked for.
        Chunk { bytes: Vec<u8> },
        /// Ends the answer to a fetch: whether the file exists.
        Fetched { found: Result<bool> },
        Gathered { bundle: Result<Bundle> },
        /// Answers `Pillar` or `Settings`.
        Table { table: Result<Map> },
        Mined { answer: Result<MineAnswer> },
        Refreshed { failure: Option<Error> },
        /// Comes in place of `Replied`, as often as the call needs the host. The `Answer` repeats its number.
        Ask { number: u32, question: Question },
        Replied { reply: Result<Reply> },
        Heartbeat,
        /// Stop every process and exit. The end of input means the same, but a terminal cannot carry that.
        Stop,
        /// Ends a command's use of a kept thin. What follows is for the process that stays.
        End,
        /// After this long without a `Wake`, the thin exits.
        Rest { seconds: u64 },
        /// Starts the next command's use. The answer is the ready line, as at the first start.
        Wake { nonce: String },
    }
}

wire_enum! {
    FromThin {
        Fetch { saltenv: String, path: String },
        Gather { wanted: Wanted },
        /// A function that only the controller can run.
        Call { call: Call },
        Answer { number: u32, answer: Answer },
        /// It has no answer.
        Explain { explanation: Explanation },
        Pillar { request: PillarRequest },
        /// The master's settings for states. The thin has them from the start.
        Settings,
        Mine { request: MineRequest },
        /// It has no answer.
        Event { tag: String, data: Value },
        Refresh { what: Refresh },
        Log { level: String, message: String },
        Done { outcome: Result<Return> },
    }
}

pub fn ready_line(nonce: &str) -> String {
    format!("\n{nonce}:{READY} {}\n", std::env::consts::ARCH)
}

pub fn write_frame(out: &mut impl Write, message: impl Wire) -> io::Result<()> {
    let value = message.pack();
    // Saturating makes the receiver refuse an oversized frame by its own limit, with its own advice.
    let length = u32::try_from(msgpack::encoded_len(&value)?).unwrap_or(u32::MAX);
    out.write_all(&length.to_be_bytes())?;
    msgpack::write(out, &value)?;
    out.flush()
}

/// The length of the frame that `header` starts, if it is within `limit`.
pub fn frame_length(header: [u8; HEADER_BYTES], limit: u64) -> Result<usize> {
    let length = u32::from_be_bytes(header);
    if u64::from(length) > limit || length == u32::MAX {
        return Err(Error::new(ErrorKind::OutputTooLarge, format!("a message of {length} bytes exceeds the limit")));
    }
    Ok(length as usize)
}

pub fn decode<T: Wire>(body: &[u8]) -> Result<T> {
    T::unpack(msgpack::read(body)?).ok_or_else(|| Error::protocol("a message has an unknown shape"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::job::Argument;
    use crate::value::testing;

    fn round_trip<T: Wire>(message: T) -> T {
        let mut bytes = Vec::new();
        write_frame(&mut bytes, message).unwrap();
        let (header, body) = bytes.split_first_chunk().unwrap();
        assert_eq!(frame_length(*header, u64::MAX), Ok(body.len()));
        assert_eq!(frame_length(*header, body.len() as u64 - 1).unwrap_err().kind, ErrorKind::OutputTooLarge);
        decode(body).unwrap()
    }

    proptest! {
        #![proptest_config(testing::seeded(256))]

        #[test]
        fn messages_survive_a_round_trip(value in testing::any_binary_value(), text: String, name: Option<String>, retcode: i32) {
            let arguments = vec![Argument { name: name.clone(), value: value.clone(), spelling: None }];
            let request = Request { jid: text.clone(), function: text.clone(), arguments };
            for message in [ToThin::Run { request, last: true }, ToThin::Fetched { found: Ok(false) }, ToThin::Stop] {
                prop_assert_eq!(round_trip(message.clone()), message);
            }
            for outcome in [Ok(Return { value, retcode, masked: None }), Err(crate::value::Details { kind: ErrorKind::Execution, message: text, hint: name }.into())] {
                let message = FromThin::Done { outcome };
                prop_assert_eq!(round_trip(message.clone()), message);
            }
        }

        #[test]
        fn a_message_of_another_shape_is_refused(value in testing::any_binary_value()) {
            prop_assert_eq!(FromThin::unpack(Value::List(vec!["Fetch".into(), value])), None);
        }
    }
}
