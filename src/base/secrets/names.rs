//! What a name, or a value's look, tells of a secret. `docs/secrets.md` lists the rules.

use std::ops::Range;

use super::MASK;

/// Anywhere in a word.
const STEMS: &str = "passw passphrase secret token credential apikey";
const WORDS: &str = "pass pwd pw psk creds bindpw rootpw privkey authkey accesskey privatekey authorization";
/// After a telling word, these make the name one of a fact about the secret.
const FACTS: &str = "file files path dir directory url uri name id ids user username length len size min max ttl age \
    days timeout lifetime expiry expiration expire expires interval type method policy mode format algorithm \
    encryption authentication auth enabled required command cmd prompt header endpoint source pillar num backend \
    provider store";
/// Before `key`, `pass` or `tokens`, these make it another thing.
const OTHERS: &str = "public pub gpg pgp host primary foreign sort cache partition routing authorized repo apt";
const SERVERS: &str = "proxy fastcgi uwsgi scgi grpc fs";
/// Below a telling key, these name what goes with the secret.
const DETAILS: &str = "user username login name host hostname port database path file type owner group mode";
const PLAIN: &str = "true false none null auto default enabled disabled required optional";
const PLACES: &str = "/etc/ /var/ /usr/ /opt/ /srv/ /run/ /home/ /root/ /tmp/ ~/ salt://";
const ENDINGS: &str = ".key .pem .crt .pub .gpg .asc";
const PUBLIC_KEYS: &str = "ssh-rsa ssh-ed25519 ssh-dss ecdsa-sha2- sk-ssh- sk-ecdsa- AAAAB3Nza AAAAC3Nza AAAAE2Vj";
/// Anything shorter occurs everywhere by chance.
pub const SHORTEST: usize = 4;

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// `dbPassword` and `DB_PASSWORD` both give `db password`.
fn in_words(name: &str) -> String {
    let (mut words, mut follows_lower) = (String::with_capacity(name.len() + 2), false);
    for c in name.chars() {
        if c.is_ascii_uppercase() && follows_lower {
            words.push(' ');
        }
        words.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        follows_lower = c.is_ascii_lowercase();
    }
    words
}

pub fn is_telling(name: &str) -> bool {
    let (mut before, mut is_telling) = ("", false);
    for word in in_words(name).split_ascii_whitespace() {
        is_telling = match word {
            "key" | "keys" if is_in(OTHERS, before) || (before, word) == ("ssh", "keys") => false,
            "key" | "keys" => !before.is_empty(),
            "pass" => !is_in(SERVERS, before),
            "tokens" => before != "server",
            _ if is_in(WORDS, word) || STEMS.split(' ').any(|stem| word.contains(stem)) => true,
            _ => is_telling && !is_in(FACTS, word) && (!is_in("key keys", before) || is_in("base data value", word)),
        };
        before = word;
    }
    is_telling
}

/// For a pillar's key, which may be below a telling one.
pub fn is_secret_place(key: &str, is_inherited: bool) -> bool {
    let is_detail = || in_words(key).split_ascii_whitespace().last().is_some_and(|word| is_in(DETAILS, word));
    is_telling(key) || (is_inherited && !is_detail())
}

pub fn is_trivial(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    text.len() < SHORTEST || PLAIN.split(' ').any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// A path, a public key or a certificate. An address is not: a webhook's is its secret.
pub fn is_public(text: &[u8]) -> bool {
    let starts = |list: &str| list.split(' ').any(|start| text.starts_with(start.as_bytes()));
    let is_armoured = text.starts_with(b"-----BEGIN ") && memchr::memmem::find(text, b"PRIVATE KEY").is_none();
    let has = |part: &[u8]| memchr::memmem::find(text, part).is_some();
    let is_file = !has(b" ") && ENDINGS.split(' ').any(|ending| text.ends_with(ending.as_bytes()));
    is_file || starts(PLACES) || starts(PUBLIC_KEYS) || (is_armoured && (has(b"PUBLIC KEY") || has(b"CERTIFICATE")))
}

/// One OpenSSH public key or certificate, or public documents in PEM, and nothing else.
pub fn is_public_document(text: &[u8]) -> bool {
    let text = str::from_utf8(text).unwrap_or_default().trim();
    let is_for_ssh =
        PUBLIC_KEYS.split(' ').any(|start| text.starts_with(start)) && text.split_whitespace().count() <= 3;
    is_for_ssh || (text.starts_with("-----BEGIN ") && text.ends_with("-----") && !text.contains("PRIVATE KEY"))
}

/// For a value under the bare name `key`, which more often names an entry.
pub fn looks_random(text: &str) -> bool {
    let is_encoded = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte));
    text.len() >= 16 && is_encoded && text.contains(|c: char| c.is_ascii_digit())
}

/// What is a secret under any name: a private key, and the password in an address.
pub fn evident_secrets(text: &str) -> impl Iterator<Item = &str> {
    let key = text.contains("PRIVATE KEY").then(|| {
        let start = text.find("-----BEGIN ")?;
        Some(&text[start..start + text[start..].rfind("-----")? + 5])
    });
    let passwords = text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c == '/' || c.is_whitespace()).next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1).filter(|password| !password.starts_with(['$', '{']))
    });
    key.flatten().into_iter().chain(passwords)
}

/// The rest of a line after a telling name and its `=` or `:`.
pub fn labelled(line: &str) -> Option<Range<usize>> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let mut start = 0;
    for (at, _) in line.match_indices([':', '=']) {
        let before = line[start..at].trim_end_matches([' ', '\t', '"', '\'']);
        start = at + 1;
        if is_telling(before.rsplit(|c| !is_in_name(c)).next().unwrap_or_default()) {
            let value = line[start..].trim();
            let begin = line.len() - line[start..].trim_start().len();
            let is_secret = !is_trivial(value.as_bytes()) && !is_public(value.as_bytes());
            return is_secret.then(|| begin..begin + value.len());
        }
    }
    None
}

/// For a line of a file that an error quotes, before anything is known of its values. Jinja in a value's place stays.
pub fn hide_labelled(line: &str) -> String {
    let is_literal = |value: &Range<usize>| !line[value.clone()].trim_start_matches(['"', '\'']).starts_with("{{");
    let is_statement =
        |value: &Range<usize>| line[..value.start].contains("{%") && !line[value.clone()].starts_with(['"', '\'']);
    match labelled(line).filter(|value| is_literal(value) && !is_statement(value)) {
        Some(value) => format!("{}{MASK}", &line[..value.start]),
        None => line.into(),
    }
}
