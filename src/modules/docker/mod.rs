//! Salt's `docker` functions and `docker_*` states, as 3006 has them, over the Engine API of Docker or Podman.

mod functions;
mod states;
mod system;
