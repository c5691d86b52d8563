//! Salt's `selinux` module: the mode, booleans, policy modules, and the labels of files and ports.

mod functions;
mod label_states;
mod labels;
mod states;
mod system;
