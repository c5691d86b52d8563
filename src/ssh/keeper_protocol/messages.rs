//! What a command and the keeper say to each other. Each build has a keeper of its own, so only `List`, `Close` and
//! their answer pass between versions; a change to those needs a new `socket::FORMAT`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Map};
use crate::ssh::Route;
use crate::ssh::socket::command::Environment;

/// The login that a command wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoginRequest {
    pub id: String,
    pub route: Route,
    /// Whatever else must be unchanged for a login to be used again.
    pub entry: String,
    /// `None` leaves a parked channel as it is.
    pub wake: Option<Wake>,
}

/// A parked channel is in working order if it answers `call` with a line that starts with `reply`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    #[serde(with = "serde_bytes")]
    pub call: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub reply: Vec<u8>,
}

/// What is known of a login, however long ago it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub fingerprint: Option<String>,
    pub used_password: bool,
    pub is_native: bool,
    pub is_reused: bool,
    /// How long it may now lie idle.
    pub keep_for: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// A glob over roster ids.
    pub ids: String,
    /// `host:port`
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToKeeper {
    List {
        choice: Choice,
    },
    Close {
        choice: Choice,
    },
    /// Opens a run. Without `keep_for`, it only borrows logins that are there.
    Begin {
        keep_for: Option<Duration>,
        may_ask: bool,
        #[serde(with = "crate::ssh::portable")]
        generated_key: std::path::PathBuf,
        environment: Environment,
    },
    Answer {
        secret: Option<String>,
    },
    /// Opens a lease. If its socket closes before `Release`, so does the login.
    Borrow {
        run: u64,
        request: Box<LoginRequest>,
    },
    Release,
    /// These two open a channel.
    Exec {
        lease: u64,
        command: String,
        pty: bool,
    },
    Resume {
        lease: u64,
    },
    /// Ends the channel that an earlier command left open.
    Unpark {
        lease: u64,
    },
    Input {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    EndOfInput,
    /// Ends the relaying, and leaves the channel open. `Resume` gives the note back.
    Park {
        note: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromKeeper {
    Rows {
        rows: Vec<Map>,
    },
    Begun {
        run: u64,
    },
    Ask {
        question: String,
    },
    Warning {
        text: String,
    },
    Lent {
        lease: u64,
        facts: Facts,
    },
    /// There is no such login, or no such parked channel.
    Absent,
    Failed {
        error: Error,
    },
    Released,
    Opened {
        note: String,
    },
    /// The host's key has changed, and `-i` let that pass. It comes before the output that could ask for a password.
    KeyChanged {
        error: Error,
    },
    Stdout {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    Stderr {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    Exit {
        status: i32,
    },
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::{Secret, message, testing};
    use crate::ssh::{Client, ClientSettings, Login, Transport};
    use crate::thin::protocol::{self, HEADER_BYTES};

    const OPTIONS: [&str; 7] = [
        "ProxyJump=me@one:2,two",
        "ProxyCommand=nc %h %p",
        "BindAddress=::1",
        "Ciphers=+aes128-cbc",
        "SetEnv=A=b",
        "StrictHostKeyChecking=accept-new",
        "PreferredAuthentications=password",
    ];

    proptest! {
        #![proptest_config(testing::seeded(128))]

        #[test]
        fn a_route_arrives_as_it_was_sent(
            options in proptest::sample::subsequence(&OPTIONS[..], 0..7),
            password: Option<String>,
            port in 1..u16::MAX,
            nanos in 1..u64::MAX,
            is_native: bool,
        ) {
            let settings = ClientSettings { config_file: Some("/dev/null".into()), generated_key: "/key".into(), prompt: None };
            let login = Login {
                host: "web1".into(),
                port: Some(port),
                password: password.map(Secret::new),
                timeout: Some(Duration::from_nanos(nanos)),
                options: options.into_iter().map(Into::into).collect(),
                transport: if is_native { Transport::Native } else { Transport::OpenSsh },
                ..Login::default()
            };
            let (route, mut frame) = (Client::new(settings).unwrap().route(&login).unwrap(), Vec::new());
            protocol::write_frame(&mut frame, route.clone()).unwrap();
            prop_assert_eq!(message::read(&frame[HEADER_BYTES..]), Ok(route));
        }
    }
}
