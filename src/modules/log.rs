//! `log.*`: write to the log from a template.

use ::log::Level;

use crate::engine::{Ctx, Entry, Function, args};
use crate::value::{Result, Value};

macro_rules! levels {
    ($($doc:literal $type:ident as $($name:literal)|+,)*) => {
        pub const FUNCTIONS: &[Entry] = &[$(Entry::of::<$type>()),*];
        $(
            args! {
                #[doc = $doc]
                struct $type as $($name)|+, Reads {
                    /// What to log.
                    message: Value,
                }
            }

            impl Function for $type {
                type Output = bool;

                fn call(self, _: &Ctx) -> Result<bool> {
                    ::log::log!(Level::$type, "{}", self.message);
                    Ok(true)
                }
            }
        )*
    };
}

levels! {
    " Log a message for debugging." Debug as "log.debug",
    " Log a piece of information." Info as "log.info",
    " Log a warning." Warn as "log.warning",
    " Log an error." Error as "log.error" | "log.critical" | "log.exception",
}
