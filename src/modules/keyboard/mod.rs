//! Salt's `keyboard` module: the layout of the console and of X.

mod functions;
mod states;
mod system;
