//! Tells a misspelled setting from a key of the user's own, such as `ssl_port` beside Salt's `ssh_port`.

/// A list of these is a likely key of one's own: `ssh_users`, `interfaces`.
const COUNTABLE: [&str; 10] =
    ["dir", "file", "host", "id", "interface", "key", "password", "port", "user", "environment"];
/// Shorter names are a letter away from too many words.
const LEAST_LETTERS: usize = 6;
/// From this length on, two slips still leave no doubt.
const LONG_NAME: usize = 16;

pub fn is_slip_for(typed: &str, name: &str) -> bool {
    if typed.len().abs_diff(name.len()) > 3 || !typed.is_ascii() || typed == name {
        return false;
    }
    let letters = |text: &'_ str| -> Vec<u8> {
        text.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase()).collect()
    };
    // No two slips change both ends and leave the name recognisable, and most keys end here.
    let ends = |text: &str| [text.bytes().next(), text.bytes().last()].map(|end| end.map(|it| it.to_ascii_lowercase()));
    if ends(typed).iter().zip(ends(name)).all(|(one, other)| *one != other) {
        return false;
    }
    if letters(typed) == letters(name) {
        return true;
    }
    let typed = &typed.to_ascii_lowercase().replace('-', "_");
    let is_plural =
        typed.strip_suffix('s') == Some(name) && COUNTABLE.contains(&name.rsplit('_').next().unwrap_or(name));
    if name.len() < LEAST_LETTERS || is_plural || typed.contains(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let (words, wanted): (Vec<_>, Vec<_>) = (typed.split('_').collect(), name.split('_').collect());
    let distance = strsim::osa_distance(typed, name);
    match (&words[..], &wanted[..]) {
        ([word], [wanted]) => distance == 1 && is_fumbled(word, wanted) && wanted.strip_suffix('s') != Some(word),
        _ => {
            distance <= 1 + usize::from(name.len() >= LONG_NAME)
                && words.len() == wanted.len()
                && words.iter().zip(&wanted).all(|(word, wanted)| is_misspelled(word, wanted))
        }
    }
}

/// Another letter turns a short word into another word: `ssh`, `ssl`, `sshd`; `sock`, `lock`.
fn is_misspelled(word: &str, wanted: &str) -> bool {
    let is_long = wanted.len() >= 4 && word.get(..1) == wanted.get(..1);
    word == wanted
        || strsim::osa_distance(word, wanted) == 1
            && (is_fumbled(word, wanted) || word.strip_suffix('s') == Some(wanted) || is_long)
        || is_long && (wanted.len() >= 8 || word.starts_with(wanted))
}

/// For words that are one edit apart: a letter is left out or doubled, or two have changed places.
fn is_fumbled(word: &str, wanted: &str) -> bool {
    let same = word.bytes().zip(wanted.bytes()).take_while(|(one, other)| one == other).count();
    let word = word.as_bytes();
    match word.len().cmp(&wanted.len()) {
        std::cmp::Ordering::Less => true,
        std::cmp::Ordering::Equal => word.get(same + 1..) != wanted.as_bytes().get(same + 1..),
        std::cmp::Ordering::Greater => same > 0 && word.get(same) == word.get(same - 1),
    }
}
