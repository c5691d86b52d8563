//! What the controller and the thin say to each other.
//!
//! The thin first writes a line `NONCE:ready ARCH`; whatever came before it is the login's noise. From then on each
//! message is a frame: a 4-byte big-endian length, then MessagePack.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::transfer::Piece;
use crate::base::job::{Request, Return};
use crate::base::{Error, ErrorKind, Map, Result, Value, message, msgpack};
use crate::engine::extensions::Index;
use crate::engine::fileserver::{Bundle, Wanted};
use crate::engine::remote::{Answer, Call, Explanation, Question, Reply};
use crate::engine::{Identity, MineAnswer, MineRequest, PeerRequest, PillarRequest, Refresh, Upload};

pub const READY: &str = "ready";
/// Follows the architecture in the small thin's ready line.
pub const SMALL: &str = " small";
pub const HEADER_BYTES: usize = 4;
/// The thin's exit status when it was told to stop, and some process would not.
pub const NOT_ALL_STOPPED: i32 = 131;

/// How the thin prepares itself, once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToThin {
    Setup {
        setup: Setup,
    },
    /// After the `last` job the thin exits by itself.
    Run {
        request: Request,
        last: bool,
    },
    /// Part of the file that was asked for.
    Chunk {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// Ends the answer to a fetch: whether the file exists.
    Fetched {
        found: Result<bool>,
    },
    Gathered {
        bundle: Result<Bundle>,
    },
    Extensions {
        index: Index,
    },
    /// Answers `Pillar`, `Settings` or `Tops`.
    Table {
        table: Result<Map>,
    },
    Mined {
        answer: Result<MineAnswer>,
    },
    PeerAnswered {
        answer: Result<Value>,
    },
    Refreshed {
        failure: Option<Error>,
    },
    Uploaded {
        failure: Option<Error>,
    },
    /// Comes in place of `Replied`, as often as the call needs the host. The `Answer` repeats its number.
    Ask {
        number: u32,
        question: Question,
    },
    Replied {
        reply: Result<Reply>,
    },
    Piece {
        piece: Piece,
    },
    Heartbeat,
    /// Stop every process and exit. The end of input means the same, but a terminal cannot carry that.
    Stop,
    /// Ends a command's use of a kept thin. What follows is for the process that stays.
    End,
    /// After this long without a `Wake`, the thin exits.
    Rest {
        seconds: u64,
    },
    /// Starts the next command's use. The answer is the ready line, as at the first start.
    Wake {
        nonce: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromThin {
    Fetch {
        saltenv: String,
        path: String,
    },
    Gather {
        wanted: Wanted,
    },
    /// A function that only the controller can run.
    Call {
        call: Call,
    },
    Answer {
        number: u32,
        answer: Answer,
    },
    /// It has no answer.
    Explain {
        explanation: Explanation,
    },
    Pillar {
        request: PillarRequest,
    },
    /// The master's settings for states. The thin has them from the start.
    Settings,
    Mine {
        request: MineRequest,
    },
    Peer {
        request: PeerRequest,
    },
    /// It has no answer.
    Event {
        tag: String,
        data: Value,
    },
    Refresh {
        what: Refresh,
    },
    Upload {
        piece: Upload,
    },
    /// What a minion's `master_tops` gives it.
    Tops,
    /// It has braces, since the controller takes only a map for a message.
    Extensions {},
    /// Part of the files that `natron cp` fetches.
    Piece {
        piece: Piece,
    },
    /// Asks for the files that `natron cp` sends, or for no more of them.
    Wants {
        pieces: bool,
    },
    Log {
        level: String,
        message: String,
    },
    Done {
        outcome: Result<Return>,
    },
}

pub fn ready_line(nonce: &str) -> String {
    format!("\n{nonce}:{READY} {}{}\n", std::env::consts::ARCH, if crate::IS_SMALL_THIN { SMALL } else { "" })
}

pub fn write_frame(out: &mut impl Write, content: impl Serialize) -> io::Result<()> {
    // Saturating makes the receiver refuse an oversized frame by its own limit, with its own advice.
    let length = u32::try_from(msgpack::count_bytes(|counter| message::write(counter, &content))?).unwrap_or(u32::MAX);
    out.write_all(&length.to_be_bytes())?;
    message::write(out, &content)?;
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::job::Argument;
    use crate::base::testing;

    fn round_trip<T: Serialize + serde::de::DeserializeOwned>(message: T) -> T {
        let mut bytes = Vec::new();
        write_frame(&mut bytes, message).unwrap();
        let (header, body) = bytes.split_first_chunk().unwrap();
        assert_eq!(frame_length(*header, u64::MAX), Ok(body.len()));
        assert_eq!(frame_length(*header, body.len() as u64 - 1).unwrap_err().kind, ErrorKind::OutputTooLarge);
        message::read(body).unwrap()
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
            for outcome in [Ok(Return { value, retcode, masked: None }), Err(crate::base::Details { kind: ErrorKind::Execution, message: text, hint: name, cause: None }.into())] {
                let message = FromThin::Done { outcome };
                prop_assert_eq!(round_trip(message.clone()), message);
            }
        }

        #[test]
        fn a_message_of_another_shape_is_refused(value in testing::any_binary_value()) {
            let bytes = message::to_bytes(&crate::base::map! { "Fetch" => vec![value] }).unwrap();
            prop_assert!(message::read::<FromThin>(&bytes).is_err());
        }
    }
}
