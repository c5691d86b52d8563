//! Which files react to which tags.

use crate::base::config::{Setting, Settings};
use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map, text, yaml};
use crate::master::bus::{Event, MANAGE_REACTOR};

pub struct Rules {
    /// Each glob with its files.
    all: Vec<(String, Vec<String>)>,
    /// The last request's id and result, since a request may come twice.
    last: (Value, Map),
}

fn read(setting: &Setting) -> Result<Vec<(String, Vec<String>)>> {
    let wanted = "a list of tags, each with its files, such as `- 'salt/minion/*/start': [/srv/reactor/start.sls]`";
    let mut all = Vec::new();
    for item in setting.items().iter().filter(|item| !item.is_null()) {
        for rule in item.entries().map_err(|_| item.expected(wanted))? {
            all.push((rule.key.clone(), rule.list()?));
        }
    }
    Ok(all)
}

impl Rules {
    /// `reactor` has the rules, or names a file of them.
    pub fn read(settings: &Settings) -> Result<Self> {
        let all = match settings.get("reactor").map(|setting| (setting, setting.path())) {
            None => Vec::new(),
            Some((_, Ok(Some(path)))) => {
                let origin = path.display().to_string();
                read(&Setting::from_value("reactor", &yaml::load(&text::read_file(&path)?, &origin)?, &origin))?
            }
            Some((setting, _)) => read(setting)?,
        };
        Ok(Self { all, last: Default::default() })
    }

    /// Each once, though several rules name it.
    pub fn files_for(&self, tag: &str) -> indexmap::IndexSet<&str> {
        self.all
            .iter()
            .filter(|(glob, _)| glob_matches(glob, tag))
            .flat_map(|(_, files)| files)
            .map(|it| &**it)
            .collect()
    }

    /// `None` if the event is no request.
    pub fn manage(&mut self, action: &str, data: &Value) -> Option<Event> {
        let (request, glob) = (data.get("request")?, data.get("event").map(Value::to_string).unwrap_or_default());
        if *request != self.last.0 {
            let (status, comment) = match (action, self.all.iter().position(|(own, _)| *own == glob)) {
                ("add", Some(_)) => (false, "Reactor already exists."),
                ("add", None) => {
                    self.all.push((glob, data.get("reactors")?.as_list()?.iter().map(Value::to_string).collect()));
                    (true, "Reactor added.")
                }
                ("delete", Some(at)) => (!self.all.remove(at).0.is_empty(), "Reactor deleted."),
                ("delete", None) => (false, "Reactor does not exists."),
                _ => (true, ""),
            };
            self.last = (request.clone(), map! { "status" => status, "comment" => comment });
        }
        let listed: Value = self.all.iter().map(|(glob, files)| map! { glob => files.clone() }).collect();
        let tag = format!("{MANAGE_REACTOR}{action}-{}", if action == "list" { "results" } else { "complete" });
        Some(Event::new(
            tag,
            map! { "answers" => request.clone(), "reactors" => listed, "result" => self.last.1.clone() },
        ))
    }
}
