//! `tls.*`

use super::system::{base_folder, describe, record, write};
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::{Ctx, OneOrMany, Unsupported, functions};
use crate::modules::x509::system::containers::load_certificate;
use crate::modules::x509::system::keys::{Encoding, PrivateKey};
use crate::modules::x509::system::policy::Options;
use crate::modules::x509::system::request::{self, Request};

functions! {
    struct Authority {
        /// The authority's name.
        ca_name: String,
        /// The folder above its own: the setting `ca.cert_base_path`, or else `/etc/pki`.
        cacert_path: Option<String> = None,
        /// Its files' name, without the ending.
        ca_filename: Option<String> = None,
    }

    struct Subject {
        /// The key's bits.
        bits: u32 = 2048,
        /// How long it lasts.
        days: i64 = 365,
        /// The common name.
        CN: String = "localhost",
        /// The country.
        C: String = "US",
        /// The state.
        ST: String = "Utah",
        /// The town.
        L: String = "Salt Lake City",
        /// The organisation.
        O: String = "SaltStack",
        /// Its unit.
        OU: Option<String> = None,
        /// An address.
        emailAddress: Option<String> = None,
        /// The signature's hash.
        digest: String = "sha256",
        /// Make it anew if it exists.
        replace: bool = false,
    }

    /// Return the folder of the authorities.
    struct BasePath as "tls.cert_base_path", Reads => base_path {
        /// One to use instead.
        cacert_path: Option<String> = None,
    }

    /// Tell whether there is such an authority.
    struct CaExists as "tls.ca_exists", Reads => ca_exists { authority: Authority }

    /// Return the path of an authority's certificate.
    struct GetCa as "tls.get_ca", Reads => get_ca {
        /// The authority's name.
        ca_name: String,
        /// Return its text.
        as_text: bool = false,
        /// The folder above its own.
        cacert_path: Option<String> = None,
    }

    /// Make an authority. A key that it has is kept.
    struct CreateCa as "tls.create_ca" => create_ca {
        /// Its name.
        ca_name: String,
        subject: Subject,
        /// The folder above its own.
        cacert_path: Option<String> = None,
        /// Its files' name, without the ending.
        ca_filename: Option<String> = None,
        _fixmode: Unsupported = false,
    }

    /// Make a key and a certificate that it has signed itself.
    struct SelfSigned as "tls.create_self_signed_cert" => self_signed {
        /// The files go into `certs` in this folder.
        tls_dir: String = "tls",
        subject: Subject,
        /// The folder above that.
        cacert_path: Option<String> = None,
        /// The files' name: the common name unless given.
        cert_filename: Option<String> = None,
    }

    /// Make a key and a request, for an authority to sign.
    struct CreateCsr as "tls.create_csr" => create_csr {
        /// The authority's name.
        ca_name: String,
        subject: Subject,
        /// Further names, such as `DNS:www.example.com`.
        subjectAltName: OneOrMany<String> = None,
        /// The folder above the authority's.
        cacert_path: Option<String> = None,
        /// The name of the authority's files.
        ca_filename: Option<String> = None,
        /// Where the files go: the authority's `certs` unless given.
        csr_path: Option<String> = None,
        /// Their name: the common name unless given.
        csr_filename: Option<String> = None,
        /// Put the type after that name.
        type_ext: bool = false,
        /// `server` or `client`.
        cert_type: String = "server",
    }

    /// Have an authority sign such a request.
    struct CaSigned as "tls.create_ca_signed_cert" => ca_signed {
        /// The authority's name.
        ca_name: String,
        /// The request's common name.
        CN: String,
        /// How long it lasts.
        days: i64 = 365,
        /// The folder above the authority's.
        cacert_path: Option<String> = None,
        /// The name of the authority's files.
        ca_filename: Option<String> = None,
        /// Where the request is, and the certificate goes.
        cert_path: Option<String> = None,
        /// The certificate's name: the common name unless given.
        cert_filename: Option<String> = None,
        /// The signature's hash.
        digest: String = "sha256",
        /// The type after the request's name.
        cert_type: Option<String> = None,
        /// Whether it has one.
        type_ext: bool = false,
        /// Make it anew if it exists.
        replace: bool = false,
    }

    /// Describe a certificate.
    struct CertInfo as "tls.cert_info", Reads => cert_info {
        /// The certificate, or its file.
        cert: Value,
        /// The fingerprint's hash.
        digest: String = "sha256",
    }

    /// Return the day on which a certificate expires.
    struct ExpirationDate as "tls.get_expiration_date", Reads => expiration_date {
        /// The certificate, or its file.
        cert: Value,
        /// As `strftime` takes it.
        date_format: String = "%Y-%m-%d",
    }
}

impl Authority {
    /// Its folder, and its files' path without the ending.
    fn paths(&self, cx: &Ctx) -> Result<(String, String)> {
        let folder = format!("{}/{}", base_folder(cx, self.cacert_path.as_deref())?, self.ca_name);
        let stem = format!("{folder}/{}", self.ca_filename.clone().unwrap_or(format!("{}_ca_cert", self.ca_name)));
        Ok((folder, stem))
    }

    fn existing(&self, cx: &Ctx) -> Result<(String, String)> {
        let missing = || {
            Error::execution(format!(
                "Certificate for CA named \"{}\" does not exist, please create it first.",
                self.ca_name
            ))
        };
        Some(self.paths(cx)?).filter(|(_, stem)| cx.host().exists(format!("{stem}.crt"))).ok_or_else(missing)
    }
}

impl Subject {
    fn options(&self, more: Map) -> Result<Options> {
        let Self { CN, C, ST, L, O, OU, emailAddress, digest, days, .. } = self;
        let mut all = map! { "CN" => CN, "C" => C, "ST" => ST, "L" => L, "O" => O, "OU" => OU.clone(), "MAIL" => emailAddress.clone() };
        all.extend(map! { "digest" => digest, "days_valid" => *days }.into_iter().chain(more));
        Options::new(&all)
    }

    fn new_key(&self) -> Result<PrivateKey> {
        PrivateKey::generate("rsa", Some(self.bits))
    }

    fn sign_itself(&self, cx: &Ctx, key: &PrivateKey, extensions: Map, (folder, stem): (&str, &str)) -> Result<()> {
        let certificate = self
            .options(extensions.with("signing_private_key", text::lossy(key.pem.clone()).into()))?
            .issue(cx.host())?;
        write(cx, &format!("{stem}.key"), &key.pem)?;
        write(cx, &format!("{stem}.crt"), certificate.pem().as_bytes())?;
        record(cx, folder, &certificate)
    }
}

fn base_path(args: BasePath, cx: &Ctx) -> Result<String> {
    base_folder(cx, args.cacert_path.as_deref())
}

fn ca_exists(args: CaExists, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().exists(args.authority.paths(cx)?.1 + ".crt"))
}

fn get_ca(GetCa { ca_name, as_text, cacert_path }: GetCa, cx: &Ctx) -> Result<String> {
    let path = Authority { ca_name, cacert_path, ca_filename: None }.existing(cx)?.1 + ".crt";
    Ok(if as_text { cx.host().read_text(path.as_ref())?.unwrap_or_default() } else { path })
}

fn create_ca(CreateCa { ca_name, subject, cacert_path, ca_filename, .. }: CreateCa, cx: &Ctx) -> Result<String> {
    let (folder, stem) = Authority { ca_name: ca_name.clone(), cacert_path, ca_filename }.paths(cx)?;
    if !subject.replace && cx.host().exists(format!("{stem}.crt")) {
        return Ok(format!("Certificate for CA named \"{ca_name}\" already exists"));
    }
    let path = format!("{stem}.key");
    let key = if cx.host().exists(&path) { PrivateKey::load(&path.into(), None) } else { subject.new_key() }?;
    let extensions = map! {
        "basicConstraints" => "critical, CA:TRUE, pathlen:0", "keyUsage" => "critical, keyCertSign, cRLSign",
        "subjectKeyIdentifier" => "hash", "authorityKeyIdentifier" => "keyid",
    };
    subject.sign_itself(cx, &key, extensions, (&folder, &stem))?;
    Ok(format!("Created Private Key: \"{stem}.key\" Created CA \"{ca_name}\": \"{stem}.crt\""))
}

fn self_signed(args: SelfSigned, cx: &Ctx) -> Result<String> {
    let folder = format!("{}/{}", base_folder(cx, args.cacert_path.as_deref())?, args.tls_dir);
    let name = args.cert_filename.as_ref().unwrap_or(&args.subject.CN);
    let stem = format!("{folder}/certs/{name}");
    if !args.subject.replace && cx.host().exists(format!("{stem}.crt")) {
        return Ok(format!("Certificate \"{name}\" already exists"));
    }
    args.subject.sign_itself(cx, &args.subject.new_key()?, Map::new(), (&folder, &stem))?;
    Ok(format!("Created Private Key: \"{stem}.key\" Created Certificate: \"{stem}.crt\""))
}

fn create_csr(args: CreateCsr, cx: &Ctx) -> Result<String> {
    let CreateCsr { ca_name, subject, cacert_path, ca_filename, cert_type, .. } = args;
    let (folder, _) = Authority { ca_name, cacert_path, ca_filename }.existing(cx)?;
    let name = args.csr_filename.unwrap_or(if args.type_ext {
        format!("{}_{cert_type}", subject.CN)
    } else {
        subject.CN.clone()
    });
    let stem = format!("{}/{name}", args.csr_path.unwrap_or(folder + "/certs").trim_end_matches('/'));
    if !subject.replace && cx.host().exists(format!("{stem}.csr")) {
        return Ok(format!("Certificate Request \"{stem}.csr\" already exists"));
    }
    let (purpose, usage) = match &*cert_type {
        _ if cx.pillar()?.get("tls.extensions").is_some() => {
            return Err(
                Error::unsupported("natron does not support the pillar tls.extensions").hint("use x509.create_csr")
            );
        }
        "server" | "" => ("serverAuth", "digitalSignature, keyEncipherment"),
        "client" => ("clientAuth", "nonRepudiation, digitalSignature, keyEncipherment"),
        other => return Err(Error::invocation(format!("cert_type must be server or client, not '{other}'"))),
    };
    let names = Some(args.subjectAltName.0.join(",")).filter(|names| !names.is_empty());
    let extensions = map! { "basicConstraints" => "CA:FALSE", "extendedKeyUsage" => purpose, "keyUsage" => usage, "subjectAltName" => names };
    let key = subject.new_key()?;
    let request = Request::make(&subject.options(extensions)?, &key)?;
    write(cx, &format!("{stem}.key"), &key.pem)?;
    write(cx, &format!("{stem}.csr"), &Encoding::Pem.wrap(request::LABEL, &request.der))?;
    Ok(format!("Created Private Key: \"{stem}.key\" Created CSR for \"{}\": \"{stem}.csr\"", subject.CN))
}

fn ca_signed(args: CaSigned, cx: &Ctx) -> Result<String> {
    let CaSigned { ca_name, CN: common_name, cacert_path, ca_filename, .. } = args;
    let (folder, authority) = Authority { ca_name, cacert_path, ca_filename }.existing(cx)?;
    let own_name =
        args.cert_type.filter(|_| args.type_ext).map_or(common_name.clone(), |kind| format!("{common_name}_{kind}"));
    let (place, name) =
        (args.cert_path.unwrap_or(format!("{folder}/certs")), args.cert_filename.unwrap_or(own_name.clone()));
    let (request, path) = (Value::from(format!("{place}/{own_name}.csr")), format!("{place}/{name}.crt"));
    if !args.replace && cx.host().exists(&path) {
        return Ok(format!("Certificate \"{name}\" already exists"));
    }
    let options = Options::new(&map! {
        "subject" => Request::load(&request)?.subject.text(), "csr" => request, "digest" => args.digest, "days_valid" => args.days,
        "signing_cert" => format!("{authority}.crt"), "signing_private_key" => format!("{authority}.key"),
    })?;
    let certificate = options.issue(cx.host())?;
    write(cx, &path, certificate.pem().as_bytes())?;
    record(cx, &folder, &certificate).map(|()| format!("Created Certificate for \"{common_name}\": \"{path}\""))
}

fn cert_info(args: CertInfo, _: &Ctx) -> Result<Map> {
    describe(&load_certificate(&args.cert)?, &args.digest)
}

fn expiration_date(args: ExpirationDate, _: &Ctx) -> Result<String> {
    let end =
        jiff::Timestamp::from_second(load_certificate(&args.cert)?.body.not_after).unwrap_or(jiff::Timestamp::MAX);
    jiff::fmt::strtime::format(&args.date_format, end)
        .map_err(|why| Error::invocation(format!("'date_format' is wrong: {why}")))
}
