//! `hashutil.*`: hashes, signatures and base64.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};

use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, FromArgument, functions};
use crate::host::{Follow, Ownership};
use crate::render::salt_filters::digests::{base64_lines, from_base64, hex_digest, sign};

/// Text or binary data.
pub struct Data(pub Vec<u8>);

impl FromArgument for Data {
    const KIND: &'static str = String::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        match value {
            Value::Bytes(bytes) => Ok(Self(bytes)),
            other => String::from_argument(other, spelling).map(|text| Self(text.into())),
        }
    }
}

functions! {
    struct Text {
        /// The text.
        instr: Data,
    }

    /// Return a text's MD5 hash.
    struct Md5 as "hashutil.md5_digest", Reads => md5 { text: Text }

    /// Return a text's SHA-256 hash.
    struct Sha256 as "hashutil.sha256_digest", Reads => sha256 { text: Text }

    /// Return a text's SHA-512 hash.
    struct Sha512 as "hashutil.sha512_digest", Reads => sha512 { text: Text }

    /// Encode as one line of base64.
    struct Encode as "hashutil.base64_b64encode", Reads => encode { text: Text }

    /// Encode as lines of base64.
    struct EncodeLines as "hashutil.base64_encodestring", Reads => encode_lines { text: Text }

    /// Decode base64.
    struct Decode as "hashutil.base64_b64decode" | "hashutil.base64_decodestring", Reads => decode { text: Text }

    /// Return a text's hash.
    struct Digest as "hashutil.digest", Reads => digest {
        /// The text.
        instr: Data,
        /// The algorithm, such as `sha256`.
        checksum: String = "md5",
    }

    /// Return a file's hash.
    struct DigestFile as "hashutil.digest_file", Reads => digest_file {
        /// The file.
        infile: PathBuf,
        /// The algorithm, such as `sha256`.
        checksum: String = "md5",
    }

    /// Encode a file as lines of base64.
    struct EncodeFile as "hashutil.base64_encodefile", Reads => encode_file {
        /// The file.
        fname: PathBuf,
    }

    /// Decode base64 into a file.
    struct DecodeFile as "hashutil.base64_decodefile" => decode_file {
        /// The base64.
        instr: Data,
        /// The file.
        outfile: PathBuf,
    }

    /// Check the signature of a GitHub webhook.
    struct GithubSignature as "hashutil.github_signature", Reads => github_signature {
        /// The request's body.
        string: Data,
        /// The key.
        shared_secret: Data,
        /// `sha1=` or `sha256=`, and the signature in hex.
        challenge_hmac: String,
    }

    /// Return a text's HMAC-SHA256 in hex.
    struct HmacCompute as "hashutil.hmac_compute", Reads => hmac_compute {
        /// The text.
        string: Data,
        /// The key.
        shared_secret: Data,
    }

    /// Check a text's HMAC-SHA256.
    struct HmacSignature as "hashutil.hmac_signature", Reads => hmac_signature {
        /// The text.
        string: Data,
        /// The key.
        shared_secret: Data,
        /// The signature, in base64.
        challenge_hmac: String,
    }
}

fn content(cx: &Ctx, path: &Path) -> Result<Vec<u8>> {
    cx.host().read(path)?.ok_or_else(|| Error::execution(format!("File path '{}' not found.", path.display())))
}

pub fn decoded(base64: &[u8]) -> Result<Vec<u8>> {
    Ok(match from_base64(base64)? {
        Value::Bytes(bytes) => bytes,
        text => text.to_string().into(),
    })
}

fn md5(args: Md5, _: &Ctx) -> Result<Value> {
    hex_digest("md5", &args.text.instr.0)
}

fn sha256(args: Sha256, _: &Ctx) -> Result<Value> {
    hex_digest("sha256", &args.text.instr.0)
}

fn sha512(args: Sha512, _: &Ctx) -> Result<Value> {
    hex_digest("sha512", &args.text.instr.0)
}

fn encode(args: Encode, _: &Ctx) -> Result<String> {
    Ok(STANDARD.encode(&args.text.instr.0))
}

fn encode_lines(args: EncodeLines, _: &Ctx) -> Result<String> {
    Ok(base64_lines(&args.text.instr.0))
}

fn decode(args: Decode, _: &Ctx) -> Result<Value> {
    from_base64(&args.text.instr.0)
}

fn decode_file(args: DecodeFile, cx: &Ctx) -> Result<bool> {
    let content = decoded(&args.instr.0)?;
    cx.host().write_file(&args.outfile, Follow::Trusted, Ownership::default(), &content).map(|()| true)
}

fn github_signature(args: GithubSignature, _: &Ctx) -> Result<bool> {
    fn verify<M: Mac + KeyInit>(given: &GithubSignature, digits: &str) -> bool {
        let (Ok(mac), Ok(signature)) = (M::new_from_slice(&given.shared_secret.0), hex::decode(digits)) else {
            return false;
        };
        mac.chain_update(&given.string.0).verify_slice(&signature).is_ok()
    }
    match args.challenge_hmac.split_once('=') {
        Some(("sha1", digits)) => Ok(verify::<Hmac<sha1::Sha1>>(&args, digits)),
        Some(("sha256", digits)) => Ok(verify::<Hmac<sha2::Sha256>>(&args, digits)),
        _ => Err(Error::invocation("The signature must start with sha1= or sha256=")),
    }
}

fn digest(args: Digest, _: &Ctx) -> Result<Value> {
    hex_digest(&args.checksum, &args.instr.0)
}

fn digest_file(args: DigestFile, cx: &Ctx) -> Result<Value> {
    hex_digest(&args.checksum, &content(cx, &args.infile)?)
}

fn encode_file(args: EncodeFile, cx: &Ctx) -> Result<String> {
    Ok(base64_lines(&content(cx, &args.fname)?))
}

fn hmac_compute(args: HmacCompute, _: &Ctx) -> Result<String> {
    Ok(hex::encode(sign(&args.string.0, &args.shared_secret.0)))
}

fn hmac_signature(args: HmacSignature, _: &Ctx) -> Result<bool> {
    Ok(STANDARD.encode(sign(&args.string.0, &args.shared_secret.0)) == args.challenge_hmac)
}
