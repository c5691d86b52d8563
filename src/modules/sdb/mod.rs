//! Salt's `sdb` functions: values that are kept outside the configuration.

mod functions;
