//! The daemon that is a minion for devices which cannot run one. It never knows a device's functions, which are in
//! `modules/device` or the tree's `_proxy`.

mod daemon;
mod session;
mod terminal_socket;

pub use daemon::run;
