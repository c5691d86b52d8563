//! Salt's `acl` module: POSIX access control lists.

pub mod functions;
pub mod states;
pub mod system;
