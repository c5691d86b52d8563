//! One declaration of a function's arguments gives their checking and their documentation.

/// Declares execution functions, and so registers them: `struct Get as "sysctl.get", Reads => get { name: String }`.
///
/// `get` is a `fn(Get, &Ctx) -> Result<T>` whose `T` converts to a `Value`. Further names after `|` are aliases. An
/// [`Effect`] after the names lets it run in read-only mode. The fields are those of [`args!`].
macro_rules! functions {
    ($($declarations:tt)*) => { $crate::engine::args! { @function $($declarations)* } };
}

/// Declares states, and so registers them: `struct Present as "sysctl.present", Reads { name: String }`. Each
/// implements [`State`](super::State).
macro_rules! states {
    ($($declarations:tt)*) => { $crate::engine::args! { @state $($declarations)* } };
}

/// Declares a group of arguments that several functions share. [`functions!`] and [`states!`] take groups too.
///
/// Field order is positional order. A field's type says how it is filled: see [`Field`]. A default is `None` or a
/// literal, and is converted like an argument. A group with a doc comment is listed once in the reference, under that
/// heading.
macro_rules! args {
    (@register function $type:ident $call:ident) => {
        inventory::submit!($crate::engine::FunctionEntry {
            signature: <$type as $crate::engine::Declared>::SIGNATURE,
            call: match $crate::engine::small_thin::is_linked(&<$type as $crate::engine::Declared>::SIGNATURE) {
                true => |bound, cx| $call($crate::engine::Field::take(bound)?, cx).map(Into::into),
                false => |_, _| $crate::engine::small_thin::refusal(),
            },
        });
    };
    (@register state $type:ident) => { inventory::submit!($crate::engine::StateEntry::of::<$type>()); };
    (@register unregistered $type:ident) => {};
    (@$kind:ident $(
        $(#[doc = $doc:literal])*
        $(#[derive($derived:ident)])?
        $visibility:vis struct $type:ident $(as $($name:literal)|+ $(, $effect:ident)? $(=> $call:ident)?)? {
            $($(#[doc = $field_doc:literal])* $field_visibility:vis $field:ident: $field_type:ty $(= $default:expr)?),* $(,)?
        }
    )*) => {$(
        $($crate::engine::args! { @register $kind $type $($call)? })?

        $(#[doc = $doc])*
        $(#[derive($derived)])?
        $visibility struct $type {
            $($(#[doc = $field_doc])* $field_visibility $field: $field_type,)*
        }

        impl $crate::engine::Declared for $type {
            const SIGNATURE: $crate::engine::Signature = $crate::engine::Signature {
                names: &[$($($name),+)?],
                effect: [$($($crate::engine::Effect::$effect,)?)? $crate::engine::Effect::Changes][0],
                doc: concat!($($doc, "\n"),*),
                parameters: &[$($crate::engine::Parameter {
                    field: stringify!($field),
                    doc: concat!($($field_doc),*),
                    default: stringify!($($default)?),
                    shape: <$field_type as $crate::engine::Field>::SHAPE,
                }),*],
            };
        }

        impl $crate::engine::Field for $type {
            const SHAPE: $crate::engine::Shape =
                $crate::engine::Shape::Group(&<Self as $crate::engine::Declared>::SIGNATURE);

            fn take(_bound: &mut $crate::engine::Bound) -> $crate::base::Result<Self> {
                Ok(Self { $($field: $crate::engine::Field::take(_bound)?,)* })
            }
        }
    )*};
    ($($declarations:tt)*) => { $crate::engine::args! { @unregistered $($declarations)* } };
}
pub(crate) use args;
pub(crate) use functions;
pub(crate) use states;
