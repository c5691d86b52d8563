//! Functions that make a document, or encode one anew.

use std::path::PathBuf;

use base64::Engine;

use crate::base::{Error, Map, Result, Value, text};
use crate::engine::{Ctx, Ignored, Keywords, Probe, functions};
use crate::host::{Follow, Ownership};
use crate::modules::common::Given;
use crate::modules::signing::RemoteRequest;
use crate::modules::x509::system::containers::{Packaging, Pkcs12, load_certificate};
use crate::modules::x509::system::crl::{self, Crl, Specification};
use crate::modules::x509::system::issuing::{SERVICE, Signer};
use crate::modules::x509::system::keys::{Encoding, PrivateKey};
use crate::modules::x509::system::pem;
use crate::modules::x509::system::policy::{Options, present_name};
use crate::modules::x509::system::request::{self, Request};

functions! {
    struct Output {
        /// Write it to this file.
        path: Option<PathBuf> = None,
        /// Return bytes. Otherwise what is not PEM is returned in base64.
        raw: bool = false,
    }

    /// Make a private key.
    struct CreatePrivateKey as "x509.create_private_key" => create_private_key {
        /// `rsa`, `ec`, `ed25519` or `ed448`.
        algo: String = "rsa",
        /// Its bits: for `rsa` 2048, 3072 or 4096, and for `ec` 256, 384 or 521.
        keysize: Option<u32> = None,
        /// Encrypts it.
        passphrase: Given<String> = None,
        /// `pem`, `der` or `pkcs12`.
        encoding: String = "pem",
        /// Encrypt PKCS#12 with the weak ciphers that old readers need.
        pkcs12_encryption_compat: bool = false,
        output: Output,
        /// The older name of `keysize`.
        bits: Option<u32> = None,
        _cipher: Ignored = None,
        _verbose: Ignored = None,
        _text: Ignored = None,
    }

    /// Return a private key in another encoding, or under another passphrase.
    struct EncodePrivateKey as "x509.encode_private_key" => encode_private_key {
        /// The key, or its file.
        private_key: Value,
        /// `pem`, `der` or `pkcs12`.
        encoding: String = "pem",
        /// The new passphrase.
        passphrase: Given<String> = None,
        /// The present one.
        private_key_passphrase: Given<String> = None,
        /// Encrypt PKCS#12 with the weak ciphers that old readers need.
        pkcs12_encryption_compat: bool = false,
        /// Return bytes.
        raw: bool = false,
    }

    /// Make a certificate.
    struct CreateCertificate as "x509.create_certificate" => create_certificate {
        signer: Signer,
        packaging: Packaging,
        pkcs12: Pkcs12,
        output: Output,
        /// If false, leave a file at `path` alone.
        overwrite: bool = true,
        /// Those of `x509.certificate_managed`.
        options: Keywords,
    }

    /// Return a certificate in another encoding.
    struct EncodeCertificate as "x509.encode_certificate", Reads => encode_certificate {
        /// The certificate, or its file.
        certificate: Value,
        packaging: Packaging,
        /// Its key, for PKCS#12.
        private_key: Given<Value> = None,
        /// That key's passphrase.
        private_key_passphrase: Given<String> = None,
        pkcs12: Pkcs12,
        /// Return bytes.
        raw: bool = false,
    }

    /// Make a certificate signing request.
    struct CreateCsr as "x509.create_csr" => create_csr {
        /// The key, or its file.
        private_key: Value,
        /// Its passphrase.
        private_key_passphrase: Given<String> = None,
        /// The signature's hash.
        digest: Option<String> = None,
        /// `pem` or `der`.
        encoding: String = "pem",
        output: Output,
        /// The subject and extensions, as for a certificate.
        options: Keywords,
    }

    struct Form {
        /// `pem` or `der`.
        encoding: String = "pem",
        /// Return bytes.
        raw: bool = false,
    }

    /// Return a request in another encoding.
    struct EncodeCsr as "x509.encode_csr", Reads => encode_csr {
        /// The request, or its file.
        csr: Value,
        form: Form,
    }

    /// Make a certificate revocation list.
    struct CreateCrl as "x509.create_crl" => create_crl { specification: Specification, output: Output }

    /// Return a revocation list in another encoding.
    struct EncodeCrl as "x509.encode_crl", Reads => encode_crl {
        /// The list, or its file.
        crl: Value,
        form: Form,
    }

    /// Write a PEM block to a file that only its owner may read.
    struct WritePem as "x509.write_pem" => write_pem {
        /// The block, or its file.
        text: Value,
        /// The file.
        path: PathBuf,
        /// If false, a certificate's file keeps its private key and DH parameters.
        overwrite: bool = true,
        /// The block's label, such as `CERTIFICATE`.
        pem_type: Option<String> = None,
    }

    /// Return a signing policy. That of a `ca_server` has no keys.
    struct GetSigningPolicy as "x509.get_signing_policy", Reads => get_signing_policy {
        /// Its name.
        signing_policy: Option<String>,
        /// The host that has it.
        ca_server: Option<String> = None,
    }

    /// Sign for another host, which has named this one as its `ca_server`.
    struct SignRemote as "x509.sign_remote_certificate" => sign_remote { request: RemoteRequest }
}

fn returned(bytes: Vec<u8>, is_raw: bool) -> Value {
    match (is_raw, bytes.starts_with(b"-----BEGIN")) {
        (true, _) => Value::Bytes(bytes),
        (_, true) => text::lossy(bytes).into(),
        _ => base64::engine::general_purpose::STANDARD.encode(bytes).into(),
    }
}

/// A new file is private, and one that exists keeps its mode unless it gets a key.
fn write(cx: &Ctx, path: &std::path::Path, bytes: &[u8], has_key: bool) -> Result<()> {
    let kept = cx.host().info(path, true)?.map(|info| Ownership::of(&info)).and_then(|it| it.mode);
    let mode = kept.map_or(0o600, |mode| if has_key { mode & !0o007 } else { mode });
    cx.host().write_file(path, Follow::Trusted, Ownership { mode: Some(mode), ..Ownership::default() }, bytes)
}

impl Output {
    fn deliver(self, cx: &Ctx, noun: &str, bytes: Vec<u8>) -> Result<Value> {
        self.deliver_with(cx, noun, bytes, false)
    }

    fn deliver_with(self, cx: &Ctx, noun: &str, bytes: Vec<u8>, has_key: bool) -> Result<Value> {
        let Some(path) = self.path else { return Ok(returned(bytes, self.raw)) };
        write(cx, &path, &bytes, noun == "Private key" || has_key)?;
        let noun = if pem::is_pem(&bytes) && !bytes.starts_with(b"-----BEGIN PKCS7") { "PEM" } else { noun };
        Ok(format!("{noun} written to {}", path.display()).into())
    }
}

fn create_private_key(args: CreatePrivateKey, cx: &Ctx) -> Result<Value> {
    let encoding = Encoding::named(&args.encoding, Encoding::OF_KEYS)?;
    let key = PrivateKey::generate(&args.algo, args.bits.or(args.keysize))?;
    args.output.deliver(
        cx,
        "Private key",
        key.encode(encoding, args.passphrase.0.as_deref(), args.pkcs12_encryption_compat)?,
    )
}

fn encode_private_key(args: EncodePrivateKey, _: &Ctx) -> Result<Value> {
    let encoding = Encoding::named(&args.encoding, Encoding::OF_KEYS)?;
    let key = PrivateKey::load(&args.private_key, args.private_key_passphrase.0.as_deref())?;
    Ok(returned(key.encode(encoding, args.passphrase.0.as_deref(), args.pkcs12_encryption_compat)?, args.raw))
}

fn create_certificate(args: CreateCertificate, cx: &Ctx) -> Result<Value> {
    let options = args.packaging.encoding().and_then(|_| Options::new(&args.options.into_map()))?;
    if let Some(path) = args.output.path.as_ref().filter(|path| !args.overwrite && cx.host().is_file(path)) {
        return Ok(format!("The file at {} exists and overwrite was set to false", path.display()).into());
    }
    let key = || args.signer.own_key(&Probe::new(cx), &options);
    let bytes = args.packaging.pack(args.signer.issue(cx, &options)?, &args.pkcs12, &key)?;
    args.output.deliver_with(cx, "Certificate", bytes, args.packaging.encoding()? == Encoding::Pkcs12)
}

fn encode_certificate(args: EncodeCertificate, _: &Ctx) -> Result<Value> {
    if args.private_key.0.is_some() && args.packaging.encoding()? != Encoding::Pkcs12 {
        return Err(Error::invocation("Embedding private keys is only supported for pkcs12 encoding"));
    }
    let key = || {
        args.private_key
            .0
            .as_ref()
            .map(|key| PrivateKey::load(key, args.private_key_passphrase.0.as_deref()))
            .transpose()
    };
    Ok(returned(args.packaging.pack(load_certificate(&args.certificate)?, &args.pkcs12, &key)?, args.raw))
}

fn create_csr(args: CreateCsr, cx: &Ctx) -> Result<Value> {
    let encoding = Encoding::named(&args.encoding, Encoding::OF_REQUESTS)?;
    let options = Options::new(&args.options.into_map().with("digest", args.digest.into()))?;
    let key = PrivateKey::load(&args.private_key, args.private_key_passphrase.0.as_deref())?;
    args.output.deliver(cx, "CSR", encoding.wrap(request::LABEL, &Request::make(&options, &key)?.der))
}

impl Form {
    fn of(&self, label: &str, der: &[u8]) -> Result<Value> {
        Ok(returned(Encoding::named(&self.encoding, Encoding::OF_REQUESTS)?.wrap(label, der), self.raw))
    }
}

fn encode_csr(args: EncodeCsr, _: &Ctx) -> Result<Value> {
    args.form.of(request::LABEL, &Request::load(&args.csr)?.signed.der)
}

fn create_crl(CreateCrl { specification, output }: CreateCrl, cx: &Ctx) -> Result<Value> {
    let (encoding, (body, key)) =
        (Encoding::named(&specification.encoding, Encoding::OF_REQUESTS)?, specification.build(1)?);
    output.deliver(cx, "CRL", encoding.wrap(crl::LABEL, &body.sign(&key, &specification.digest, None)?.der))
}

fn encode_crl(args: EncodeCrl, _: &Ctx) -> Result<Value> {
    args.form.of(crl::LABEL, &Crl::load(&args.crl)?.signed.der)
}

fn write_pem(args: WritePem, cx: &Ctx) -> Result<String> {
    let mut text = pem::entry(&args.text, args.pem_type.as_deref())?;
    if !args.overwrite && args.pem_type.as_deref() == Some("CERTIFICATE") {
        let old = pem::blocks(&cx.host().read(&args.path)?.unwrap_or_default());
        let kept =
            |label| old.iter().find(|block| block.label.ends_with(label)).map(pem::Block::text).unwrap_or_default();
        text = [kept("PRIVATE KEY"), text, kept("DH PARAMETERS")].concat();
    }
    write(cx, &args.path, text.as_bytes(), text.contains("PRIVATE KEY"))?;
    Ok(format!("PEM written to {}", args.path.display()))
}

fn get_signing_policy(GetSigningPolicy { signing_policy, ca_server }: GetSigningPolicy, cx: &Ctx) -> Result<Map> {
    let policy = Signer { ca_server, signing_policy }.policy(&Probe::new(cx))?;
    Ok(policy.into_iter().map(|(name, value)| (present_name(&name.to_string()).into(), value)).collect())
}

fn sign_remote(args: SignRemote, cx: &Ctx) -> Result<Map> {
    let publish = |policy: &mut Map| {
        policy
            .get_mut("signing_cert")
            .into_iter()
            .try_for_each(|it| load_certificate(it).map(|loaded| *it = loaded.pem().into()))
    };
    let sign = |policy, options| Ok(Options::new(&options)?.under(&policy)?.issue(cx.host())?.pem().into());
    Ok(SERVICE.answer(cx, args.request, publish, sign))
}
