//! Hashes, signatures and base64.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::call::{bytes, fault};
use super::{Table, table};
use crate::base::{Result, Value};
use crate::pki::HashType;

pub const FILTERS: Table = table! {
    "md5"() => |call| hex_digest("md5", bytes(call.value)?),
    "sha1"() => |call| hex_digest("sha1", bytes(call.value)?),
    "sha256"() => |call| hex_digest("sha256", bytes(call.value)?),
    "sha512"() => |call| hex_digest("sha512", bytes(call.value)?),
    "base64_encode"() => |call| Ok(STANDARD.encode(bytes(call.value)?).into()),
    "base64_decode"() => |call| from_base64(bytes(call.value)?),
    "hmac"("shared_secret", "challenge_hmac") => |call| {
        let signature = sign(bytes(call.value)?, bytes(call.required("shared_secret")?)?);
        Ok((STANDARD.encode(signature).as_bytes() == bytes(call.required("challenge_hmac")?)?).into())
    },
    "hmac_compute"("shared_secret") => |call| {
        Ok(hex::encode(sign(bytes(call.value)?, bytes(call.required("shared_secret")?)?)).into())
    },
    "uuid"() => |call| Ok(uuid(bytes(call.value)?).into()),
};

pub fn hex_digest(algorithm: &str, data: &[u8]) -> Result<Value> {
    Ok(hex::encode(HashType::from_name(algorithm)?.digest(data)).into())
}

/// HMAC with SHA-256.
pub fn sign(message: &[u8], key: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

/// In lines of 76 characters.
pub fn base64_lines(data: &[u8]) -> String {
    data.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect()
}

/// As Python does, this passes over characters that are not base64. The result is text if it can be.
pub fn from_base64(encoded: &[u8]) -> Result<Value> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let mut kept = Vec::new();
    for byte in encoded {
        match byte {
            b'=' if kept.len() % 4 < 2 => continue,
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' | b'=' => kept.push(*byte),
            _ => continue,
        }
        if *byte == b'=' && kept.len() % 4 == 0 {
            break;
        }
    }
    let decoded = LENIENT.decode(kept).map_err(|_| fault("the text is not base64, or its padding is missing"))?;
    Ok(String::from_utf8(decoded).map_or_else(|bad| Value::Bytes(bad.into_bytes()), Value::Str))
}

/// Version 5, in Salt's namespace.
fn uuid(name: &[u8]) -> String {
    const NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

    let mut id = Sha1::new().chain_update(NAMESPACE.to_be_bytes()).chain_update(name).finalize();
    id[6] = id[6] & 0x0f | 0x50;
    id[8] = id[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&id[part])).join("-")
}
