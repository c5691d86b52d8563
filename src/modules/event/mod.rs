//! Salt's `event` module: events for the master's bus, or for whoever listens to `natron ssh`.

mod functions;
mod states;
