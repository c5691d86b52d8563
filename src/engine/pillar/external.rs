//! `ext_pillar`. One that fails, or that natron lacks, is an error: states must not run on half their data.

use super::Compiler;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, json, yaml};

impl Compiler<'_> {
    pub(super) fn add_external(&self, pillar: &mut Map, errors: &mut Vec<String>) {
        let Some(sources) = self.cx.opts.get("ext_pillar").filter(|sources| sources.is_truthy()) else { return };
        let Some(sources) = sources.as_list().and_then(|all| all.iter().map(Value::as_map).collect::<Option<Vec<_>>>())
        else {
            return errors.push("The \"ext_pillar\" option is malformed".into());
        };
        let excluded = self.cx.opts.get("exclude_ext_pillar").and_then(Value::as_list).unwrap_or_default();
        for (name, setting) in sources.into_iter().flatten().filter(|(name, _)| !excluded.contains(name)) {
            match self.external(&name.to_string(), setting) {
                Ok(data) => self.merge(pillar, data),
                Err(error) if error.kind == crate::base::ErrorKind::Unsupported => errors.push(error.to_string()),
                Err(error) => errors.push(self.failure(&format!("ext_pillar {name}"), &error)),
            }
        }
    }

    fn external(&self, name: &str, setting: &Value) -> Result<Map> {
        let data = match name {
            "cmd_yaml" => yaml::load(&self.output_of(setting)?, "the command's output")?,
            "cmd_json" => json::parse(&self.output_of(setting)?)?,
            "file_tree" => return self.file_tree(setting),
            _ => {
                return Err(Error::unsupported(format!("the external pillar '{name}' is not supported"))
                    .hint("natron has cmd_yaml, cmd_json and file_tree"));
            }
        };
        match data {
            Value::Map(data) => Ok(data),
            Value::Null => Ok(Map::new()),
            other => Err(Error::execution(format!("the command printed {}, not a map", other.kind()))),
        }
    }

    fn output_of(&self, setting: &Value) -> Result<String> {
        let command =
            setting.get("command").or(setting.as_list().and_then(<[_]>::first)).unwrap_or(setting).to_string();
        // The command may have the id inside quotes of either kind, so no quoting of ours would be right.
        let id = self.cx.id;
        if command.contains("%s")
            && (id.starts_with('-') || !id.chars().all(|c| c.is_alphanumeric() || "._-@:".contains(c)))
        {
            return Err(Error::execution(format!("the id {id:?} is not safe to put in a command")));
        }
        let argument = |name: &str, value: Value| Argument { name: Some(name.into()), value, spelling: None };
        let arguments = vec![argument("cmd", command.replace("%s", id).into()), argument("python_shell", true.into())];
        let done = self.cx.call("cmd.run_all", arguments)?;
        let field = |name| done.get(name).map(Value::to_string).unwrap_or_default();
        match field("retcode").as_str() {
            "0" => Ok(field("stdout")),
            status => Err(Error::execution(format!("the command exited with status {status}: {}", field("stderr")))),
        }
    }
}
