//! Salt's keys: RSA, the AES envelope, and the folders in which masters and minions keep them.
//! It never knows Salt's messages.

mod crypticle;
#[cfg(feature = "controller")]
mod fast;
mod files;
mod fingerprint;
mod ignore;
mod keys;
mod master;
mod store;
#[cfg(test)]
mod tests;

pub use crypticle::Crypticle;
#[cfg(feature = "controller")]
pub use fast::{FastKey, FastPublicKey};
pub use files::{
    KeyPair, Owner, load_or_generate, load_or_generate_sized, make_folder, read_private_key, read_public_key, write_key,
};
pub use fingerprint::HashType;
pub use ignore::keep_out_of_git;
pub use keys::{PrivateKey, PublicKey, Signing, Wrapping};
pub use master::MasterKeys;
pub use store::{KeyStore, State, check_id};
