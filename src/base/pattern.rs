//! Globs and regular expressions in Python's dialects.

use super::{Error, Result};

/// Python's `fnmatch`: `*` and `?` match any character, and a backslash is nothing special.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest star ever needs to take more, which keeps the work polynomial.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let Some((c, text_rest)) = split_first(text) else { return pattern.is_empty() };
        if let Some(pattern_rest) = match_one(pattern, c) {
            (pattern, text) = (pattern_rest, text_rest);
            continue;
        }
        let Some((after_star, taken)) = retry else { return false };
        (pattern, text) = (after_star, split_first(taken).unwrap_or_default().1);
        retry = Some((pattern, text));
    }
}

/// Sorted. A path without wildcards is its own match, whether it exists or not.
#[cfg(feature = "controller")]
pub fn matching_files(pattern: &std::path::Path) -> Vec<std::path::PathBuf> {
    let mut found = vec![std::path::PathBuf::new()];
    for part in pattern {
        let wanted = part.to_string_lossy();
        if !wanted.contains(['*', '?', '[']) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let is_wanted = |name: &str| glob_matches(&wanted, name) && (wanted.starts_with('.') || !name.starts_with('.'));
        let entries = found.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        found = entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy())).map(|e| e.path()).collect();
    }
    found.retain(|path| !path.is_dir());
    found.sort();
    found
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

/// The rest of the glob, if its first part matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '['
        && let Some((negated, members, rest)) = split_class(rest)
    {
        return (class_contains(members, c) != negated).then_some(rest);
    }
    (first == '?' || first == c).then_some(rest)
}

/// Splits what follows a `[`. A `]` in the first place is a member; without a later one there is no class.
fn split_class(text: &str) -> Option<(bool, &str, &str)> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let (end, _) = body.char_indices().skip(1).find(|&(_, c)| c == ']')?;
    Some((body.len() < text.len(), &body[..end], &body[end + 1..]))
}

fn class_contains(mut members: &str, c: char) -> bool {
    while let Some((low, rest)) = split_first(members) {
        let (high, rest) = rest.strip_prefix('-').and_then(split_first).unwrap_or((low, rest));
        if (low..=high).contains(&c) {
            return true;
        }
        members = rest;
    }
    false
}

const MAX_BACKTRACKS: usize = 1_000_000;

/// A regular expression as Python's `re` reads it.
#[derive(Clone, Debug)]
pub struct Regex {
    source: String,
    usual: fancy_regex::Regex,
    /// Python's `$` also matches before a last newline. Saying so takes a look-ahead, and with it backtracking, so
    /// this form is kept for text that ends in one.
    for_last_newline: Option<fancy_regex::Regex>,
}

impl Regex {
    pub fn new(source: &str) -> Result<Self> {
        Self::with_classes(source, false)
    }

    /// As Python reads one for bytes: `\w`, `\s` and `\d` know only ASCII.
    pub fn ascii(source: &str) -> Result<Self> {
        Self::with_classes(source, true)
    }

    fn with_classes(source: &str, is_ascii: bool) -> Result<Self> {
        let compile = |dollar| {
            translate(source, dollar)
                .map(|pattern| if is_ascii { with_ascii_classes(&pattern) } else { pattern })
                .and_then(|pattern| {
                    let built = fancy_regex::RegexBuilder::new(&pattern).backtrack_limit(MAX_BACKTRACKS).build();
                    built.map_err(|cause| cause.to_string())
                })
                .map_err(|cause| Error::usage(format!("invalid regular expression '{source}': {cause}")))
        };
        let usual = compile("$")?;
        let is_multiline = whole_pattern_flags(source).is_some_and(|flags| flags.contains('m'));
        let for_last_newline =
            (source.contains('$') && !is_multiline).then(|| compile(r"(?:$|(?=\n\z))")).transpose()?;
        Ok(Self { source: source.to_owned(), usual, for_last_newline })
    }

    /// Python's `re.match`. Giving up is an error, since "no" would select hosts under a `not`.
    pub fn matches_start(&self, text: &str) -> Result<bool> {
        self.is_found(text, true)
    }

    /// Whether Python's `re.search` finds anything.
    pub fn occurs_in(&self, text: &str) -> Result<bool> {
        self.is_found(text, false)
    }

    fn is_found(&self, text: &str, at_start: bool) -> Result<bool> {
        let regex = self.for_last_newline.as_ref().filter(|_| text.ends_with('\n')).unwrap_or(&self.usual);
        let found =
            regex.find_input(fancy_regex::RegexInput::new(text).anchored(at_start)).map_err(|_| self.too_slow())?;
        Ok(found.is_some())
    }
}

/// A piece of what replaces a match.
enum Piece {
    Character(char),
    Group(usize),
}

impl Regex {
    /// The first match and then its groups, from Python's `re.match` or else `re.search`.
    pub fn groups<'t>(&self, text: &'t str, at_start: bool) -> Result<Option<Vec<Option<&'t str>>>> {
        let found = self.captures(text, 0, at_start)?;
        Ok(found.map(|found| found.iter().map(|group| group.map(|group| &text[group.range()])).collect()))
    }

    /// Python's `re.sub`.
    pub fn replace_all(&self, text: &str, replacement: &str) -> Result<String> {
        Ok(self.substitute(text, replacement, 0)?.0)
    }

    /// A replacement with its escapes read; `None` if it refers to a group.
    pub fn without_match(&self, replacement: &str) -> Result<Option<String>> {
        let character = |piece| if let Piece::Character(c) = piece { Some(c) } else { None };
        Ok(self.read_replacement(replacement)?.into_iter().map(character).collect())
    }

    fn read_replacement(&self, replacement: &str) -> Result<Vec<Piece>> {
        self.pieces(replacement).map_err(|cause| Error::usage(format!("invalid replacement: {cause}")))
    }

    /// Python's `re.subn`: at most `most` replacements, unless that is 0, and how many there were.
    pub fn substitute(&self, text: &str, replacement: &str, most: usize) -> Result<(String, usize)> {
        const MAX_GROWTH: usize = 256 << 20;

        let pieces = self.read_replacement(replacement)?;
        let (mut out, mut copied, mut next, mut count) = (String::new(), 0, Some(0), 0);
        while let Some(found) = next.map_or(Ok(None), |from| self.captures(text, from, false))? {
            let whole = found.get(0).map(|whole| whole.range()).unwrap_or_default();
            out += &text[copied..whole.start];
            for piece in &pieces {
                match piece {
                    Piece::Character(c) => out.push(*c),
                    Piece::Group(number) => {
                        out += &text[found.get(*number).map(|part| part.range()).unwrap_or_default()]
                    }
                }
                if out.len() > text.len() + MAX_GROWTH {
                    return Err(Error::usage(format!("the text grows by more than {} MiB", MAX_GROWTH >> 20)));
                }
            }
            copied = whole.end;
            count += 1;
            next = if count == most {
                None
            } else if whole.is_empty() {
                split_first(&text[copied..]).map(|(c, _)| copied + c.len_utf8())
            } else {
                Some(copied)
            };
        }
        Ok((out + &text[copied..], count))
    }

    fn captures<'t>(
        &self,
        text: &'t str,
        from: usize,
        at_start: bool,
    ) -> Result<Option<fancy_regex::Captures<'t, str>>> {
        let regex = self.for_last_newline.as_ref().filter(|_| text.ends_with('\n')).unwrap_or(&self.usual);
        let input = fancy_regex::RegexInput::new(text).from_pos(from).anchored(at_start);
        regex.captures_input(input).map_err(|_| self.too_slow())
    }

    fn too_slow(&self) -> Error {
        Error::usage(format!("the regular expression '{}' takes more than {MAX_BACKTRACKS} steps", self.source))
            .hint("avoid a repetition inside a repetition")
    }

    fn pieces(&self, mut replacement: &str) -> Result<Vec<Piece>, String> {
        let group = |name: &str| {
            let number = name.parse().ok().or_else(|| self.usual.capture_names().position(|known| known == Some(name)));
            number
                .filter(|number| *number < self.usual.captures_len())
                .map(Piece::Group)
                .ok_or(format!("there is no group '{name}'"))
        };
        let mut pieces = Vec::new();
        while let Some((c, rest)) = split_first(replacement) {
            let leading = |most, last| rest.bytes().take(most).take_while(|byte| (b'0'..=last).contains(byte)).count();
            let (piece, length) = match rest.chars().next() {
                _ if c != '\\' => (Piece::Character(c), 0),
                None => return Err("a backslash at the end".into()),
                Some('g') => {
                    let name =
                        rest.strip_prefix("g<").and_then(|name| name.split_once('>')).ok_or("expected \\g<name>")?.0;
                    (group(name)?, "g<>".len() + name.len())
                }
                Some(digit @ '0'..='7') if digit == '0' || leading(3, b'7') == 3 => {
                    let code =
                        u8::from_str_radix(&rest[..leading(3, b'7')], 8).map_err(|_| "an octal escape is too large")?;
                    (Piece::Character(code.into()), leading(3, b'7'))
                }
                Some('1'..='9') => (group(&rest[..leading(2, b'9')])?, leading(2, b'9')),
                Some(letter) => match "abfnrtv\\".find(letter) {
                    Some(at) => (Piece::Character(b"\x07\x08\x0c\n\r\t\x0b\\"[at].into()), 1),
                    None if letter.is_ascii_alphabetic() => return Err(format!("unknown escape \\{letter}")),
                    None => (Piece::Character(c), 0),
                },
            };
            pieces.push(piece);
            replacement = &rest[length..];
        }
        Ok(pieces)
    }
}

/// What the latest part of a regular expression was, which decides whether it may be repeated.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// The start of the whole or of a branch, or an anchor such as `^`.
    Position,
    Item,
    Repetition,
    /// One that has been made lazy or possessive.
    FinishedRepetition,
}

/// Rewrites what the two dialects read differently, and refuses what Python refuses: `web|*` must not select all.
fn translate(mut source: &str, dollar: &str) -> Result<String, String> {
    let (mut out, mut latest, mut verbose) = (String::new(), Part::Position, false);
    while let Some(flags) = whole_pattern_flags(source) {
        verbose |= flags.contains('x');
        out.extend(flags.matches(['i', 'm', 's']).map(|flag| format!("(?{flag})")));
        source = &source[flags.len() + "(?)".len()..];
    }
    while let Some((c, rest)) = split_first(source) {
        source = rest;
        let (text, part) = match c {
            ' ' | '\t'..='\r' if verbose => continue,
            '#' if verbose => {
                source = rest.split_once('\n').unwrap_or_default().1;
                continue;
            }
            '(' if rest.starts_with("?#") => {
                source = rest.split_once(')').ok_or("unterminated comment")?.1;
                continue;
            }
            '(' => (group_start(&mut source)?, Part::Position),
            '\\' if rest.starts_with(['A', 'Z', 'b', 'B']) => (escape(&mut source, false)?, Part::Position),
            '\\' => (escape(&mut source, false)?, Part::Item),
            '[' => (class(&mut source)?, Part::Item),
            '$' => (dollar.into(), Part::Position),
            '^' | '|' => (c.into(), Part::Position),
            '?' | '+' if latest == Part::Repetition => (c.into(), Part::FinishedRepetition),
            '?' | '+' | '*' => (c.into(), Part::Repetition),
            '{' => repetition(&mut source)?.map_or((literal('{'), Part::Item), |counts| (counts, Part::Repetition)),
            _ => (c.into(), Part::Item),
        };
        match (part, latest) {
            (Part::Repetition, Part::Position) => return Err("nothing to repeat".into()),
            (Part::Repetition, Part::Repetition | Part::FinishedRepetition) => return Err("multiple repeat".into()),
            _ => (out, latest) = (out + &text, part),
        }
    }
    Ok(out)
}

/// For a translated pattern, in which a backslash itself is spelled by its number, and classes may be nested.
fn with_ascii_classes(pattern: &str) -> String {
    let classes = [('w', "0-9A-Za-z_"), ('d', "0-9"), ('s', r"\x09-\x0d\x20")];
    classes.iter().fold(pattern.into(), |pattern, (letter, members)| {
        let pattern = pattern.replace(&format!("\\{letter}"), &format!("[{members}]"));
        pattern.replace(&format!("\\{}", letter.to_ascii_uppercase()), &format!("[^{members}]"))
    })
}

/// The letters of a leading `(?i)`.
fn whole_pattern_flags(source: &str) -> Option<&str> {
    let letters = source.strip_prefix("(?")?;
    let (flags, rest) = letters.split_at(letters.find(|c| !"imsux".contains(c))?);
    (!flags.is_empty() && rest.starts_with(')')).then_some(flags)
}

/// Takes what belongs to a `(`, such as `?:` or `?P<name>`.
fn group_start(source: &mut &str) -> Result<String, String> {
    let Some(kind) = source.strip_prefix('?') else { return Ok("(".into()) };
    let after_flags = kind.trim_start_matches(['i', 'm', 's', 'u', '-']);
    let length = match kind.as_bytes() {
        [b'=' | b'!' | b'>', ..] => Some(1),
        [b'<', b'=' | b'!', ..] | [b'P', b'=', ..] => Some(2),
        [b'P', b'<', ..] => kind.find('>').map(|end| end + 1),
        [b'(', ..] => kind.find(')').map(|end| end + 1),
        _ if after_flags.starts_with(['a', 'x']) => {
            return Err("only the flags i, m, s and a leading (?x) are supported".into());
        }
        _ if after_flags.starts_with(')') => return Err("flags must come at the start".into()),
        _ => after_flags.strip_prefix(':').map(|rest| kind.len() - rest.len()),
    };
    let start;
    (start, *source) = kind.split_at(length.ok_or("unknown extension after '(?'")?);
    Ok(format!("(?{start}"))
}

fn literal(c: char) -> String {
    format!("\\x{{{:x}}}", u32::from(c))
}

/// Takes `2,5}` and the like; any other brace is an ordinary character.
fn repetition(source: &mut &str) -> Result<Option<String>, String> {
    let after = source.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    let counts = &source[..source.len() - after.len()];
    let Some(rest) = after.strip_prefix('}').filter(|_| !counts.is_empty() && counts.matches(',').count() <= 1) else {
        return Ok(None);
    };
    *source = rest;
    let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
    let count = |digits: &str, absent| match digits {
        "" => Ok(absent),
        _ => digits.parse::<u32>().map_err(|_| "the repetition is too large"),
    };
    if count(least, 0)? > count(most, u32::MAX)? {
        return Err("the least repetition is more than the most".into());
    }
    Ok(Some(format!("{{{},{most}}}", count(least, 0)?)))
}

/// Takes what follows a backslash.
fn escape(source: &mut &str, in_class: bool) -> Result<String, String> {
    let octal_digits = source.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    let (c, rest) = split_first(source).ok_or("a backslash at the end")?;
    let (radix, digits) = match c {
        'x' => (16, 1..3),
        'u' => (16, 1..5),
        'U' => (16, 1..9),
        '0'..='7' if c == '0' || in_class || octal_digits == 3 => (8, 0..octal_digits),
        _ => {
            *source = rest;
            return letter_escape(c, in_class);
        }
    };
    let code = source.get(digits.clone()).and_then(|digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?));
    let code = code.ok_or_else(|| format!("incomplete escape \\{c}"))?;
    *source = &source[digits.end..];
    Ok(literal(code))
}

fn letter_escape(c: char, in_class: bool) -> Result<String, String> {
    match c {
        'b' if in_class => Ok(literal('\x08')),
        'Z' if !in_class => Ok(r"\z".into()),
        'A' | 'b' | 'B' | '1'..='9' if !in_class => Ok(format!("\\{c}")),
        'a' | 'f' | 'n' | 'r' | 't' | 'v' | 'd' | 'D' | 's' | 'S' | 'w' | 'W' => Ok(format!("\\{c}")),
        _ if c.is_ascii_alphanumeric() => Err(format!("bad escape \\{c}")),
        _ => Ok(literal(c)),
    }
}

/// Takes what follows a `[`. Python has no nested classes and no `&&`, `--` or `~~`, so every member is spelled out.
fn class(source: &mut &str) -> Result<String, String> {
    fn member(source: &mut &str) -> Result<String, String> {
        let (c, rest) = split_first(source).ok_or("unterminated character set")?;
        *source = rest;
        if c == '\\' { escape(source, true) } else { Ok(literal(c)) }
    }
    let mut out = String::from(if source.starts_with('^') { "[^" } else { "[" });
    *source = source.strip_prefix('^').unwrap_or(source);
    loop {
        out += &member(source)?;
        if let Some(rest) = source.strip_prefix('-').filter(|rest| !rest.starts_with(']')) {
            *source = rest;
            out = out + "-" + &member(source)?;
        }
        if let Some(rest) = source.strip_prefix(']') {
            *source = rest;
            return Ok(out + "]");
        }
    }
}
