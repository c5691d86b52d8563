//! Salt's `jinja` module: show what a template would import.

mod functions;
