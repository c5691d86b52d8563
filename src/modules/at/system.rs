//! The queue of at.

use crate::base::{Error, Map, Result, map};
use crate::engine::args;
use crate::host::{Host, Observer, Tool, lines};

/// Salt's mark, in a job's script.
const TAG: &str = "### SALT: ";

pub struct Job {
    pub number: u32,
    time: jiff::civil::DateTime,
    queue: String,
    user: String,
    pub tag: String,
}

args! {
    pub struct Filter {
        /// Only jobs with this tag.
        tag: Option<String> = None,
        /// Only this user's.
        runas: Option<String> = None,
        /// Only those of this hour.
        hour: Option<i32> = None,
        /// Of this minute.
        minute: Option<i32> = None,
        /// Of this day.
        day: Option<i32> = None,
        /// Of this month.
        month: Option<i32> = None,
        /// Of this year.
        year: Option<i32> = None,
    }
}

impl Filter {
    pub fn admits(&self, job: &Job) -> bool {
        let (time, year) = (job.time, self.year.map(|year| if year < 100 { year + 2000 } else { year }));
        let parts = [
            (self.hour, time.hour()),
            (self.minute, time.minute()),
            (self.day, time.day()),
            (self.month, time.month()),
        ];
        parts.iter().all(|(wanted, own)| wanted.is_none_or(|it| it == i32::from(*own)))
            && year.is_none_or(|it| it == i32::from(time.year()))
            && [(&self.tag, &job.tag), (&self.runas, &job.user)]
                .iter()
                .all(|(wanted, own)| wanted.as_ref().is_none_or(|it| it == *own))
    }
}

impl Job {
    /// `7 Thu Jan  1 10:00:00 2099 a root`
    fn parse(line: &str) -> Option<Self> {
        let [number, _, date @ .., queue, user] = &line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let time = jiff::civil::DateTime::strptime("%b %d %H:%M:%S %Y", date.join(" ")).ok()?;
        Some(Self {
            number: number.parse().ok()?,
            time,
            queue: (*queue).into(),
            user: (*user).into(),
            tag: String::new(),
        })
    }

    pub fn describe(&self) -> Map {
        let Self { number, time, queue, user, tag } = self;
        map! { "job" => *number, "date" => time.date().to_string(), "time" => time.time().to_string(), "queue" => queue, "user" => user, "tag" => tag }
    }
}

pub fn script(number: u32) -> Result<String> {
    Observer.consult(Tool::new("at").args(["-c", &number.to_string()]))?.checked()
}

pub fn jobs() -> Result<Vec<Job>> {
    let tagged = |line: &str| {
        let job = Job::parse(line).ok_or_else(|| Error::execution(format!("atq's line is not understood: {line}")))?;
        // It may have run by now.
        let script = script(job.number).unwrap_or_default();
        Ok(Job { tag: script.lines().find_map(|line| line.strip_prefix(TAG)).unwrap_or_default().into(), ..job })
    };
    Observer.consult(Tool::new("atq"))?.checked()?.lines().map(tagged).collect()
}

/// Nothing if the job has run already.
pub fn add(host: &Host, time: &str, command: &str, tag: Option<&str>, user: Option<&str>) -> Result<Option<Job>> {
    let mark =
        tag.map(|tag| lines::one_line("a tag", tag).map(|()| format!("{TAG}{tag}\n"))).transpose()?.unwrap_or_default();
    // A job keeps the environment in which it was made.
    let at = host.actor(user)?.tool("at", None)?.operands([time]).stdin(format!("{mark}{command}\n"));
    let reply = host.perform(at)?;
    let number = reply.stderr.lines().find_map(|line| line.strip_prefix("job ")?.split(' ').next()?.parse().ok());
    reply.checked()?;
    Ok(jobs()?.into_iter().find(|job| Some(job.number) == number))
}

pub fn remove(host: &Host, jobs: &[Job]) -> Result<Vec<String>> {
    let numbers: Vec<_> = jobs.iter().map(|job| job.number.to_string()).collect();
    (!numbers.is_empty()).then(|| host.perform(Tool::new("atrm").args(&numbers))?.checked()).transpose()?;
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_line_gives_its_time(seconds in 0..4_000_000_000i64) {
            let time = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::from_second(seconds).unwrap());
            prop_assert_eq!(Job::parse(&format!("7\t{} a root", time.strftime("%a %b %e %T %Y"))).unwrap().time, time);
        }
    }
}
