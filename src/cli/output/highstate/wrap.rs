//! Wraps warnings as Python's `textwrap` does.

const WIDTH: usize = 80;

/// Every line starts with `indent` spaces.
pub fn fill(text: &str, indent: usize) -> String {
    let text: Vec<char> = text.chars().map(|c| if c.is_ascii_whitespace() { ' ' } else { c }).collect();
    let (room, mut lines, mut rest) = (WIDTH - indent, Vec::new(), text.as_slice());
    while !rest.is_empty() {
        if !lines.is_empty() {
            rest = &rest[rest.iter().take_while(|c| **c == ' ').count()..];
        }
        let mut end = (1..=room.min(rest.len())).rfind(|at| can_break(rest, *at)).unwrap_or_default();
        // A word too long for any line fills this one.
        if (end + 1..=(end + room).min(rest.len())).all(|at| !can_break(rest, at)) {
            end = room.min(rest.len());
        }
        let line = String::from_iter(&rest[..end]);
        if !line.trim_end().is_empty() {
            lines.push(format!("{:indent$}{}", "", line.trim_end()));
        }
        rest = &rest[end..];
    }
    lines.join("\n")
}

/// Lines break around spaces, and after the hyphen between two words.
fn can_break(text: &[char], at: usize) -> bool {
    match text.split_at(at) {
        (_, []) => true,
        ([.., a, b, '-'], [c, d, ..]) if [a, b, c, d].iter().all(|letter| letter.is_alphabetic()) => true,
        (before, [next, ..]) => (before.last() == Some(&' ')) != (*next == ' '),
    }
}
