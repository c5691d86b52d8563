//! A number of hosts, or a percentage of those targeted.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    Count(usize),
    Percent(f64),
}

impl Share {
    pub const EXPECTED: &str = "a number of hosts, or a percentage such as 10%";

    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        }
    }

    /// Rounds down, but not to nothing.
    pub fn of(self, hosts: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (hosts as f64 * percent / 100.0) as usize,
        }
        .max(1)
    }
}
