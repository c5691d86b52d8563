//! Salt's `sysfs` module: the kernel's attributes below /sys.

mod functions;
mod states;
mod system;
