//! Random choices. A seed gives the choices that it gives in Python, so a splayed cron job keeps its minute.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha512};

use super::call::{bytes, count, expected, fault, items, text, within_limit};
use super::digests::hex_digest;
use super::{Table, table};
use crate::base::value::python;
use crate::base::{Result, Value};

pub const FILTERS: Table = table! {
    "random_sample"("size", "seed") => |call| sample(call.value, Some(count(call.required("size")?)?), call.optional("seed")),
    "random_shuffle"("seed") => |call| sample(call.value, None, call.optional("seed")),
    "random_hash" | "rand_str"("hash_type") => |call| {
        let number = Random::System.below(count(call.value)? as u128 + 1)?;
        hex_digest(call.text_or("hash_type", "md5")?, number.to_string().as_bytes())
    },
    "random_str"() => |call| {
        let size = within_limit(count(call.value)?)?;
        Ok(STANDARD.encode(system_bytes(size)?)[..size].into())
    },
    "gen_mac"() => |call| {
        let octets: String = system_bytes(3)?.iter().map(|octet| format!(":{octet:02X}")).collect();
        Ok((text(call.value)?.to_owned() + &octets).into())
    },
};

const WORDS: usize = 624;

pub enum Random {
    System,
    /// The Mersenne Twister's words, and which is next.
    Seeded(Vec<u32>, usize),
}

fn system_bytes(count: usize) -> Result<Vec<u8>> {
    let mut random = vec![0; count];
    getrandom::fill(&mut random).map_err(|cause| fault(format!("no random numbers: {cause}")))?;
    Ok(random)
}

impl Random {
    /// Python's `random.Random(seed)`, except that without a seed its numbers are fit for secrets.
    pub fn new(seed: &Value) -> Result<Self> {
        let big_endian = match python::key_identity(seed) {
            Value::Null => return Ok(Self::System),
            Value::Int(number) => number.unsigned_abs().to_be_bytes().to_vec(),
            Value::Str(_) | Value::Bytes(_) => [bytes(seed)?, &Sha512::digest(bytes(seed)?)].concat(),
            _ => return Err(expected("text or a whole number as the seed", seed)),
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<_> = big_endian.rchunks(4).map(word).collect();
        key.truncate(key.iter().rposition(|word| *word != 0).unwrap_or(0) + 1);
        Ok(Self::Seeded(initial_words(&key), 0))
    }

    fn word(&mut self) -> Result<u32> {
        let Self::Seeded(words, next) = self else {
            return Ok(system_bytes(4)?.iter().fold(0, |word, byte| word << 8 | u32::from(*byte)));
        };
        let at = std::mem::replace(next, (*next + 1) % WORDS);
        let joined = words[at] & 0x8000_0000 | words[*next] & 0x7fff_ffff;
        words[at] = words[(at + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        let mut word = words[at] ^ words[at] >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        Ok(word ^ word >> 18)
    }

    /// A number from 0 up to, but not including, `end`.
    pub fn below(&mut self, end: u128) -> Result<u128> {
        let bits = end.checked_ilog2().ok_or_else(|| fault("there is nothing to choose from"))? + 1;
        loop {
            let mut number = 0;
            for shift in (0..bits).step_by(32) {
                number |= u128::from(self.word()? >> 32_u32.saturating_sub(bits - shift)) << shift;
            }
            if number < end {
                return Ok(number);
            }
        }
    }

    pub fn index(&mut self, length: usize) -> Result<usize> {
        self.below(length as u128).map(|index| index as usize)
    }
}

/// The twister's `init_by_array`.
fn initial_words(key: &[u32]) -> Vec<u32> {
    let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
    let mut words = vec![19_650_218_u32; WORDS];
    for at in 1..WORDS {
        words[at] = spread(words[at - 1], 1_812_433_253).wrapping_add(at as u32);
    }
    let keyed_rounds = WORDS.max(key.len());
    for round in 0..keyed_rounds + WORDS - 1 {
        let (at, part) = (1 + round % (WORDS - 1), round % key.len());
        words[at] = if round < keyed_rounds {
            (words[at] ^ spread(words[at - 1], 1_664_525)).wrapping_add(key[part]).wrapping_add(part as u32)
        } else {
            (words[at] ^ spread(words[at - 1], 1_566_083_941)).wrapping_sub(at as u32)
        };
        words[0] = words[WORDS - 1];
    }
    words[0] = 0x8000_0000;
    words
}

/// Python's `random.sample`, with the seed hashed as Salt does it. Without a size, it takes all the items.
pub fn sample(population: &Value, size: Option<usize>, seed: Option<&Value>) -> Result<Value> {
    let mut random = Random::new(&seed.map_or(Ok(Value::Null), |seed| hex_digest("sha512", bytes(seed)?))?)?;
    let mut pool = items(population)?.into_owned();
    let size = size.unwrap_or(pool.len());
    if size > pool.len() {
        return Err(fault(format!("cannot pick {size} of {} items", pool.len())));
    }
    // Python draws from a shrinking pool or draws again on a repeat, whichever takes it less memory.
    let set_size = 21 + if size > 5 { 4_usize.pow((size * 3 - 1).ilog(4) + 1) } else { 0 };
    if pool.len() <= set_size {
        return (0..size).map(|_| Ok(pool.swap_remove(random.index(pool.len())?))).collect();
    }
    let mut chosen = indexmap::IndexSet::new();
    while chosen.len() < size {
        chosen.insert(random.index(pool.len())?);
    }
    Ok(chosen.into_iter().map(|index| pool[index].clone()).collect())
}
