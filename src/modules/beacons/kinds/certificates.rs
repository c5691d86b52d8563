//! The beacon `cert_info`.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{Built, for_all, polled};
use crate::base::fields::{Fields, mismatch, required};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::Ctx;

const USUAL_DAYS: f64 = 45.0;

/// A path, or a map of it to its own `notify_days`.
fn file(item: &Value, usual_days: f64) -> Result<(String, f64)> {
    match (item, item.as_map().filter(|it| it.len() == 1).and_then(Map::first)) {
        (Value::Str(path), _) => Ok((path.clone(), usual_days)),
        (_, Some((path, options))) => {
            let mut fields = Fields::of(options)?;
            let days = fields.number("notify_days")?.unwrap_or(usual_days);
            fields.finish().map(|()| (path.to_string(), days))
        }
        _ => Err(mismatch("files", "a list of paths", item)),
    }
}

/// As a number, or its digits if MessagePack has no room for it.
fn serial_number(hex: &str) -> Value {
    let mut digits = vec![0];
    for mut carry in hex.chars().filter_map(|digit| digit.to_digit(16)) {
        for digit in &mut digits {
            (*digit, carry) = ((*digit * 16 + carry) % 10, (*digit * 16 + carry) / 10);
        }
        while carry > 0 {
            digits.push(carry % 10);
            carry /= 10;
        }
    }
    let text: String = digits.iter().rev().map(u32::to_string).collect();
    text.parse::<u64>().map_or_else(|_| text.as_str().into(), Into::into)
}

/// `None` while it has more days left.
fn describe(cx: &Ctx, path: &str, days: f64) -> Result<Option<Map>> {
    if !cx.host().is_file(path.as_ref()) {
        return Err(Error::execution("there is no such file"));
    }
    let read = cx.call("x509.read_certificate", vec![Argument::positional(path)])?;
    let field = |key: &str| read.get(key).cloned().unwrap_or_default();
    let time = |key: &str| field(key).to_string().parse::<DateTime>().map_err(|it| Error::execution(it.to_string()));
    let (start, end) = (time("not_before")?, time("not_after")?);
    let left = end.duration_since(TimeZone::UTC.to_datetime(jiff::Timestamp::now())).as_secs();
    if days >= 0.0 && left.div_euclid(86_400) as f64 > days {
        return Ok(None);
    }
    let entries = |key: &str| field(key).as_map().cloned().unwrap_or_default().into_iter();
    let name = |key| entries(key).map(|(part, text)| format!("{part}=\"{text}\"")).collect::<Vec<_>>().join(",");
    let shown = |time: DateTime, format: &str| time.strftime(format).to_string();
    let extensions = entries("extensions").map(|(name, data)| map! { "ext_name" => name, "ext_data" => data });
    Ok(Some(map! {
        "cert_path" => path,
        "issuer" => name("issuer"), "issuer_dict" => field("issuer"),
        "notAfter_raw" => shown(end, "%Y%m%d%H%M%SZ"), "notAfter" => shown(end, "%Y-%m-%d %H:%M:%SZ"),
        "notBefore_raw" => shown(start, "%Y%m%d%H%M%SZ"), "notBefore" => shown(start, "%Y-%m-%d %H:%M:%SZ"),
        "serial_number" => serial_number(&field("serial_number").to_string()),
        "signature_algorithm" => field("signature_algorithm"),
        "subject" => name("subject"), "subject_dict" => field("subject"),
        "version" => field("version").as_int::<i32>().map(|version| version - 1),
        "extensions" => extensions.collect::<Value>(),
        "has_expired" => left < 0,
    }))
}

pub fn cert_info(fields: &mut Fields) -> Built {
    let usual_days = fields.number("notify_days")?.unwrap_or(USUAL_DAYS);
    let files = fields.list("files")?.ok_or_else(|| required("files"))?;
    let files = files.iter().map(|item| file(item, usual_days)).collect::<Result<Vec<_>>>()?;
    polled(move |cx, events| {
        let mut expiring = Vec::new();
        let outcome = for_all(&files, |(path, days)| {
            describe(cx, path, *days).map(|found| expiring.extend(found)).map_err(|error| error.at(path))
        });
        events.extend((!expiring.is_empty()).then(|| map! { "certificates" => expiring }));
        outcome
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_serial_number_becomes_decimal(number in any::<u128>(), shift in 0..128_u32) {
            let number: u128 = number >> shift;
            prop_assert_eq!(serial_number(&format!("00:{number:X}")).to_string(), number.to_string());
        }
    }
}
