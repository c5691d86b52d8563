//! `hashutil.*`: hashes, signatures and base64.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};

use crate::engine::{Ctx, Entry, FromArgument, Function, args};
use crate::host::{Follow, Ownership};
use crate::render::salt_filters::digests::{base64_lines, from_base64, hex_digest, sign};
use crate::value::{Error, Result, Value};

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

/// The functions of one argument.
macro_rules! conversions {
    ($($doc:literal $type:ident as $($name:literal)|+ => $convert:expr,)*) => {
        pub const FUNCTIONS: &[Entry] = &[
            $(Entry::of::<$type>(),)*
            Entry::of::<Digest>(),
            Entry::of::<DigestFile>(),
            Entry::of::<EncodeFile>(),
            Entry::of::<DecodeFile>(),
            Entry::of::<GithubSignature>(),
            Entry::of::<HmacCompute>(),
            Entry::of::<HmacSignature>(),
        ];
        $(
            args! {
                #[doc = $doc]
                struct $type as $($name)|+, Reads {
                    /// The text.
                    instr: Data,
                }
            }

            impl Function for $type {
                type Output = Value;

                fn call(self, _: &Ctx) -> Result<Value> {
                    let convert: fn(&[u8]) -> Result<Value> = $convert;
                    convert(&self.instr.0)
                }
            }
        )*
    };
}

conversions! {
    " Return a text's MD5 hash." Md5 as "hashutil.md5_digest" => |data| hex_digest("md5", data),
    " Return a text's SHA-256 hash." Sha256 as "hashutil.sha256_digest" => |data| hex_digest("sha256", data),
    " Return a text's SHA-512 hash." Sha512 as "hashutil.sha512_digest" => |data| hex_digest("sha512", data),
    " Encode as one line of base64." Encode as "hashutil.base64_b64encode" => |data| Ok(STANDARD.encode(data).into()),
    " Encode as lines of base64." EncodeLines as "hashutil.base64_encodestring" => |data| Ok(base64_lines(data).into()),
    " Decode base64." Decode as "hashutil.base64_b64decode" | "hashutil.base64_decodestring" => from_base64,
}

args! {
    /// Return a text's hash.
    struct Digest as "hashutil.digest", Reads {
        /// The text.
        instr: Data,
        /// The algorithm, such as `sha256`.
        checksum: String = "md5",
    }

    /// Return a file's hash.
    struct DigestFile as "hashutil.digest_file", Reads {
        /// The file.
        infile: PathBuf,
        /// The algorithm, such as `sha256`.
        checksum: String = "md5",
    }

    /// Encode a file as lines of base64.
    struct EncodeFile as "hashutil.base64_encodefile", Reads {
        /// The file.
        fname: PathBuf,
    }

    /// Decode base64 into a file.
    struct DecodeFile as "hashutil.base64_decodefile" {
        /// The base64.
        instr: Data,
        /// The file.
        outfile: PathBuf,
    }

    /// Check the signature of a GitHub webhook.
    struct GithubSignature as "hashutil.github_signature", Reads {
        /// The request's body.
        string: Data,
        /// The key.
        shared_secret: Data,
        /// `sha1=` or `sha256=`, and the signature in hex.
        challenge_hmac: String,
    }

    /// Return a text's HMAC-SHA256 in hex.
    struct HmacCompute as "hashutil.hmac_compute", Reads {
        /// The text.
        string: Data,
        /// The key.
        shared_secret: Data,
    }

    /// Check a text's HMAC-SHA256.
    struct HmacSignature as "hashutil.hmac_signature", Reads {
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

impl Function for DecodeFile {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let content = decoded(&self.instr.0)?;
        cx.host().write_file(&self.outfile, Follow::Trusted, Ownership::default(), &content).map(|()| true)
    }
}

impl Function for GithubSignature {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        fn verify<M: Mac + KeyInit>(given: &GithubSignature, digits: &str) -> bool {
            let (Ok(mac), Ok(signature)) = (M::new_from_slice(&given.shared_secret.0), hex::decode(digits)) else {
                return false;
            };
            mac.chain_update(&given.string.0).verify_slice(&signature).is_ok()
        }
        match self.challenge_hmac.split_once('=') {
            Some(("sha1", digits)) => Ok(verify::<Hmac<sha1::Sha1>>(&self, digits)),
            Some(("sha256", digits)) => Ok(verify::<Hmac<sha2::Sha256>>(&self, digits)),
            _ => Err(Error::invocation("The signature must start with sha1= or sha256=")),
        }
    }
}

impl Function for Digest {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        hex_digest(&self.checksum, &self.instr.0)
    }
}

impl Function for DigestFile {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        hex_digest(&self.checksum, &content(cx, &self.infile)?)
    }
}

impl Function for EncodeFile {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        Ok(base64_lines(&content(cx, &self.fname)?))
    }
}

impl Function for HmacCompute {
    type Output = String;

    fn call(self, _: &Ctx) -> Result<String> {
        Ok(hex::encode(sign(&self.string.0, &self.shared_secret.0)))
    }
}

impl Function for HmacSignature {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        Ok(STANDARD.encode(sign(&self.string.0, &self.shared_secret.0)) == self.challenge_hmac)
    }
}
