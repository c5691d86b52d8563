//! What the controller asks of the installer. A step travels as the one argument of a thin's request.

use serde::{Deserialize, Serialize};

use crate::base::Map;

pub const FUNCTION: &str = "bootstrap";

/// The first step locks the host and changes nothing. A step that changes it runs to its end, even if the
/// controller goes away.
#[allow(clippy::large_enum_variant, reason = "a run has a few")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// Gives a [`Survey`].
    Inspect { order: Order },
    /// Gives the public key.
    MakeKey,
    /// Gives an [`Installed`]. If the minion does not sign in, all but the key is as it was before.
    Install { newly_accepted: bool },
    /// Gives a [`Survey`], or nothing if bootstrap has left nothing here.
    InspectForRemoval { roster_id: String, force: bool, test: bool },
    /// Stops the minion for good, so that it does not offer its key again once that is deleted.
    Retire,
    /// Removes all that is on record, and the record.
    Remove,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Inspect { .. } | Self::InspectForRemoval { .. } => "inspect",
            Self::MakeKey => "make-key",
            Self::Install { .. } => "install",
            Self::Retire => "retire",
            Self::Remove => "remove",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub roster_id: String,
    /// The minion's configuration, less its id and grains.
    pub settings: Map,
    pub grains: Map,
    pub masters: Vec<Address>,
    pub master_key: String,
    pub signing_key: Option<SigningKey>,
    pub sign_in_seconds: u64,
    pub adopt: bool,
    pub force: bool,
    pub test: bool,
}

/// Where the host must be able to connect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    /// The request port, then the publish port if that is known.
    pub ports: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SigningKey {
    pub file_name: String,
    pub public_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// Differs from the roster's only for an adopted minion.
    pub id: String,
    pub public_key: Option<String>,
    /// The key was salt-minion's, and stays on the host whatever happens.
    pub key_is_adopted: bool,
    /// natron's minion has signed in from here before.
    pub has_worked: bool,
    pub service: Option<String>,
    /// What the remaining steps would do.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    /// The one that the minion is signed in to.
    pub master: String,
    pub changes: Vec<String>,
    /// What is wrong with each of the other masters that would not let it in.
    pub refusals: Vec<String>,
}

/// `host:port`, with brackets around an IPv6 address.
pub fn endpoint(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
