//! What a command and the keeper say to each other. Each build has a keeper of its own, so only `List`, `Close` and
//! their answer pass between versions; a change to those needs a new `socket::FORMAT`.

use std::time::Duration;

use crate::ssh::Route;
use crate::ssh::wire::command::Surroundings;
use crate::thin::protocol::{Wire, wire_enum, wire_struct};
use crate::value::{Error, Map, Value};

/// The login that a command wants.
#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    pub id: String,
    pub route: Route,
    /// Whatever else must be unchanged for a login to be used again.
    pub entry: String,
    /// `None` leaves a parked channel as it is.
    pub wake: Option<Wake>,
}
wire_struct!(Wish { id, route, entry, wake });

/// A parked channel is in working order if it answers `call` with a line that starts with `reply`.
#[derive(Clone, Debug, PartialEq)]
pub struct Wake {
    pub call: Vec<u8>,
    pub reply: Vec<u8>,
}
wire_struct!(Wake { call, reply });

/// What is known of a login, however long ago it was made.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    pub fingerprint: Option<String>,
    pub used_password: bool,
    pub is_local: bool,
    pub is_native: bool,
    pub is_reused: bool,
    /// How long it may now lie idle.
    pub keep_for: Duration,
}
wire_struct!(Facts { fingerprint, used_password, is_local, is_native, is_reused, keep_for });

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// A glob over roster ids.
    pub ids: String,
    /// `host:port`
    pub address: Option<String>,
}
wire_struct!(Choice { ids, address });

wire_enum! {
    ToKeeper {
        List { choice: Choice },
        Close { choice: Choice },
        /// Opens a run. Without `keep_for`, it only borrows logins that are there.
        Begin { keep_for: Option<Duration>, may_ask: bool, generated_key: std::path::PathBuf, surroundings: Surroundings },
        Answer { secret: Option<String> },
        /// Opens a lease. If its socket closes before `Release`, so does the login.
        Borrow { run: u64, wish: Box<Wish> },
        Release,
        /// These two open a channel.
        Exec { lease: u64, command: String, pty: bool },
        Resume { lease: u64 },
        /// Ends the channel that an earlier command left open.
        Unpark { lease: u64 },
        Input { bytes: Vec<u8> },
        EndOfInput,
        /// Ends the relaying, and leaves the channel open. `Resume` gives the note back.
        Park { note: String },
    }
}

wire_enum! {
    FromKeeper {
        Rows { rows: Vec<Map> },
        Begun { run: u64 },
        Ask { question: String },
        Warning { text: String },
        Lent { lease: u64, facts: Facts },
        /// There is no such login, or no such parked channel.
        Absent,
        Failed { error: Error },
        Released,
        Opened { note: String },
        /// The host's key has changed, and `-i` let that pass. It comes before the output that could ask for a password.
        Doubt { error: Error },
        Stdout { bytes: Vec<u8> },
        Stderr { bytes: Vec<u8> },
        Exit { status: i32 },
    }
}
