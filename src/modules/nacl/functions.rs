//! `nacl.*`: keys and messages.

use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Unsupported, functions};
use crate::render::nacl::Keys;

functions! {
    /// Return a new secret key and its public key.
    struct Generate as "nacl.keygen", Reads => generate {
        _sk_file: Unsupported = None,
        _pk_file: Unsupported = None,
    }

    /// Encrypt text. In a file with the nacl renderer, write the result as `NACL[...]`.
    struct Encrypt as "nacl.enc", Reads => encrypt {
        /// The text.
        data: String,
        keys: Overrides,
    }

    /// Decrypt what `nacl.enc` made.
    struct Decrypt as "nacl.dec", Reads => decrypt {
        /// The message.
        data: String,
        keys: Overrides,
    }

    struct Overrides {
        /// `sealedbox` or `secretbox`. This and the keys are by default as in the setting `nacl.config`.
        box_type: Option<String> = None,
        /// The secret key.
        sk: Option<String> = None,
        /// Its file.
        sk_file: Option<String> = None,
        /// The public key.
        pk: Option<String> = None,
        /// Its file.
        pk_file: Option<String> = None,
    }
}

impl Overrides {
    fn keys(self, cx: &Ctx) -> Keys {
        let Self { box_type, sk, sk_file, pk, pk_file } = self;
        Keys::new(
            cx.opts,
            map! { "box_type" => box_type, "sk" => sk, "sk_file" => sk_file, "pk" => pk, "pk_file" => pk_file },
        )
    }
}

fn generate(_: Generate, _: &Ctx) -> Result<Map> {
    Keys::generate().map(|[secret, public]| map! { "sk" => secret, "pk" => public })
}

fn encrypt(args: Encrypt, cx: &Ctx) -> Result<String> {
    args.keys.keys(cx).encrypt(args.data.as_bytes())
}

fn decrypt(args: Decrypt, cx: &Ctx) -> Result<Value> {
    args.keys.keys(cx).decrypt(&args.data, &cx.secrets)
}
