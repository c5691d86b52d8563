//! Converts what frames carry to and from [`Value`]. Both ends come from one build, so fields go by position.

use crate::engine::remote::{
    Answer, Call, CallContext, Explanation, GatheredGrains, Question, Reply, States, Trace, TracedAnswer,
};
use crate::engine::{Identity, MineAnswer, MineRequest, PillarRequest, Refresh};
use crate::fileserver::{Bundle, FileInfo, Listing, Need, Parcel, Wanted};
use crate::job::{Argument, Request, Return};
use crate::value::{Details, Error, ErrorKind, Map, Result, Value};

pub trait Wire: Sized {
    fn pack(self) -> Value;
    /// `None` if the value has another shape.
    fn unpack(value: Value) -> Option<Self>;
}

/// Implements [`Wire`] for a struct, as the list of its fields.
macro_rules! wire_struct {
    ($name:ident { $($field:ident),* }) => {
        impl Wire for $name {
            fn pack(self) -> Value {
                Value::List(vec![$(self.$field.pack()),*])
            }

            fn unpack(value: Value) -> Option<Self> {
                let mut fields = Vec::<Value>::unpack(value)?.into_iter();
                Some(Self { $($field: Wire::unpack(fields.next()?)?),* })
            }
        }
    };
}
pub(crate) use wire_struct;

/// Implements [`Wire`] for an enum, as its variant's name followed by its fields.
macro_rules! wire_variants {
    ($name:ident { $($variant:ident $({ $($field:ident),* })?),* }) => {
        impl Wire for $name {
            fn pack(self) -> Value {
                Value::List(match self {
                    $(Self::$variant $({ $($field),* })? => vec![stringify!($variant).into() $($(, $field.pack())*)?],)*
                })
            }

            fn unpack(value: Value) -> Option<Self> {
                let mut fields = Vec::<Value>::unpack(value)?.into_iter();
                match fields.next()?.as_str()? {
                    $(stringify!($variant) => Some(Self::$variant $({ $($field: Wire::unpack(fields.next()?)?),* })?),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use wire_variants;

/// Declares an enum that travels.
macro_rules! wire_enum {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* })?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $type),* })?,)* }

        $crate::thin::protocol::wire_variants!($name { $($variant $({ $($field),* })?),* });
    };
}
pub(crate) use wire_enum;

macro_rules! wire_variant {
    ($($variant:ident: $type:ty),*) => {$(
        impl Wire for $type {
            fn pack(self) -> Value {
                Value::$variant(self.into())
            }

            fn unpack(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { <$type>::try_from(inner).ok() } else { None }
            }
        }
    )*};
}
wire_variant!(Bool: bool, Int: i32, Int: u16, Int: u32, Int: u64, Str: String, Bytes: Vec<u8>, Map: Map);

wire_struct!(Request { jid, function, arguments });
wire_struct!(Argument { name, value, spelling });
wire_struct!(Return { value, retcode, masked });
wire_struct!(Identity { id, grains, opts });
wire_struct!(Refresh { grains, pillar, clean_cache });
wire_struct!(Wanted { saltenv, need, infos_soon, contents_soon });
wire_variants!(Need { Environments, Listing { folder }, Info { path }, Content { path } });
wire_struct!(Bundle { environments, listing, parcels, is_local });
wire_struct!(Listing { folders, files, dirs, symlinks, is_current });
wire_struct!(Parcel { path, info, content });
wire_struct!(FileInfo { sha256, size, mode });
wire_struct!(PillarRequest { grains, saltenv, pillarenv, overrides, may_be_held });
wire_variants!(MineRequest { Get { target, target_type, function }, Store { data, clear }, Delete { function }, Flush });
wire_struct!(MineAnswer { values, missing });
wire_struct!(Call { function, arguments, retcode, grains });
wire_variants!(Reply { Returned { value, retcode, secrets }, Compiled { states } });
wire_struct!(States { chunks, secrets, context });
wire_struct!(CallContext { saltenv, pillar_query, template_opts, changed_pillar, depth, is_dry_run });
wire_variants!(Question {
    Function { name, arguments }, Filter { name, value, positional, keywords }, File { path }, Grain { name }
});
wire_struct!(Answer { outcome, retcode, grains, has_new_pillar });
wire_struct!(GatheredGrains { values, pending });
wire_struct!(Explanation { traces, grains });
wire_struct!(Trace { state_id, origin, saltenv, variables, answers });
wire_struct!(TracedAnswer { subject, outcome });
wire_struct!(Details { kind, message, hint });

impl Wire for Error {
    fn pack(self) -> Value {
        self.into_details().pack()
    }

    fn unpack(value: Value) -> Option<Self> {
        Details::unpack(value).map(Into::into)
    }
}

impl Wire for Value {
    fn pack(self) -> Value {
        self
    }

    fn unpack(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl Wire for ErrorKind {
    fn pack(self) -> Value {
        self.name().into()
    }

    fn unpack(value: Value) -> Option<Self> {
        Self::from_name(value.as_str()?)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn pack(self) -> Value {
        self.into_iter().map(T::pack).collect()
    }

    fn unpack(value: Value) -> Option<Self> {
        let Value::List(items) = value else { return None };
        items.into_iter().map(T::unpack).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn pack(self) -> Value {
        self.into_iter().map(T::pack).collect()
    }

    fn unpack(value: Value) -> Option<Self> {
        Some(Vec::unpack(value)?.pop())
    }
}

impl<T: Wire> Wire for Result<T> {
    fn pack(self) -> Value {
        Value::List(vec![self.is_ok().into(), self.map_or_else(Error::pack, T::pack)])
    }

    fn unpack(value: Value) -> Option<Self> {
        let [succeeded, inner] = Vec::<Value>::unpack(value)?.try_into().ok()?;
        Some(if succeeded.as_bool()? { Ok(T::unpack(inner)?) } else { Err(Error::unpack(inner)?) })
    }
}
