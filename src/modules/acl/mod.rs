//! Salt's `acl` module: POSIX access control lists.

mod functions;
mod states;
mod system;
