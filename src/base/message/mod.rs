//! natron's own messages: types that derive serde, as MessagePack. Fields go by position, since both ends come from one
//! source. A sender may be hostile, so a message has the limits of [`msgpack`].

mod from_value;

use std::fmt;
use std::io::{self, Write};

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use super::msgpack::{self, WIDE_INTEGER};
use super::{Error, Map, Result, Value};

pub fn write(out: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    use rmp_serde::encode::Error::InvalidValueWrite;
    rmp_serde::encode::write(out, message).map_err(|error| match error {
        InvalidValueWrite(cause) => cause.into(),
        other => io::Error::other(other),
    })
}

pub fn to_bytes(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write(&mut bytes, message).map_err(|cause| Error::protocol(format!("cannot encode a message: {cause}")))?;
    Ok(bytes)
}

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // serde's own words may quote the message.
    T::deserialize(msgpack::read(bytes)?).map_err(|_| Error::protocol("a message has an unknown shape"))
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
                (Ok(number), _) => out.serialize_i64(number),
                (_, Ok(number)) => out.serialize_u64(number),
                _ => out.serialize_newtype_struct(
                    rmp_serde::MSGPACK_EXT_STRUCT_NAME,
                    &(WIDE_INTEGER, Bytes::new(&number.to_be_bytes())),
                ),
            },
            Self::Float(number) => out.serialize_f64(*number),
            Self::Str(text) => out.serialize_str(text),
            Self::Bytes(bytes) => out.serialize_bytes(bytes),
            Self::List(items) => out.collect_seq(items),
            Self::Map(map) => map.serialize(out),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ValueVisitor)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Value::Map(map) = Value::deserialize(input)? else { return Err(de::Error::custom("not a map")) };
        Ok(map)
    }
}

struct ValueVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_f64: f64, visit_str: &str, visit_string: String);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_byte_buf<E>(self, bytes: Vec<u8>) -> Result<Value, E> {
        Ok(Value::Bytes(bytes))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry::<Value, Value>().transpose())
            .collect::<Result<Map, _>>()
            .map(Value::Map)
    }
}
