//! Distinguished names, and the general names that extensions hold.

use std::net::IpAddr;

use ipnet::IpNet;
use sha1::{Digest, Sha1};

use super::der::{self, FIELD, IA5, Item, NESTED_FIELD, PRINTABLE, UTF8};
use crate::base::{Error, Map, Result, Value};

/// Salt's names for an attribute, its id and its type, in the order of a subject that is given as a map.
pub const ATTRIBUTES: [(&str, &str, u8); 12] = [
    ("C", "2.5.4.6", PRINTABLE),
    ("ST stateOrProvinceName", "2.5.4.8", UTF8),
    ("L localityName", "2.5.4.7", UTF8),
    ("STREET", "2.5.4.9", UTF8),
    ("O organizationName", "2.5.4.10", UTF8),
    ("OU organizationUnitName", "2.5.4.11", UTF8),
    ("CN commonName", "2.5.4.3", UTF8),
    ("MAIL Email emailAddress", "1.2.840.113549.1.9.1", IA5),
    ("SN surname", "2.5.4.4", UTF8),
    ("GN givenName", "2.5.4.42", UTF8),
    ("UID", "0.9.2342.19200300.100.1.1", UTF8),
    ("SERIALNUMBER serialNumber", "2.5.4.5", PRINTABLE),
];
const DOMAIN: (&str, &str, u8) = ("DC", "0.9.2342.19200300.100.1.25", IA5);
/// Those that RFC 4514 writes by name.
const SPELT_OUT: [&str; 9] = ["C", "ST", "L", "STREET", "O", "OU", "CN", "UID", "DC"];

fn short(names: &str) -> &str {
    names.split(' ').next().unwrap_or(names)
}

/// Salt's short name for an attribute that has this name.
pub fn attribute_named(name: &str) -> Option<&'static str> {
    ATTRIBUTES.iter().find(|(names, ..)| names.split(' ').any(|own| own == name)).map(|(names, ..)| short(names))
}

fn attribute(name: &str, value: &str) -> Result<Vec<u8>> {
    let known = ATTRIBUTES
        .iter()
        .chain([&DOMAIN])
        .find(|(names, oid, _)| short(names).eq_ignore_ascii_case(name) || *oid == name);
    let (oid, tag) = known.map_or((name, UTF8), |(_, oid, tag)| (oid, *tag));
    if value.is_empty() || (tag != UTF8 && !value.is_ascii()) || (oid == ATTRIBUTES[0].1 && value.len() != 2) {
        return Err(Error::execution(format!("'{value}' cannot be a name's {name}")));
    }
    Ok(der::sequence(&[der::oid(oid)?, der::item(tag, value.as_bytes())]))
}

/// The parts of a name as RFC 4514 writes it, each as the content of a set.
pub fn parse_parts(text: &str) -> Result<Vec<Vec<u8>>> {
    let (mut parts, mut attributes, mut name, mut word) = (Vec::new(), Vec::new(), None, Vec::new());
    let (malformed, ended) =
        (|| Error::execution(format!("'{text}' is not a name as RFC 4514 writes it")), format!("{text},"));
    let mut rest = if text.is_empty() { &[] } else { ended.as_bytes() };
    while let [byte, after @ ..] = rest {
        rest = after;
        match (byte, rest) {
            (b'\\', [high, low, after @ ..]) if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                word.extend(hex::decode([*high, *low]).unwrap_or_default());
                rest = after;
            }
            (b'\\', [escaped, after @ ..]) if !after.is_empty() => (_, rest) = (word.push(*escaped), after),
            (b'=', _) if name.is_none() => {
                name = Some(String::from_utf8_lossy(&std::mem::take(&mut word)).trim().to_owned())
            }
            (b',' | b'+', _) => {
                let value = String::from_utf8(std::mem::take(&mut word)).map_err(|_| malformed())?;
                attributes.push(attribute(&name.take().ok_or_else(malformed)?, &value)?);
                attributes.sort();
                parts.extend((*byte == b',').then(|| std::mem::take(&mut attributes).concat()));
            }
            _ => word.push(*byte),
        }
    }
    parts.reverse();
    Ok(parts)
}

/// An attribute's id and text.
type Attribute = (String, String);

fn attributes_in(set: Item) -> Vec<Attribute> {
    set.children().into_iter().filter_map(|it| Some((it.child(0)?.oid(), it.child(1)?.text()))).collect()
}

pub fn show_part(set: Item) -> String {
    let show = |(oid, value): Attribute| {
        let name = ATTRIBUTES.iter().chain([&DOMAIN]).find(|it| it.1 == oid).map(|it| short(it.0));
        let mut text = format!("{}=", name.filter(|name| SPELT_OUT.contains(name)).unwrap_or(&oid));
        for (at, c) in value.char_indices() {
            let is_at_edge = (at == 0 && matches!(c, ' ' | '#')) || (c == ' ' && at + 1 == value.len());
            text.extend((is_at_edge || "\\\"+,;<>".contains(c)).then_some('\\').into_iter().chain([c]));
        }
        text
    };
    attributes_in(set).into_iter().map(show).collect::<Vec<_>>().join("+")
}

#[derive(Clone, Debug)]
pub struct Name(pub Vec<u8>);

/// The types of their texts do not count.
impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Name {
    /// Text as RFC 4514 has it, a list of its parts from the first on, or a map that may have other keys too.
    pub fn of(given: &Value) -> Result<Self> {
        let parts = match given {
            Value::Map(map) => {
                let given = ATTRIBUTES
                    .iter()
                    .filter_map(|(names, ..)| Some((short(names), map.get(short(names)).filter(|it| !it.is_null())?)));
                // YAML reads Norway's code as false.
                let text = |name, value: &Value| {
                    if name == "C" && *value == false.into() { "NO".into() } else { value.to_string() }
                };
                given.map(|(name, value)| attribute(name, &text(name, value))).collect::<Result<_>>()?
            }
            Value::List(items) => {
                items.iter().map(|item| parse_parts(&item.to_string())).collect::<Result<Vec<_>>>()?.concat()
            }
            text => parse_parts(&text.to_string())?,
        };
        Ok(Self(der::sequence(&parts.iter().map(|part| der::item(der::SET, part)).collect::<Vec<_>>())))
    }

    fn parts(&self) -> Vec<Item<'_>> {
        Item::parse(&self.0).unwrap_or_default().children()
    }

    pub fn text(&self) -> String {
        self.parts().into_iter().rev().map(show_part).collect::<Vec<_>>().join(",")
    }

    /// The first value of each attribute that Salt has a name for.
    pub fn to_map(&self) -> Map {
        let all: Vec<_> = self.parts().into_iter().flat_map(attributes_in).collect();
        let first = |(names, oid, _): (&str, &str, u8)| {
            Some((short(names).into(), (&all.iter().find(|it| it.0 == oid)?.1).into()))
        };
        ATTRIBUTES.into_iter().filter_map(first).collect()
    }

    pub fn hash(&self) -> String {
        der::pretty_hex(&Sha1::digest(&self.0).into_iter().take(4).rev().collect::<Vec<_>>())
    }
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

/// `kind` is `DNS`, `IP`, `email`, `URI`, `RID` or `dirName`.
pub fn general(kind: &str, value: &Value) -> Result<Vec<u8>> {
    let text = value.to_string();
    let text = text.trim();
    let ascii =
        |number: u8, is_valid: bool| match is_valid && !text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic())
        {
            true => Ok(der::item(FIELD + number, text.as_bytes())),
            false => Err(Error::execution(format!("'{text}' is no {kind} name"))
                .hint("write other letters than ASCII's as xn--")),
        };
    match &*kind.trim().to_lowercase() {
        "email" | "mail" => ascii(1, true),
        "dns" => {
            let is_label = |label: &str| {
                !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
            };
            ascii(2, text.strip_prefix("*.").unwrap_or(text).trim_matches('.').split('.').all(is_label))
        }
        "dirname" => Ok(der::item(NESTED_FIELD + 4, &Name::of(value)?.0)),
        "uri" => ascii(6, true),
        "ip" | "ip address" => {
            let with_mask = || {
                let (address, mask) = text.split_once('/')?;
                IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()
            };
            let network = || {
                text.parse::<IpNet>()
                    .ok()
                    .or_else(with_mask)
                    .map(|it| [octets(it.network()), octets(it.netmask())].concat())
            };
            let bytes = text.parse().ok().map(octets).or_else(network);
            let wrong = || {
                Error::execution(format!("Provided value {text} does not seem to be an IP address or network range."))
            };
            Ok(der::item(FIELD + 7, &bytes.ok_or_else(wrong)?))
        }
        "rid" => der::oid_as(FIELD + 8, text),
        _ => Err(Error::execution(format!("GeneralName type {kind} is invalid"))),
    }
}

fn show_address(bytes: &[u8]) -> String {
    match bytes.len() {
        4 => bytes.iter().map(u8::to_string).collect::<Vec<_>>().join("."),
        8 | 32 => {
            let (address, mask) = bytes.split_at(bytes.len() / 2);
            format!("{}/{}", show_address(address), mask.iter().map(|byte| byte.count_ones()).sum::<u32>())
        }
        _ => bytes.chunks(2).map(hex::encode).collect::<Vec<_>>().join(":"),
    }
}

pub fn show_general(name: Item) -> String {
    match name.tag & 0x1f {
        1 => format!("mail:{}", name.text()),
        2 => format!("DNS:{}", name.text()),
        4 => format!("dirName:{}", Name(name.content.into()).text()),
        6 => format!("URI:{}", name.text()),
        7 => format!("IP:{}", show_address(name.content)),
        8 => format!("RID:{}", name.oid()),
        _ => format!("otherName:{}", hex::encode(name.content)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_name_comes_back_from_its_text(common in "[a-fé ,+=#\\\\\"]{1,8}", mail in "[a@.]{1,4}") {
            let name = Name::of(&map! { "CN" => common, "C" => "US", "MAIL" => mail }.into()).unwrap();
            prop_assert_eq!(Name::of(&name.text().into()).unwrap().0, name.0);
        }
    }
}
