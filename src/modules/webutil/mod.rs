//! Salt's `webutil` module, as 3006 has it: the users of an htpasswd file.

mod functions;
mod states;
mod system;
