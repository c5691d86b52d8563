//! A file with the plain text of each PGP message in its place, between marks, and the way back.

use crate::base::{Error, Result};
use crate::render::gpg;

pub const SECRET_BEGIN: &str = "-----BEGIN SECRET-----";
pub const SECRET_END: &str = "-----END SECRET-----";

pub struct Opened {
    pub text: String,
    /// Each plain text with its message. One that is not changed keeps that, so a diff shows only what was.
    known: Vec<(String, String)>,
}

impl Opened {
    /// A message that is no plain text of whole lines stays as it is.
    pub fn open(file: &str, origin: &str, decrypt: impl Fn(&str) -> Result<Vec<u8>>) -> Result<Self> {
        let mut known = Vec::new();
        let text = replace_blocks(file, origin, [gpg::BEGIN, gpg::END], |inside| {
            let message = format!("{}\n{inside}\n{}", gpg::BEGIN, gpg::END);
            let is_editable = |plain: &String| !plain.contains('\r') && !plain.contains(" SECRET-----");
            let Some(plain) = String::from_utf8(decrypt(&message)?).ok().filter(is_editable) else {
                return Ok(message);
            };
            let shown = format!("{SECRET_BEGIN}\n{plain}\n{SECRET_END}");
            known.push((plain, message));
            Ok(shown)
        })?;
        Ok(Self { text, known })
    }

    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.known.iter().map(|(_, message)| &**message)
    }

    pub fn close(mut self, edited: &str, origin: &str, encrypt: impl Fn(&[u8]) -> Result<String>) -> Result<String> {
        let closed = replace_blocks(edited, origin, [SECRET_BEGIN, SECRET_END], |plain| {
            match self.known.iter().position(|(known, _)| known == plain) {
                Some(at) => Ok(self.known.remove(at).1),
                None => encrypt(plain.as_bytes()).map(|message| message.trim_end().into()),
            }
        })?;
        // With a damaged mark, the secret would be saved as it is.
        let upper = closed.to_uppercase();
        if ["-BEGIN SECRET", "-END SECRET", "BEGIN SECRET-", "END SECRET-"].iter().any(|part| upper.contains(part)) {
            return Err(Error::config(format!("{origin}: a secret's mark is damaged, or not on a line of its own")));
        }
        Ok(closed)
    }
}

/// Replaces each block, marks and all, with what `replace` makes of the lines between them, at the same indent.
fn replace_blocks(
    text: &str,
    origin: &str,
    [begin, end]: [&str; 2],
    mut replace: impl FnMut(&str) -> Result<String>,
) -> Result<String> {
    let (mut lines, mut out) = (text.split_inclusive('\n').zip(1..), String::new());
    while let Some((line, number)) = lines.next() {
        if line.trim() != begin {
            out += line;
            continue;
        }
        let (indent, place) = (&line[..line.len() - line.trim_start().len()], format!("{origin}:{number}"));
        let mut inside = Vec::new();
        loop {
            match lines.next().map(|(line, _)| line.trim_end_matches(['\r', '\n'])) {
                Some(line) if line.trim() == end => break,
                Some(line) if line.trim() != begin => {
                    inside.push(line.strip_prefix(indent).unwrap_or(line.trim_start()))
                }
                _ => return Err(Error::config(format!("{place}: this block lacks its line {end}"))),
            }
        }
        let newline = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
        for new in replace(&inside.join("\n")).map_err(|error| error.at(place))?.split('\n') {
            out.extend([if new.is_empty() { "" } else { indent }, new, newline]);
        }
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn encrypt(plain: &[u8]) -> Result<String> {
        Ok(format!("{}\n\n{}\n{}\n", gpg::BEGIN, hex::encode(plain), gpg::END))
    }

    fn open(file: &str) -> Opened {
        Opened::open(file, "f", |message| Ok(hex::decode(message.lines().nth(2).unwrap()).unwrap())).unwrap()
    }

    #[test]
    fn a_damaged_mark_saves_nothing() {
        for edited in [
            format!("a: |\n  {SECRET_BEGIN}\n  word\nb: 1\n"),
            format!("a: |\n  word\n  {SECRET_END}\n"),
            format!("a: |\n  {SECRET_BEGIN}\n  word\n  {SECRET_END}\n").to_lowercase(),
            format!("a: {SECRET_BEGIN} word {SECRET_END}\n"),
            format!("a: |\n  {SECRET_BEGIN}\n  word\nb: |\n  {SECRET_BEGIN}\n  word\n  {SECRET_END}\n"),
        ] {
            assert!(!open("").close(&edited, "f", encrypt).unwrap_err().to_string().contains("word"), "{edited}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn any_secret_comes_back(plain in "[ a:#é\t\r\n-]{1,20}", newline in "\r?\n") {
            let message = encrypt(plain.as_bytes()).unwrap();
            let block: String = message.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();
            let file = format!("a:\n  b: |\n{block}c: 1\n").replace('\n', &newline);
            let edited = open(&file).text;
            prop_assert_eq!(&open(&file).close(&edited, "f", |_| panic!("nothing has changed")).unwrap(), &file);
            prop_assert_eq!(&open("").close(&edited, "f", encrypt).unwrap(), &file);
        }
    }
}
