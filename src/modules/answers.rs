//! A short way to write a module whose functions are each one expression.

/// Implements each function from its arguments and the job, and lists them all as `FUNCTIONS`.
macro_rules! answers {
    ($($type:ident($arguments:pat, $cx:pat) => $answer:expr,)*) => {
        pub const FUNCTIONS: &[$crate::engine::Entry] = &[$($crate::engine::Entry::of::<$type>()),*];

        $(impl $crate::engine::Function for $type {
            type Output = $crate::value::Value;

            fn call(self, $cx: &$crate::engine::Ctx) -> $crate::value::Result<Self::Output> {
                let $arguments = self;
                Ok($answer.into())
            }
        })*
    };
}
pub(super) use answers;
