//! From the words of a command line to a job with Salt's fields.

use crate::base::config::Settings;
use crate::base::{Error, Result, yaml};
use crate::cli::{evidence, hosts, notes, undoable};
use crate::engine::Notes;
use crate::master::order::Job;
use crate::transport::publish::{MARKS_DRIFT, NOTES};

/// A job with no function yet.
pub fn target(expression: &str, settings: &Settings) -> Result<Job> {
    Ok(Job { delimiter: settings.text("delimiter")?, ..Job::new(expression, &hosts::target_type(settings)?) })
}

pub fn read(mut words: Vec<String>, settings: &Settings) -> Result<Job> {
    if settings.was_typed("doc") {
        words.resize(words.len().max(1), "*".into());
        if words.get(1).is_none_or(|function| function != "sys.doc") {
            words.insert(1, "sys.doc".into());
        }
    }
    let (expression, function, given) = match &words[..] {
        [expression] if settings.is_on("preview_target")? => return target(expression, settings),
        [expression, function, given @ ..] => (expression, function, given),
        _ => {
            return Err(
                Error::usage("a target and a function are needed").hint("for example: natron exec '*' test.ping")
            );
        }
    };
    let mut job = target(expression, settings)?;
    let functions: Vec<_> = function.split(',').collect();
    let lists = match functions.len() {
        1 => vec![given.to_vec()],
        count => split(given, count, &settings.text("args_separator")?.unwrap_or_else(|| ",".into()))?,
    };
    for (function, words) in functions.into_iter().zip(lists) {
        let mut arguments = evidence::arguments(function, &words, settings)?;
        undoable::add(&mut arguments, function, settings)?;
        job = job.calling(function, arguments);
    }
    for key in ["metadata", "ret", "ret_config", "ret_kwargs", "module_executors", "executor_opts"] {
        let typed = settings.was_typed(key).then(|| settings.text(key)).transpose()?.flatten();
        job.options.extend(typed.map(|text| (key.into(), yaml::load_word(&text))));
    }
    job.options.extend(settings.is_on("start_event")?.then(|| ("start_event".into(), true.into())));
    job.options.extend(evidence::wants_verdicts(settings)?.then(|| (MARKS_DRIFT.into(), true.into())));
    let notes = match notes::wanted(function, settings)? {
        _ if job.calls.len() > 1 || settings.is_on("async")? => None,
        Notes::All => Some("all"),
        Notes::OfFailures => Some("failures"),
        Notes::None => None,
    };
    job.options.extend(notes.map(|notes| (NOTES.into(), notes.into())));
    Ok(job)
}

/// The separator stands alone between words; only if that does not add up is it looked for inside them.
fn split(words: &[String], functions: usize, separator: &str) -> Result<Vec<Vec<String>>> {
    let mut lists: Vec<_> = words.split(|word| word == separator).map(<[String]>::to_vec).collect();
    if lists.len() != functions {
        let parts = words.join("\0");
        lists = parts
            .split(separator)
            .map(|list| list.split('\0').filter(|word| !word.is_empty()).map(Into::into).collect())
            .collect();
    }
    if lists.len() != functions {
        return Err(Error::usage(format!(
            "{functions} functions need {functions} lists of arguments, not {}",
            lists.len()
        ))
        .hint("for example: natron exec '*' cmd.run,test.ping uptime ,"));
    }
    Ok(lists)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn functions_and_arguments(line: &[&str]) -> Result<String> {
        let job =
            read(line.iter().map(ToString::to_string).collect(), &Settings::from_flags(Default::default()))?.to_load();
        Ok(format!("{} {}", job["fun"], job["arg"]))
    }

    #[test]
    fn arguments_are_shared_out_as_by_salt() {
        let read = |line: &[&str]| functions_and_arguments(line).unwrap();
        assert_eq!(read(&["*", "a.b", "1", "k=no", "x,y"]), "a.b [1, 'x,y', {'k': False, '__kwarg__': True}]");
        assert_eq!(read(&["*", "a.b,c.d", "x,y", ",", "2"]), "['a.b', 'c.d'] [['x,y'], [2]]");
        assert_eq!(read(&["*", "a.b,c.d,e.f", "x y,,z"]), "['a.b', 'c.d', 'e.f'] [['x y'], [], ['z']]");
        assert!(functions_and_arguments(&["*", "a.b,c.d"]).unwrap_err().message.contains("2 lists"));
    }
}
