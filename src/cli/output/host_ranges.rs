//! Many ids in few characters: `db1, web[01-40,42]`.

use std::collections::BTreeMap;

/// Folds on the first or the last number in the ids, whichever gives less text.
pub fn fold(ids: &[&str]) -> String {
    let by_first = fold_at(ids, |id| id.find(is_digit));
    let by_last = fold_at(ids, |id| id.rfind(is_digit).map(|end| id[..end].trim_end_matches(is_digit).len()));
    if by_first.len() < by_last.len() { by_first } else { by_last }
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

fn fold_at(ids: &[&str], number_start: fn(&str) -> Option<usize>) -> String {
    let mut families: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for id in ids {
        let (prefix, rest) = id.split_at(number_start(id).unwrap_or(id.len()));
        let (number, suffix) = rest.split_at(rest.find(|c| !is_digit(c)).unwrap_or(rest.len()));
        families.entry((prefix, !number.is_empty(), suffix)).or_default().push(number);
    }
    let folded = families.into_iter().map(|((prefix, _, suffix), numbers)| match numbers[..] {
        [only] => format!("{prefix}{only}{suffix}"),
        _ => format!("{prefix}[{}]{suffix}", ranges(numbers)),
    });
    folded.collect::<Vec<_>>().join(", ")
}

fn ranges(mut numbers: Vec<&str>) -> String {
    numbers.sort_by_key(|number| (number.len(), *number));
    let follows = |a: &&str, b: &&str| {
        a.parse::<u64>().is_ok_and(|number| format!("{:0width$}", u128::from(number) + 1, width = a.len()) == *b)
    };
    let runs = numbers.chunk_by(follows).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.concat(),
    });
    runs.collect::<Vec<_>>().join(",")
}
