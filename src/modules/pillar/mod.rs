//! Salt's `pillar` module: the data that the master keeps for this host. A job's result shows it masked, unless `unmask` is set.

pub mod functions;
