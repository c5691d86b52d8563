//! From the words of a command line to a job with Salt's fields.

use crate::cli::flags::{self, is_on};
use crate::cli::hosts;
use crate::config::Settings;
use crate::job;
use crate::value::{Error, Map, Result, Value, map, yaml};

/// `tgt`, `tgt_type` and `delimiter`.
pub fn target(expression: &str, settings: &Settings) -> Result<Map> {
    let mut fields = map! { "tgt" => expression, "tgt_type" => hosts::target_type(settings)? };
    fields.extend(settings.text("delimiter")?.map(|delimiter| ("delimiter".into(), delimiter.into())));
    Ok(fields)
}

/// The same job for just these minions.
pub fn narrowed(job: &Map, ids: &[String]) -> Map {
    job.clone().with("tgt", ids.iter().collect()).with("tgt_type", "list".into())
}

/// The `arg` that holds these keywords.
pub fn keywords(named: Map) -> Value {
    named.with("__kwarg__", true.into()).into()
}

pub fn read(mut words: Vec<String>, settings: &Settings) -> Result<Map> {
    if settings.was_typed("doc") {
        words.resize(words.len().max(1), "*".into());
        if words.get(1).is_none_or(|function| function != "sys.doc") {
            words.insert(1, "sys.doc".into());
        }
    }
    let (expression, function, given) = match &words[..] {
        [expression] if is_on(settings, "preview_target")? => return target(expression, settings),
        [expression, function, given @ ..] => (expression, function, given),
        _ => {
            return Err(
                Error::usage("a target and a function are needed").hint("for example: natron exec '*' test.ping")
            );
        }
    };
    let (mut job, no_parse) = (target(expression, settings)?, flags::no_parse(settings)?);
    if function.contains(',') {
        let functions: Vec<_> = function.split(',').collect();
        let lists = split(given, functions.len(), &settings.text("args_separator")?.unwrap_or_else(|| ",".into()))?;
        job.extend(map! { "fun" => functions, "arg" => lists.iter().map(|words| arguments(words, &no_parse)).collect::<Value>() });
    } else {
        job.extend(map! { "fun" => function, "arg" => arguments(given, &no_parse) });
    }
    for key in ["metadata", "ret", "ret_config", "ret_kwargs", "module_executors", "executor_opts"] {
        let typed = settings.was_typed(key).then(|| settings.text(key)).transpose()?.flatten();
        job.extend(typed.map(|text| (key.into(), yaml::load_word(&text))));
    }
    job.extend(is_on(settings, "start_event")?.then(|| ("start_event".into(), true.into())));
    Ok(job)
}

fn arguments(words: &[String], no_parse: &[String]) -> Value {
    let (positional, named): (Vec<_>, Vec<_>) =
        job::arguments_from_words(words, no_parse).into_iter().partition(|given| given.name.is_none());
    let named: Map = named.into_iter().map(|given| (given.name.into(), given.value)).collect();
    positional.into_iter().map(|given| given.value).chain((!named.is_empty()).then(|| keywords(named))).collect()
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
        let job = read(line.iter().map(ToString::to_string).collect(), &Settings::from_flags(Map::new()))?;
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
