//! russh has no way to plug in a key exchange. `sntrup` has the interface that it expects, in constant time, and with
//! vector instructions where the processor has them.

pub use sntrup::sntrup761;
