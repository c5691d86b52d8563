//! Salt's `config` module: one look-up through the settings, the grains and the pillar.

mod functions;
