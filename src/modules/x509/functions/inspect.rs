//! Functions that read and check documents. Each takes the document itself, or its file.

use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, functions};
use crate::modules::common::Given;
use crate::modules::file::functions::paths::expand_glob;
use crate::modules::x509::system::containers::{load_certificate, load_public_key};
use crate::modules::x509::system::crl::Crl;
use crate::modules::x509::system::keys::PrivateKey;
use crate::modules::x509::system::request::Request;
use crate::modules::x509::system::{pem, time};

functions! {
    struct OfCertificate {
        /// The certificate, or its file.
        certificate: Value,
    }

    struct Files {
        /// A glob.
        glob_path: String,
    }

    /// Describe a certificate.
    struct ReadCertificate as "x509.read_certificate", Reads => read_certificate { of: OfCertificate }

    /// Describe the certificates in some files.
    struct ReadCertificates as "x509.read_certificates", Reads => read_certificates { files: Files }

    /// Describe a certificate signing request.
    struct ReadCsr as "x509.read_csr", Reads => read_csr {
        /// The request, or its file.
        csr: Value,
    }

    /// Describe a certificate revocation list.
    struct ReadCrl as "x509.read_crl", Reads => read_crl {
        /// The list, or its file.
        crl: Value,
    }

    /// Tell whether a certificate expires within some days.
    struct Expires as "x509.expires", Reads => expires {
        of: OfCertificate,
        /// How many.
        days: i64 = 0,
    }

    /// The same, with its common name.
    struct WillExpire as "x509.will_expire", Reads => will_expire { like: Expires }

    /// Tell whether a certificate has expired, with its common name.
    struct Expired as "x509.expired", Reads => expired { of: OfCertificate }

    /// Return the first PEM block, with its line breaks mended.
    struct GetPemEntry as "x509.get_pem_entry", Reads => get_pem_entry {
        /// The text, or its file.
        text: Value,
        /// A pattern for the block's label.
        pem_type: Option<String> = None,
    }

    /// The same for some files.
    struct GetPemEntries as "x509.get_pem_entries", Reads => get_pem_entries { files: Files }

    /// Return the public key of a private key, a certificate or a request.
    struct GetPublicKey as "x509.get_public_key", Reads => get_public_key {
        /// That, or its file.
        key: Value,
        /// Its passphrase.
        passphrase: Given<String> = None,
        _asObj: Ignored = None,
    }

    /// Return a key's bits.
    struct GetKeySize as "x509.get_private_key_size", Reads => get_key_size {
        /// The key, or its file.
        private_key: Value,
        /// Its passphrase.
        passphrase: Given<String> = None,
    }

    /// Tell whether a private key belongs to a public one.
    struct VerifyPrivateKey as "x509.verify_private_key", Reads => verify_private_key {
        /// The key, or its file.
        private_key: Value,
        /// Anything that holds a public key.
        public_key: Value,
        /// The private key's passphrase.
        passphrase: Given<String> = None,
    }

    /// Tell whether a key has signed a certificate.
    struct VerifySignature as "x509.verify_signature", Reads => verify_signature {
        of: OfCertificate,
        /// Anything that holds that key. Unless given, the certificate itself.
        signing_pub_key: Given<Value> = None,
        /// Its passphrase.
        signing_pub_key_passphrase: Given<String> = None,
    }

    /// Tell whether a certificate's key has signed a revocation list.
    struct VerifyCrl as "x509.verify_crl", Reads => verify_crl {
        /// The list, or its file.
        crl: Value,
        /// The certificate, or its file.
        cert: Value,
    }
}

impl Files {
    fn each(&self, cx: &Ctx, read: impl Fn(&Value) -> Result<Value>) -> Map {
        let files = expand_glob(cx.host(), "", &self.glob_path).into_iter().map(Value::from);
        files.filter_map(|path| read(&path).ok().map(|found| (path, found))).collect()
    }
}

fn read_certificate(args: ReadCertificate, _: &Ctx) -> Result<Map> {
    Ok(load_certificate(&args.of.certificate)?.describe())
}

fn read_certificates(args: ReadCertificates, cx: &Ctx) -> Result<Map> {
    Ok(args.files.each(cx, |path| Ok(load_certificate(path)?.describe().into())))
}

fn read_csr(args: ReadCsr, _: &Ctx) -> Result<Map> {
    Ok(Request::load(&args.csr)?.describe())
}

fn read_crl(args: ReadCrl, _: &Ctx) -> Result<Map> {
    Ok(Crl::load(&args.crl)?.describe())
}

fn expires(args: Expires, _: &Ctx) -> Result<bool> {
    Ok(load_certificate(&args.of.certificate)?.body.not_after <= time::in_days(args.days))
}

impl OfCertificate {
    fn expiry(&self, cx: &Ctx, mut report: Map, title: &str, days: i64) -> Result<Map> {
        let body = load_certificate(&self.certificate)?.body;
        let is_file = self.certificate.as_str().is_some_and(|path| cx.host().is_file(path.as_ref()));
        report.extend(is_file.then(|| ("path".into(), self.certificate.clone())));
        report.extend(body.subject.to_map().shift_remove("CN").map(|name| ("cn".into(), name)));
        Ok(report.with(title, (body.not_after <= time::in_days(days)).into()))
    }
}

fn will_expire(WillExpire { like }: WillExpire, cx: &Ctx) -> Result<Map> {
    like.of.expiry(cx, map! { "check_days" => like.days }, "will_expire", like.days)
}

fn expired(args: Expired, cx: &Ctx) -> Result<Map> {
    args.of.expiry(cx, Map::new(), "expired", 0)
}

fn get_pem_entry(args: GetPemEntry, _: &Ctx) -> Result<String> {
    pem::entry(&args.text, args.pem_type.as_deref())
}

fn get_pem_entries(args: GetPemEntries, cx: &Ctx) -> Result<Map> {
    Ok(args.files.each(cx, |path| pem::entry(path, None).map(Into::into)))
}

fn get_public_key(args: GetPublicKey, _: &Ctx) -> Result<String> {
    Ok(load_public_key(&args.key, args.passphrase.0.as_deref())?.pem())
}

fn get_key_size(args: GetKeySize, _: &Ctx) -> Result<Option<u32>> {
    Ok(PrivateKey::load(&args.private_key, args.passphrase.0.as_deref())?.public.size())
}

fn verify_private_key(args: VerifyPrivateKey, _: &Ctx) -> Result<bool> {
    Ok(PrivateKey::load(&args.private_key, args.passphrase.0.as_deref())?.public
        == load_public_key(&args.public_key, None)?)
}

fn verify_signature(args: VerifySignature, _: &Ctx) -> Result<bool> {
    let signer = args.signing_pub_key.0.as_ref().unwrap_or(&args.of.certificate);
    let key = load_public_key(signer, args.signing_pub_key_passphrase.0.as_deref())?;
    load_certificate(&args.of.certificate)?.signed.is_signed_by(&key)
}

fn verify_crl(args: VerifyCrl, _: &Ctx) -> Result<bool> {
    Crl::load(&args.crl)?.signed.is_signed_by(&load_public_key(&args.cert, None)?)
}
