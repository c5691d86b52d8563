//! `ssh_pki.*`

use super::system::certificate::{Certificate, load_public_key};
use super::system::issuing::{Options, SERVICE, Signer, seconds};
use super::system::keys::{self, PrivateKey};
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::{Ctx, Keywords, Probe, functions};
use crate::host::{Follow, Ownership};
use crate::modules::common::Given;
use crate::modules::signing::RemoteRequest;
use crate::modules::x509::system::time;

functions! {
    struct Output {
        /// Write it to this file.
        path: Option<String> = None,
        /// Replace a file that is there.
        overwrite: bool = false,
        /// Return bytes.
        raw: bool = false,
    }

    /// Make a private key.
    struct CreatePrivateKey as "ssh_pki.create_private_key" => create_private_key {
        /// `rsa`, `ec` or `ed25519`.
        algo: String = "rsa",
        /// Its bits.
        keysize: Option<u32> = None,
        /// Encrypts it.
        passphrase: Given<String> = None,
        output: Output,
        /// The public key's file has this after `path`.
        pubkey_suffix: Given<String> = ".pub",
    }

    /// Return a private key under another passphrase, or none.
    struct EncodePrivateKey as "ssh_pki.encode_private_key" => encode_private_key {
        /// The key, or its file.
        private_key: Value,
        /// Its present passphrase.
        private_key_passphrase: Given<String> = None,
        /// The new one.
        passphrase: Given<String> = None,
        /// Return bytes.
        raw: bool = false,
    }

    /// Make a certificate.
    struct CreateCertificate as "ssh_pki.create_certificate" => create_certificate {
        signer: Signer,
        output: Output,
        /// Those of `ssh_pki.certificate_managed`.
        options: Keywords,
    }

    struct OfCertificate {
        /// The certificate, or its file.
        certificate: Value,
    }

    /// Describe a certificate.
    struct ReadCertificate as "ssh_pki.read_certificate", Reads => read_certificate { of: OfCertificate }

    /// Tell whether a certificate expires within some time.
    struct Expires as "ssh_pki.expires", Reads => expires {
        of: OfCertificate,
        /// Seconds, or a span such as `12h`.
        ttl: Value = 0,
    }

    /// Return the public key of a private key or a certificate.
    struct GetPublicKey as "ssh_pki.get_public_key", Reads => get_public_key {
        /// That, or its file.
        key: Value,
        /// Its passphrase.
        passphrase: Given<String> = None,
    }

    /// Return a key's bits.
    struct GetKeySize as "ssh_pki.get_private_key_size", Reads => get_key_size {
        /// The key, or its file.
        private_key: Value,
        /// Its passphrase.
        passphrase: Given<String> = None,
    }

    /// Tell whether a private key belongs to a public one.
    struct VerifyPrivateKey as "ssh_pki.verify_private_key", Reads => verify_private_key {
        /// The key, or its file.
        private_key: Value,
        /// Anything that holds a public key.
        public_key: Value,
        /// The private key's passphrase.
        passphrase: Given<String> = None,
    }

    /// Tell whether a key has signed a certificate.
    struct VerifySignature as "ssh_pki.verify_signature", Reads => verify_signature {
        of: OfCertificate,
        /// Anything that holds that key.
        signing_pub_key: Value,
        /// Its passphrase.
        signing_pub_key_passphrase: Given<String> = None,
    }

    /// Return a signing policy. That of a `ca_server` has no private key.
    struct GetSigningPolicy as "ssh_pki.get_signing_policy", Reads => get_signing_policy {
        /// Its name.
        signing_policy: Option<String>,
        /// The host that has it.
        ca_server: Option<String> = None,
    }

    /// Sign for another host, which has named this one as its `ca_server`.
    struct SignRemote as "ssh_pki.sign_remote_certificate" => sign_remote { request: RemoteRequest }
}

fn returned(bytes: Vec<u8>, is_raw: bool) -> Value {
    if is_raw { Value::Bytes(bytes) } else { text::lossy(bytes).into() }
}

impl Output {
    fn path(&self, cx: &Ctx) -> Result<Option<&str>> {
        match self.path.as_deref() {
            Some(path) if !self.overwrite && cx.host().exists(path) => {
                Err(Error::execution(format!("The file at {path} exists and overwrite was set to false")))
            }
            path => Ok(path),
        }
    }
}

fn create_private_key(args: CreatePrivateKey, cx: &Ctx) -> Result<Value> {
    let (path, (private, public)) =
        (args.output.path(cx)?, keys::generate(&args.algo, args.keysize, args.passphrase.0.as_deref())?);
    let Some(path) = path else {
        let private = returned(private, args.output.raw);
        return Ok(if args.output.raw {
            private
        } else {
            map! { "private_key" => private, "public_key" => public }.into()
        });
    };
    cx.host().write_file(
        path.as_ref(),
        Follow::Trusted,
        Ownership { mode: Some(0o600), ..Ownership::default() },
        &private,
    )?;
    if let Some(suffix) = args.pubkey_suffix.0 {
        cx.host().write_file(
            format!("{path}{suffix}").as_ref(),
            Follow::Trusted,
            Ownership::default(),
            public.as_bytes(),
        )?;
    }
    Ok(format!("Private key written to {path}").into())
}

fn encode_private_key(args: EncodePrivateKey, _: &Ctx) -> Result<Value> {
    let key = PrivateKey::load(&args.private_key, args.private_key_passphrase.0.as_deref())?;
    Ok(returned(key.encode(args.passphrase.0.as_deref())?, args.raw))
}

fn create_certificate(args: CreateCertificate, cx: &Ctx) -> Result<Value> {
    let (path, line) = (args.output.path(cx)?, args.signer.issue(cx, Options::new(args.options.into_map())?)?.line);
    let Some(path) = path else { return Ok(returned(line.into(), args.output.raw)) };
    cx.host().write_file(path.as_ref(), Follow::Trusted, Ownership::default(), line.as_bytes())?;
    Ok(format!("Certificate written to {path}").into())
}

fn read_certificate(args: ReadCertificate, _: &Ctx) -> Result<Map> {
    Ok(Certificate::load(&args.of.certificate)?.describe())
}

fn expires(args: Expires, _: &Ctx) -> Result<bool> {
    Ok(Certificate::load(&args.of.certificate)?.body.not_after <= time::now().saturating_add(seconds(&args.ttl)?))
}

fn get_public_key(args: GetPublicKey, _: &Ctx) -> Result<String> {
    Ok(load_public_key(&args.key, args.passphrase.0.as_deref())?.text())
}

fn get_key_size(args: GetKeySize, _: &Ctx) -> Result<Option<u32>> {
    Ok(PrivateKey::load(&args.private_key, args.passphrase.0.as_deref())?.public.size())
}

fn verify_private_key(args: VerifyPrivateKey, _: &Ctx) -> Result<bool> {
    Ok(PrivateKey::load(&args.private_key, args.passphrase.0.as_deref())?.public
        == load_public_key(&args.public_key, None)?)
}

fn verify_signature(args: VerifySignature, _: &Ctx) -> Result<bool> {
    let key = load_public_key(&args.signing_pub_key, args.signing_pub_key_passphrase.0.as_deref())?;
    Certificate::load(&args.of.certificate)?.is_signed_by(&key)
}

fn get_signing_policy(GetSigningPolicy { signing_policy, ca_server }: GetSigningPolicy, cx: &Ctx) -> Result<Map> {
    Signer { ca_server, signing_policy }.policy(&Probe::new(cx))
}

fn sign_remote(args: SignRemote, cx: &Ctx) -> Result<Map> {
    let publish = |policy: &mut Map| {
        let key = Options::new(Map::new())?.under(policy)?.signing_key()?;
        policy.insert("signing_public_key".into(), key.public.text().into());
        Ok(())
    };
    let sign = |policy, options| Ok(Options::new(options)?.under(&policy)?.issue(cx.host())?.line.into());
    Ok(SERVICE.answer(cx, args.request, publish, sign))
}
