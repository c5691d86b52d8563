//! The authority's folder, and Salt's description of a certificate.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Probe};
use crate::host::{Follow, Ownership};
use crate::modules::common::option;
use crate::modules::file::functions::checksum::Hasher;
use crate::modules::x509::system::certificate::Certificate;
use crate::modules::x509::system::der::pretty_hex;
use crate::modules::x509::system::time;

pub fn base_folder(cx: &Ctx, given: Option<&str>) -> Result<String> {
    let setting = option(&Probe::new(cx), "ca.cert_base_path")?;
    Ok(given.or(setting.as_str()).unwrap_or("/etc/pki").into())
}

pub fn write(cx: &Ctx, path: &str, content: &[u8]) -> Result<()> {
    let (path, mode) = (Path::new(path), if path.ends_with(".key") { 0o600 } else { 0o644 });
    cx.host().make_folders(path.parent().unwrap_or(path), Follow::Trusted, Ownership::default())?;
    cx.host().write_file(path, Follow::Trusted, Ownership { mode: Some(mode), ..Ownership::default() }, content)
}

/// Adds a line to OpenSSL's list of what was issued.
pub fn record(cx: &Ctx, folder: &str, certificate: &Certificate) -> Result<()> {
    let (body, index) = (&certificate.body, PathBuf::from(folder).join("index.txt"));
    let subject: String = body.subject.to_map().iter().map(|(name, value)| format!("/{name}={value}")).collect();
    let (end, serial) = (time::encode(body.not_after), hex::encode_upper(&body.serial));
    let line =
        format!("V\t{}\t\t{serial}\tunknown\t{}\n", String::from_utf8_lossy(&end[2..]), subject.replace('\n', " "));
    cx.host().edit(&index, &mut |text| Ok(format!("{text}{line}")))
}

pub fn describe(certificate: &Certificate, digest: &str) -> Result<Map> {
    let (body, mut hasher) = (&certificate.body, Hasher::new(digest)?);
    drop(hasher.write_all(&certificate.signed.der));
    let names = Value::from(body.extensions.to_map()).traverse("subjectAltName:value", ":").cloned();
    let names = names.as_ref().and_then(Value::as_list).map(|names| {
        names
            .iter()
            .filter_map(|name| name.as_str()?.split_once(':').filter(|it| matches!(it.0, "DNS" | "IP")))
            .map(|it| it.1)
            .collect::<Value>()
    });
    let serial = body.serial.iter().try_fold(0i128, |sum, byte| sum.checked_mul(256)?.checked_add((*byte).into()));
    let mut about = map! {
        "fingerprint" => pretty_hex(&hex::decode(hasher.finish()).unwrap_or_default()),
        "subject" => body.subject.to_map(),
        "issuer" => body.issuer.to_map(),
        "serial_number" => serial.map_or_else(|| pretty_hex(&body.serial).into(), Value::from),
        "not_before" => body.not_before,
        "not_after" => body.not_after,
        "extensions" => body.extensions.to_map(),
        "signature_algorithm" => certificate.signed.algorithm(),
    };
    about.extend(names.map(|names| ("subject_alt_names".into(), names)));
    Ok(about)
}
