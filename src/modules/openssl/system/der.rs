//! As much of DER as certificates need. Parts stay as bytes, so that a signature or a name is never encoded anew.

use x509_cert::der::asn1::ObjectIdentifier;

use crate::base::{Error, Result};

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const BITS: u8 = 0x03;
pub const OCTETS: u8 = 0x04;
pub const NULL: u8 = 0x05;
pub const OID: u8 = 0x06;
pub const ENUMERATED: u8 = 0x0a;
pub const UTF8: u8 = 0x0c;
pub const PRINTABLE: u8 = 0x13;
pub const IA5: u8 = 0x16;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
/// Add the field's number to these.
pub const FIELD: u8 = 0x80;
pub const NESTED_FIELD: u8 = 0xa0;

#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Item<'b> {
    pub tag: u8,
    pub content: &'b [u8],
    /// With its tag and length.
    pub whole: &'b [u8],
}

impl<'b> Item<'b> {
    /// The first item, and what follows it.
    fn split(bytes: &'b [u8]) -> Option<(Self, &'b [u8])> {
        let ([tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match *first {
            0..=0x7f => (usize::from(*first), rest),
            0x81..=0x84 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first - 0x80))?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        Some((Self { tag: *tag, content, whole: &bytes[..bytes.len() - rest.len()] }, rest))
    }

    pub fn parse(bytes: &'b [u8]) -> Option<Self> {
        Self::split(bytes).filter(|(_, rest)| rest.is_empty()).map(|(item, _)| item)
    }

    pub fn children(self) -> Vec<Self> {
        let mut rest = self.content;
        std::iter::from_fn(|| Self::split(rest).map(|(item, after)| (rest = after, item).1)).collect()
    }

    pub fn child(self, index: usize) -> Option<Self> {
        self.children().get(index).copied()
    }

    pub fn find(self, tag: u8) -> Option<Self> {
        self.children().into_iter().find(|child| child.tag == tag)
    }

    pub fn oid(self) -> String {
        ObjectIdentifier::from_bytes(self.content).map_or_else(|_| hex::encode(self.content), |oid| oid.to_string())
    }

    /// A whole number's bytes, without zeros before them.
    pub fn magnitude(self) -> &'b [u8] {
        without_zeros(self.content)
    }

    pub fn number(self) -> Option<i128> {
        self.content.iter().try_fold(0i128, |sum, byte| sum.checked_mul(256)?.checked_add((*byte).into()))
    }

    /// The numbers of the bits that are set.
    pub fn bits(self) -> Vec<usize> {
        let bytes = self.content.get(1..).unwrap_or_default();
        (0..bytes.len() * 8).filter(|bit| bytes[bit / 8] & (0x80 >> (bit % 8)) != 0).collect()
    }

    pub fn text(self) -> String {
        const TELETEX: u8 = 0x14;
        const BMP: u8 = 0x1e;
        match self.tag {
            BMP => String::from_utf16_lossy(
                &self.content.as_chunks().0.iter().map(|it| u16::from_be_bytes(*it)).collect::<Vec<_>>(),
            ),
            TELETEX => self.content.iter().copied().map(char::from).collect(),
            _ => String::from_utf8_lossy(self.content).into(),
        }
    }
}

pub fn without_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..]
}

pub fn item(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = content.len().to_be_bytes();
    match without_zeros(&length) {
        [] => vec![tag, 0],
        [short @ ..0x80] => [&[tag, *short], content].concat(),
        digits => [&[tag, 0x80 + digits.len() as u8], digits, content].concat(),
    }
}

/// An empty part stands for a field that is left out.
pub fn sequence(parts: &[Vec<u8>]) -> Vec<u8> {
    item(SEQUENCE, &parts.concat())
}

/// Nothing if there is no content.
pub fn optional(tag: u8, content: &[u8]) -> Vec<u8> {
    if content.is_empty() { Vec::new() } else { item(tag, content) }
}

pub fn flag(tag: u8, is_set: bool) -> Vec<u8> {
    optional(tag, if is_set { &[0xff] } else { &[] })
}

pub fn unsigned(tag: u8, magnitude: &[u8]) -> Vec<u8> {
    let digits = without_zeros(magnitude);
    item(tag, &[if digits.first().is_none_or(|first| *first >= 0x80) { &[0][..] } else { &[] }, digits].concat())
}

pub fn number(tag: u8, value: u64) -> Vec<u8> {
    unsigned(tag, &value.to_be_bytes())
}

/// Bits with these numbers, all below 16.
pub fn bits(tag: u8, set: &[usize]) -> Vec<u8> {
    let Some(last) = set.iter().max() else { return item(tag, &[0]) };
    let bytes = set.iter().fold(0u16, |all, bit| all | 0x8000 >> bit).to_be_bytes();
    item(tag, &[&[7 - (last % 8) as u8], &bytes[..=last / 8]].concat())
}

pub fn oid_as(tag: u8, text: &str) -> Result<Vec<u8>> {
    let oid = ObjectIdentifier::new(text.trim()).map_err(|_| Error::execution(format!("Invalid oid: {text}")))?;
    Ok(item(tag, oid.as_bytes()))
}

pub fn oid(text: &str) -> Result<Vec<u8>> {
    oid_as(OID, text)
}

/// `0A:1B`
pub fn pretty_hex(bytes: &[u8]) -> String {
    (if bytes.is_empty() { &[0] } else { bytes }).iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn items_come_back(length in 0..70_000usize, value: u64, set in prop::collection::btree_set(0..16usize, 0..5)) {
            let (content, set) = (vec![7; length], Vec::from_iter(set));
            let bytes = sequence(&[item(OCTETS, &content), number(INTEGER, value), bits(BITS, &set)]);
            let parts = Item::parse(&bytes).unwrap().children();
            prop_assert_eq!((parts[0].content, parts[1].number(), parts[2].bits()), (&content[..], Some(value.into()), set));
            prop_assert!(Item::parse(&bytes[..bytes.len() - 1]).is_none());
        }
    }
}
