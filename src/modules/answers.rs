//! A short way to write a module whose functions are each one expression.

/// Implements each function from its arguments and the job, and lists them all as `FUNCTIONS`.
macro_rules! answers {
    ($($type:ident($arguments:pat, $cx:pat) => $answer:expr,)*) => {
        pub const FUNCTIONS: &[$crate::engine::Entry] = &[$($crate::engine::Entry::of::<$type>()),*];

        functions! { $($type($arguments, $cx) => $answer,)* }
    };
}
pub(super) use answers;
