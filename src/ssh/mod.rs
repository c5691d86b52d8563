//! SSH connections: settings, host keys, authentication, jump hosts and channels. Knows nothing of jobs.

mod login;

pub use login::{HostKeyPolicy, Identity, Login, Transport};
