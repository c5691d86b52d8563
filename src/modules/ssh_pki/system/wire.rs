//! The encoding of RFC 4251, in which OpenSSH keeps keys.

pub struct Reader<'b>(pub &'b [u8]);

impl<'b> Reader<'b> {
    pub fn number<const BYTES: usize>(&mut self) -> Option<u64> {
        let (digits, rest) = self.0.split_first_chunk::<BYTES>()?;
        self.0 = rest;
        Some(digits.iter().fold(0, |sum, digit| sum << 8 | u64::from(*digit)))
    }

    pub fn bytes(&mut self) -> Option<&'b [u8]> {
        let length = self.number::<4>()?;
        let (bytes, rest) = self.0.split_at_checked(length as usize)?;
        self.0 = rest;
        Some(bytes)
    }

    pub fn text(&mut self) -> Option<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(bytes).into())
    }
}

pub fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn fields_come_back_and_a_short_one_is_refused(first: Vec<u8>, second: Vec<u8>) {
            let bytes = [with_length(&first), with_length(&second)].concat();
            let mut reader = Reader(&bytes[..bytes.len() - 1]);
            prop_assert_eq!((reader.bytes(), reader.bytes()), (Some(&first[..]), None));
        }
    }
}
