//! The mounts that are active, and those that fstab lists.

pub mod fstab;
pub mod mounts;
