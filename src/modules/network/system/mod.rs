//! What the kernel says of links and sockets.

pub mod netlink;
pub mod sockets;
