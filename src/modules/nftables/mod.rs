//! Salt's `nftables` module: the kernel's firewall, through nft. Most return a map with `result` and `comment`.

mod functions;
mod states;
pub mod system;
