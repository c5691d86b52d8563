//! Numbers and quoted text within tags. Each reader gives the value and the bytes that it took.

use super::tree::Name;

/// The length of the digits at the start, with single underscores between them.
fn digits(text: &str, radix: u32) -> usize {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let mut length = 0;
    while is_digit(length) || (text.as_bytes().get(length) == Some(&b'_') && is_digit(length + 1)) {
        length += 1;
    }
    length
}

/// After a dot, as in `rows.0.1`, there are no floats.
pub fn number(text: &str, after_dot: bool) -> Result<(Token, usize), String> {
    let integer = |from: usize, to: usize, radix| match i128::from_str_radix(&text[from..to].replace('_', ""), radix) {
        Ok(number) => Ok((Token::Int(number), to)),
        Err(_) => Err("the number is larger than the limit of 128 bits".to_owned()),
    };
    for (prefix, radix) in [("0b", 2), ("0o", 8), ("0x", 16)] {
        if text.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(prefix)) && digits(&text[2..], radix) > 0 {
            return integer(2, 2 + digits(&text[2..], radix), radix);
        }
    }
    let whole = digits(text, 10);
    let mut end = whole;
    for leads in [&["."][..], &["e+", "e-", "E+", "E-", "e", "E"]] {
        let rest = leads.iter().find_map(|lead| text[end..].strip_prefix(lead));
        if let Some(rest) = rest.filter(|rest| !after_dot && rest.starts_with(|c: char| c.is_ascii_digit())) {
            end = text.len() - rest.len() + digits(rest, 10);
        }
    }
    if end > whole {
        return Ok((Token::Float(text[..end].replace('_', "").parse().unwrap_or(f64::NAN)), end));
    }
    if text.starts_with('0') && text[..whole].contains(|c| !matches!(c, '0' | '_')) {
        return Err(format!("a number cannot start with 0; write '{}' in quotes", &text[..whole]));
    }
    integer(0, whole, 10)
}

pub fn quoted(text: &str, quote: char, newline: &str) -> Result<(Token, usize), String> {
    let (mut value, mut rest) = (String::new(), &text[1..]);
    while let Some(at) = rest.find([quote, '\\', '\n']) {
        value.push_str(&rest[..at]);
        let found = rest.as_bytes()[at];
        rest = &rest[at + 1..];
        match found {
            b'\n' => value.push_str(newline),
            b'\\' => rest = &rest[escape(rest, &mut value)?..],
            _ => return Ok((Token::Text(value), text.len() - rest.len())),
        }
    }
    Err(format!("unexpected char {quote:?}: the quote is never closed"))
}

/// Python's escapes. An unknown one keeps its backslash.
fn escape(text: &str, value: &mut String) -> Result<usize, String> {
    let Some(letter) = text.chars().next() else { return Ok(0) };
    let (digits, radix, length) = match letter {
        '\n' => return Ok(1),
        'x' => (text.get(1..3), 16, 3),
        'u' => (text.get(1..5), 16, 5),
        'U' => (text.get(1..9), 16, 9),
        'N' => return Err(r"\N{...} escapes are not supported; write the character, or \uXXXX".into()),
        '0'..='7' => {
            let length = text.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            (text.get(..length), 8, length)
        }
        _ => {
            let known = "\\'\"abfnrtv".find(letter).map(|at| char::from(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[at]));
            value.push(known.unwrap_or('\\'));
            return Ok(usize::from(known.is_some()));
        }
    };
    let code = digits.filter(|digits| !digits.starts_with('+')).and_then(|code| u32::from_str_radix(code, radix).ok());
    value.push(code.and_then(char::from_u32).ok_or_else(|| format!(r"truncated \{letter} escape; write \\{letter}"))?);
    Ok(length)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Data(String),
    PrintStart,
    PrintEnd,
    TagStart,
    TagEnd,
    Name(Name),
    Text(String),
    Int(i128),
    Float(f64),
    Sign(&'static str),
    End,
}
