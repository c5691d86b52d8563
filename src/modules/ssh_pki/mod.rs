//! Salt's `ssh_pki` module: OpenSSH's keys and certificates, through the host's `ssh-keygen`.

mod functions;
mod states;
mod system;
