//! Salt's `supervisord` module, as 3006 has it: the programs that Supervisor keeps running.

mod functions;
mod states;
mod system;
