//! Runs one job on many hosts: fan-out, placing the thin, and serving its requests.

mod access;
pub mod bundle;
mod capacity;
mod deploy;
mod fleet;
mod grain_cache;
mod halt;
mod kept;
mod key_deploy;
mod last_run;
mod mine;
mod outcome;
pub mod payload;
mod pre_flight;
mod raw;
mod serve;
mod session;
mod shell;
mod store;
mod stream;
mod stub;
mod sudo;
mod visit;
mod witness;

pub use access::{extra_filerefs, host_being_served};
pub use fleet::{Pace, Progress, run};
pub use grain_cache::GrainCache;
pub use halt::{Halt, Interrupt};
pub use last_run::LastRun;
pub use mine::Mine;
pub use outcome::exit_status;
pub use serve::HostEvent;
pub use session::Session;
pub use stream::{Source, Stream};
pub use stub::Caching;
pub use visit::{Errand, Plan, Visit, Work};
