//! Salt's `acme` module, as 3006 has it: certificates from Let's Encrypt and its like, through certbot.

mod functions;
mod states;
mod system;
