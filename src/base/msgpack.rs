//! MessagePack for [`Value`]. Input is untrusted, so nesting and the number of values are limited.

use std::io::{self, Write};

use rmp::{Marker, encode};

use super::{Error, Map, Result, Value};

pub const MAX_DEPTH: usize = 200;
/// A value takes one byte on the wire but about a hundred in memory, so a limit on bytes is not enough.
pub const MAX_VALUES: usize = 2_000_000;
/// Our extension for integers beyond 64 bits: 16 bytes, big-endian.
pub const WIDE_INTEGER: i8 = 1;
/// Salt's extension for a date and time, as `YYYYMMDDTHH:MM:SS.ffffff`. It is read as the text that Python prints.
const SALT_DATETIME: i8 = 78;
/// Salt's extension for a named constant, as a packed `[name, value]`. It is read as the value.
const SALT_CONSTANT: i8 = 79;

pub fn write(out: &mut impl Write, value: &Value) -> io::Result<()> {
    let length = |count: usize| u32::try_from(count).map_err(|_| io::Error::other("a value is larger than 4 GiB"));
    match value {
        Value::Null => encode::write_nil(out),
        Value::Bool(flag) => encode::write_bool(out, *flag),
        Value::Int(number) => write_integer(out, *number),
        Value::Float(number) => Ok(encode::write_f64(out, *number)?),
        Value::Str(text) => {
            encode::write_str_len(out, length(text.len())?)?;
            out.write_all(text.as_bytes())
        }
        Value::Bytes(bytes) => {
            encode::write_bin_len(out, length(bytes.len())?)?;
            out.write_all(bytes)
        }
        Value::List(items) => {
            encode::write_array_len(out, length(items.len())?)?;
            items.iter().try_for_each(|item| write(out, item))
        }
        Value::Map(map) => {
            encode::write_map_len(out, length(map.len())?)?;
            map.iter().try_for_each(|(key, item)| write(out, key).and_then(|()| write(out, item)))
        }
    }
}

fn write_integer(out: &mut impl Write, number: i128) -> io::Result<()> {
    if let Ok(number) = u64::try_from(number) {
        encode::write_uint(out, number)?;
    } else if let Ok(number) = i64::try_from(number) {
        encode::write_sint(out, number)?;
    } else {
        encode::write_ext_meta(out, 16, WIDE_INTEGER)?;
        out.write_all(&number.to_be_bytes())?;
    }
    Ok(())
}

/// How many bytes [`write`] produces.
pub fn encoded_len(value: &Value) -> io::Result<u64> {
    count_bytes(|mut counter| write(&mut counter, value))
}

pub fn count_bytes(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<u64> {
    struct Counter(u64);
    impl Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    write(&mut counter).map(|()| counter.0)
}

/// Decodes exactly one value. A string that is not UTF-8 becomes bytes.
pub fn read(bytes: &[u8]) -> Result<Value> {
    read_at_most(bytes, MAX_VALUES)
}

pub fn read_at_most(bytes: &[u8], most_values: usize) -> Result<Value> {
    let mut reader = Reader { rest: bytes, values_left: most_values, most_values };
    let value = reader.value(0)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(malformed("it has bytes after its end")) }
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::protocol(format!("a message cannot be read: {why}"))
}

struct Reader<'a> {
    rest: &'a [u8],
    values_left: usize,
    most_values: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| malformed("it is cut short"))
    }

    fn unsigned(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    fn signed(&mut self, width: usize) -> Result<i64> {
        let unused = 64 - 8 * width;
        Ok(((self.unsigned(width)? << unused) as i64) >> unused)
    }

    fn length(&mut self, marker: Marker) -> Result<usize> {
        use Marker::*;
        Ok(match marker {
            FixStr(count) | FixArray(count) | FixMap(count) => count.into(),
            Str8 | Bin8 | Ext8 => self.unsigned(1)?,
            Str16 | Bin16 | Ext16 | Array16 | Map16 => self.unsigned(2)?,
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 => 1 << (marker.to_u8() - FixExt1.to_u8()),
            _ => self.unsigned(4)?,
        } as usize)
    }

    fn body(&mut self, marker: Marker) -> Result<&'a [u8]> {
        let length = self.length(marker)?;
        self.take(length)
    }

    /// A container's length, once it is known that its `values_each` values an entry are affordable.
    fn entries(&mut self, marker: Marker, values_each: usize, depth: usize) -> Result<usize> {
        let count = self.length(marker)?;
        if depth >= MAX_DEPTH {
            return Err(malformed(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        let left = self.values_left.checked_sub(count.saturating_mul(values_each));
        self.values_left =
            left.ok_or_else(|| malformed(format_args!("it holds more than {} values", self.most_values)))?;
        Ok(count)
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        use Marker::*;
        let marker = Marker::from_u8(self.unsigned(1)? as u8);
        Ok(match marker {
            Null => Value::Null,
            True | False => Value::Bool(marker == True),
            FixPos(number) => Value::Int(number.into()),
            FixNeg(number) => Value::Int(number.into()),
            U8 | U16 | U32 | U64 => self.unsigned(1 << (marker.to_u8() - U8.to_u8()))?.into(),
            I8 | I16 | I32 | I64 => self.signed(1 << (marker.to_u8() - I8.to_u8()))?.into(),
            F32 => Value::Float(f32::from_bits(self.unsigned(4)? as u32).into()),
            F64 => Value::Float(f64::from_bits(self.unsigned(8)?)),
            FixStr(_) | Str8 | Str16 | Str32 => String::from_utf8(self.body(marker)?.to_vec())
                .map_or_else(|bad| Value::Bytes(bad.into_bytes()), Value::Str),
            Bin8 | Bin16 | Bin32 => Value::Bytes(self.body(marker)?.to_vec()),
            FixArray(_) | Array16 | Array32 => {
                (0..self.entries(marker, 1, depth)?).map(|_| self.value(depth + 1)).collect::<Result<_>>()?
            }
            FixMap(_) | Map16 | Map32 => (0..self.entries(marker, 2, depth)?)
                .map(|_| Ok((self.key(depth + 1)?, self.value(depth + 1)?)))
                .collect::<Result<Map>>()?
                .into(),
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => self.extension(marker, depth)?,
            Reserved => return Err(malformed("it holds a reserved byte")),
        })
    }

    /// Maps all hash alike, so a peer that could use them as keys could make decoding quadratic.
    fn key(&mut self, depth: usize) -> Result<Value> {
        match self.value(depth)? {
            key @ (Value::Map(_) | Value::List(_)) => Err(malformed(format_args!("it has {} as a key", key.kind()))),
            key => Ok(key),
        }
    }

    fn extension(&mut self, marker: Marker, depth: usize) -> Result<Value> {
        let length = self.length(marker)?;
        let (code, body) = (self.signed(1)? as i8, self.take(length)?);
        let value = match code {
            WIDE_INTEGER => body.try_into().ok().map(|bytes| Value::Int(i128::from_be_bytes(bytes))),
            SALT_DATETIME => datetime(body).map(Value::Str),
            SALT_CONSTANT if depth < MAX_DEPTH => {
                let after = std::mem::replace(&mut self.rest, body);
                let pair = self.value(depth + 1)?;
                self.rest = after;
                if let Value::List(mut pair) = pair { pair.pop() } else { None }
            }
            _ => None,
        };
        value.ok_or_else(|| malformed(format_args!("it holds an unknown or damaged extension, {code}")))
    }
}

fn datetime(body: &[u8]) -> Option<String> {
    let text = str::from_utf8(body).ok().filter(|text| text.len() == 24 && text.is_ascii() && &text[8..9] == "T")?;
    Some(format!("{}-{}-{} {}", &text[..4], &text[4..6], &text[6..8], text[9..].trim_end_matches(".000000")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing;

    proptest! {
        #![proptest_config(testing::seeded(256))]

        #[test]
        fn values_survive_a_round_trip(value in testing::any_binary_value()) {
            let mut bytes = Vec::new();
            write(&mut bytes, &value).unwrap();
            prop_assert_eq!(encoded_len(&value).unwrap(), bytes.len() as u64);
            prop_assert!(read(&bytes[..bytes.len() - 1]).is_err());
            prop_assert_eq!(read(&bytes), Ok(value));
        }

        #[test]
        fn any_bytes_give_a_value_or_a_protocol_error(bytes in prop::collection::vec(any::<u8>(), 0..40)) {
            prop_assert!(read(&bytes).err().is_none_or(|error| error.kind == crate::base::ErrorKind::Protocol));
        }
    }

    /// The bytes are what `salt.payload.dumps` gives.
    #[test]
    fn salts_extensions_are_read() {
        assert_eq!(read(b"\xc7\x18N20240229T01:02:03.000004"), Ok("2024-02-29 01:02:03.000004".into()));
        assert_eq!(read(b"\xc7\x18N20240229T01:02:03.000000"), Ok("2024-02-29 01:02:03".into()));
        assert_eq!(read(b"\x92\xd6O\x92\xa1X\x07\x01"), Ok(vec![7, 1].into()));
        assert!(read(b"\xd4N1").unwrap_err().message.contains("damaged extension, 78"));
    }

    #[test]
    fn limits_are_named() {
        for (bytes, why) in [
            (vec![0x91; 100_000], "nested more than 200 deep"),
            (vec![0xdd, 0xff, 0xff, 0xff, 0xff], "more than 2000000 values"),
            (vec![0xdb, 0xff, 0xff, 0xff, 0xff], "cut short"),
            (vec![0x81, 0x80, 0x01], "a map as a key"),
            (vec![0xc0, 0xc0], "after its end"),
        ] {
            assert!(read(&bytes).unwrap_err().message.contains(why), "{why}");
            assert_eq!(crate::base::message::read::<Value>(&bytes), read(&bytes));
        }
    }
}
