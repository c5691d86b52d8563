//! `random.*`: random values, and values that a seed fixes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, Unsupported, functions};
use crate::modules::hashutil::functions::Data;
use crate::render::salt_filters::digests::hex_digest;
use crate::render::salt_filters::random::{Random, sample};

const MAX_LENGTH: u32 = 1 << 20;

functions! {
    /// Return a random text, fit for a password.
    struct GetStr as "random.get_str", Reads => get_str {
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
    struct RandInt as "random.rand_int", Reads => rand_int {
        /// The least.
        start: i64 = 1,
        /// The most.
        end: i64 = 10,
        /// Text or a number that fixes the result.
        seed: Value = None,
    }

    /// Return a number that looks random, but is always the same for a host.
    struct Seed as "random.seed", Reads => seed {
        /// One more than the most.
        range: u64 = 10,
        /// Text or a number to use instead of the host's id.
        hash: Value = None,
    }

    /// Pick some items of a list.
    struct Sample as "random.sample", Reads => random_sample {
        /// The list.
        value: Value,
        /// How many.
        size: u32,
        /// Text that fixes the result.
        seed: Option<String> = None,
    }

    /// Return a list in random order.
    struct Shuffle as "random.shuffle", Reads => shuffle {
        /// The list.
        value: Value,
        /// Text that fixes the result.
        seed: Option<String> = None,
    }

    /// Return a text's hash.
    struct Hash as "random.hash", Reads => hash {
        /// The text.
        value: Data,
        /// The algorithm, such as `sha256`.
        algorithm: String = "sha512",
    }

    /// Encode a text as base64.
    struct StrEncode as "random.str_encode", Reads => str_encode {
        /// The text.
        value: Data,
        _encoder: Unsupported = "base64",
    }
}

fn get_str(args: GetStr, _: &Ctx) -> Result<String> {
    if args.length > MAX_LENGTH {
        return Err(Error::invocation(format!("'length' is over the limit of {MAX_LENGTH}")));
    }
    let is_wanted = |c: &char| match c {
        _ if args.printable => true,
        'a'..='z' => args.lowercase,
        'A'..='Z' => args.uppercase,
        '0'..='9' => args.digits,
        '!'..='~' => args.punctuation,
        _ => args.whitespace,
    };
    let choices: Vec<_> = match args.chars.as_deref().filter(|chars| !chars.is_empty() && !args.printable) {
        Some(chars) => chars.chars().collect(),
        None => (' '..='~').chain('\t'..='\r').filter(is_wanted).collect(),
    };
    (0..args.length).map(|_| Ok(choices[Random::System.index(choices.len())?])).collect()
}

fn rand_int(args: RandInt, _: &Ctx) -> Result<i128> {
    let count = u128::try_from(i128::from(args.end) - i128::from(args.start) + 1).unwrap_or(0);
    Ok(i128::from(args.start) + Random::new(&args.seed)?.below(count)?.cast_signed())
}

fn seed(args: Seed, cx: &Ctx) -> Result<i128> {
    let seed = if args.hash.is_null() { cx.id.into() } else { args.hash };
    Ok(Random::new(&seed)?.below(args.range.into())?.cast_signed())
}

fn random_sample(args: Sample, _: &Ctx) -> Result<Value> {
    sample(&args.value, Some(args.size as usize), args.seed.map(Value::Str).as_ref())
}

fn shuffle(args: Shuffle, _: &Ctx) -> Result<Value> {
    sample(&args.value, None, args.seed.map(Value::Str).as_ref())
}

fn hash(args: Hash, _: &Ctx) -> Result<Value> {
    hex_digest(&args.algorithm, &args.value.0)
}

fn str_encode(args: StrEncode, _: &Ctx) -> Result<String> {
    Ok(STANDARD.encode(args.value.0))
}
