//! `random.*`: random values, and values that a seed fixes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::hashutil::Data;
use crate::engine::{Ctx, Entry, Function, Lacking, args};
use crate::render::salt_filters::digests::hex_digest;
use crate::render::salt_filters::random::{Random, sample};
use crate::value::{Error, Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<GetStr>(),
    Entry::of::<RandInt>(),
    Entry::of::<Seed>(),
    Entry::of::<Sample>(),
    Entry::of::<Shuffle>(),
    Entry::of::<Hash>(),
    Entry::of::<StrEncode>(),
];

const MAX_LENGTH: u32 = 1 << 20;

args! {
    /// Return a random text, fit for a password.
    struct GetStr as "random.get_str", Reads {
        /// How many characters.
        length: u32 = 20,
        /// The characters to choose from, instead of the classes below.
        chars: Option<String> = None,
        /// Use a to z.
        lowercase: bool = true,
        /// Use A to Z.
        uppercase: bool = true,
        /// Use 0 to 9.
        digits: bool = true,
        /// Use ASCII's punctuation.
        punctuation: bool = true,
        /// Use spaces, tabs and line breaks.
        whitespace: bool = false,
        /// Use all five classes.
        printable: bool = false,
    }

    /// Return a random whole number.
    struct RandInt as "random.rand_int", Reads {
        /// The least.
        start: i64 = 1,
        /// The most.
        end: i64 = 10,
        /// Text or a number that fixes the result.
        seed: Value = None,
    }

    /// Return a number that looks random, but is always the same for a host.
    struct Seed as "random.seed", Reads {
        /// One more than the most.
        range: u64 = 10,
        /// Text or a number to use instead of the host's id.
        hash: Value = None,
    }

    /// Pick some items of a list.
    struct Sample as "random.sample", Reads {
        /// The list.
        value: Value,
        /// How many.
        size: u32,
        /// Text that fixes the result.
        seed: Option<String> = None,
    }

    /// Return a list in random order.
    struct Shuffle as "random.shuffle", Reads {
        /// The list.
        value: Value,
        /// Text that fixes the result.
        seed: Option<String> = None,
    }

    /// Return a text's hash.
    struct Hash as "random.hash", Reads {
        /// The text.
        value: Data,
        /// The algorithm, such as `sha256`.
        algorithm: String = "sha512",
    }

    /// Encode a text as base64.
    struct StrEncode as "random.str_encode", Reads {
        /// The text.
        value: Data,
        _encoder: Lacking = "base64",
    }
}

impl Function for GetStr {
    type Output = String;

    fn call(self, _: &Ctx) -> Result<String> {
        if self.length > MAX_LENGTH {
            return Err(Error::invocation(format!("'length' is over the limit of {MAX_LENGTH}")));
        }
        let is_wanted = |c: &char| match c {
            _ if self.printable => true,
            'a'..='z' => self.lowercase,
            'A'..='Z' => self.uppercase,
            '0'..='9' => self.digits,
            '!'..='~' => self.punctuation,
            _ => self.whitespace,
        };
        let choices: Vec<_> = match self.chars.as_deref().filter(|chars| !chars.is_empty() && !self.printable) {
            Some(chars) => chars.chars().collect(),
            None => (' '..='~').chain('\t'..='\r').filter(is_wanted).collect(),
        };
        (0..self.length).map(|_| Ok(choices[Random::System.index(choices.len())?])).collect()
    }
}

impl Function for RandInt {
    type Output = i128;

    fn call(self, _: &Ctx) -> Result<i128> {
        let count = u128::try_from(i128::from(self.end) - i128::from(self.start) + 1).unwrap_or(0);
        Ok(i128::from(self.start) + Random::new(&self.seed)?.below(count)?.cast_signed())
    }
}

impl Function for Seed {
    type Output = i128;

    fn call(self, cx: &Ctx) -> Result<i128> {
        let seed = if self.hash.is_null() { cx.id.into() } else { self.hash };
        Ok(Random::new(&seed)?.below(self.range.into())?.cast_signed())
    }
}

impl Function for Sample {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        sample(&self.value, Some(self.size as usize), self.seed.map(Value::Str).as_ref())
    }
}

impl Function for Shuffle {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        sample(&self.value, None, self.seed.map(Value::Str).as_ref())
    }
}

impl Function for Hash {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        hex_digest(&self.algorithm, &self.value.0)
    }
}

impl Function for StrEncode {
    type Output = String;

    fn call(self, _: &Ctx) -> Result<String> {
        Ok(STANDARD.encode(self.value.0))
    }
}
