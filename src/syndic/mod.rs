//! The daemon that passes a higher master's jobs on to a master on this machine, or to a roster's hosts, and their
//! returns up. It never knows what a job does.

mod backlog;
mod below;
mod daemon;
mod journal;
mod local_master;
mod relay;
mod roster_hosts;

pub use daemon::run;
