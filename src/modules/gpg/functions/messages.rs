//! Functions that sign, verify, encrypt and decrypt.

use std::path::PathBuf;

use super::{content, open, passphrase};
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, functions};
use crate::host::{Follow, Ownership, Tool};
use crate::modules::common::Given;
use crate::modules::gpg::system::Place;
use crate::modules::gpg::system::signatures::Signers;

functions! {
    struct Message {
        /// The text.
        text: Option<String> = None,
        /// A file, in place of it.
        filename: Option<PathBuf> = None,
        /// Write the result to this file.
        output: Option<PathBuf> = None,
        /// Unlock the key with the pillar's `gpg_passphrase`.
        use_passphrase: bool = false,
        place: Place,
    }

    /// Return a text with a signature around it.
    struct Sign as "gpg.sign" => sign {
        message: Message,
        /// The key that signs.
        keyid: Option<String> = None,
    }

    /// Encrypt a text.
    struct Encrypt as "gpg.encrypt" => encrypt {
        message: Message,
        /// The keys that can read it.
        recipients: OneOrMany<String>,
        /// `True`, or the key that signs it too.
        sign: Given<String> = None,
        /// Use keys that are not trusted.
        always_trust: bool = false,
        /// Return the result alone.
        bare: bool = false,
    }

    /// Decrypt a text.
    struct Decrypt as "gpg.decrypt" => decrypt {
        message: Message,
        /// Return the result alone.
        bare: bool = false,
    }

    /// Check a signature.
    struct Verify as "gpg.verify", Reads => verify {
        /// The signed text.
        text: Option<String> = None,
        /// A file, in place of it.
        filename: Option<PathBuf> = None,
        /// The file of a detached signature.
        signature: Option<PathBuf> = None,
        /// gpg's `--trust-model`.
        trustmodel: Option<String> = None,
        signers: Signers,
        place: Place,
    }
}

impl Message {
    fn run(&self, cx: &Ctx, mode: Option<u32>, with: impl FnOnce(Tool) -> Tool) -> Result<Value> {
        let (input, passphrase) =
            (content(cx, self.text.clone(), self.filename.as_deref())?, passphrase(cx, self.use_passphrase)?);
        let bytes = open(&self.place, cx)?
            .perform(cx.host(), passphrase.as_deref(), |gpg| with(gpg).stdin(input))?
            .checked()?;
        if let Some(path) = &self.output {
            cx.host().write_file(path, Follow::Trusted, Ownership { mode, ..Ownership::default() }, &bytes)?;
        }
        Ok(String::from_utf8(bytes).map_or_else(|error| Value::Bytes(error.into_bytes()), Into::into))
    }

    fn report(&self, result: Value, verb: &str, is_bare: bool) -> Value {
        let written =
            self.output.as_ref().map(|path| format!("{verb} data has been written to {}", path.display()).into());
        if is_bare { result } else { map! { "res" => true, "comment" => written.unwrap_or(result) }.into() }
    }
}

fn sign(args: Sign, cx: &Ctx) -> Result<Value> {
    args.message.run(cx, None, |gpg| gpg.option("--local-user", args.keyid.as_ref()).args(["--clearsign"]))
}

fn encrypt(args: Encrypt, cx: &Ctx) -> Result<Value> {
    let result = args.message.run(cx, None, |gpg| {
        let gpg = args.recipients.0.iter().fold(gpg, |gpg, recipient| gpg.args(["--recipient", recipient]));
        let gpg = gpg
            .option("--local-user", args.sign.0.as_ref().filter(|key| *key != "True"))
            .flag("--sign", args.sign.0.is_some());
        gpg.flag("--always-trust", args.always_trust).args(["--armor", "--encrypt"])
    })?;
    Ok(args.message.report(result, "Encrypted", args.bare))
}

fn decrypt(args: Decrypt, cx: &Ctx) -> Result<Value> {
    let result = args.message.run(cx, Some(0o600), |gpg| gpg.args(["--decrypt"]))?;
    if !cx.is_called_directly() {
        cx.secrets.add_all(&result);
    }
    Ok(args.message.report(result, "Decrypted", args.bare))
}

fn verify(args: Verify, cx: &Ctx) -> Result<Map> {
    let detached = args.signature.map(|path| content(cx, None, Some(&path))).transpose()?;
    let write = |sink: &mut dyn std::io::Write| {
        let copied = match (&args.text, &args.filename) {
            (Some(text), _) => sink.write_all(text.as_bytes()),
            (_, Some(path)) => std::io::copy(&mut cx.host().open_regular(path)?, sink).map(drop),
            _ => return Err(Error::invocation("filename or text must be passed.")),
        };
        copied.context(|| "cannot copy what is to be verified")
    };
    let report =
        args.signers.verify(&open(&args.place, cx)?, &write, detached.as_deref(), args.trustmodel.as_deref())?.report;
    Ok(if report["res"].is_truthy() || !cx.is_called_directly() { report } else { cx.failing(report) })
}
