//! `ext_pillar`. One that fails, or that natron lacks, is an error: states must not run on half their data.

use super::Compiler;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, json, map, target, yaml};
use crate::engine::extensions::Kind;
use crate::render::gpg;
use crate::render::nacl::Keys;

pub const EXTERNAL: [&str; 9] =
    ["cmd_json", "cmd_yaml", "file_tree", "git", "gpg", "nacl", "nodegroups", "stack", "vault"];

impl Compiler<'_> {
    pub(super) fn add_external(&self, pillar: &mut Map, errors: &mut Vec<String>) {
        let Some(sources) = self.cx.opts.get("ext_pillar").filter(|sources| sources.is_truthy()) else { return };
        let Some(sources) = sources.as_list().and_then(|all| all.iter().map(Value::as_map).collect::<Option<Vec<_>>>())
        else {
            return errors.push("The \"ext_pillar\" option is malformed".into());
        };
        let excluded = self.cx.opts.get("exclude_ext_pillar").and_then(Value::as_list).unwrap_or_default();
        for (name, setting) in sources.into_iter().flatten().filter(|(name, _)| !excluded.contains(name)) {
            match self.external(&name.to_string(), setting, pillar, errors) {
                Ok(data) => self.merge(pillar, data),
                Err(error) if error.kind == crate::base::ErrorKind::Unsupported => errors.push(error.to_string()),
                Err(error) => errors.push(self.failure(&format!("ext_pillar {name}"), &error)),
            }
        }
    }

    fn external(&self, name: &str, setting: &Value, pillar: &Map, errors: &mut Vec<String>) -> Result<Map> {
        let (cx, function) = (self.cx, format!("{name}.ext_pillar"));
        let data = match name {
            _ if cx.may_be_extension(Kind::Pillar, &function) => {
                let mut arguments = vec![Argument::positional(cx.id), Argument::positional(pillar.clone())];
                match setting {
                    Value::Map(named) => {
                        arguments.extend(named.iter().map(|(name, it)| Argument::named(&name.to_string(), it.clone())))
                    }
                    _ => arguments.extend(
                        setting
                            .as_list()
                            .unwrap_or(std::slice::from_ref(setting))
                            .iter()
                            .cloned()
                            .map(Argument::positional),
                    ),
                }
                cx.call_extension(Kind::Pillar, &function, arguments)?
            }
            "cmd_yaml" => yaml::load(&self.output_of(setting)?, "the command's output")?,
            "cmd_json" => json::parse(&self.output_of(setting)?)?,
            "file_tree" => return self.file_tree(setting),
            "git" => return self.git(setting, errors),
            "gpg" => gpg::decrypt(pillar.clone().into(), cx.opts, &cx.secrets)?,
            "nacl" => {
                let mut decrypted = pillar.clone().into();
                Keys::new(cx.opts, Map::new()).decrypt_within(&mut decrypted, &cx.secrets).map(|()| decrypted)?
            }
            "nodegroups" => return self.nodegroups(setting, pillar),
            "stack" => return self.stack(setting, pillar),
            "vault" => return self.vault(setting, pillar),
            _ => {
                return Err(Error::unsupported(format!("the external pillar '{name}' is not supported"))
                    .hint(format!("natron has {}, and those in the tree's _pillar", EXTERNAL.join(", "))));
            }
        };
        match data {
            Value::Map(data) => Ok(data),
            Value::Null => Ok(Map::new()),
            other => Err(Error::execution(format!("it gave {}, not a map", other.kind()))),
        }
    }

    fn nodegroups(&self, setting: &Value, pillar: &Map) -> Result<Map> {
        self.cx.set_pillar(pillar.clone());
        let mut groups = Vec::new();
        for name in self.cx.opts.get("nodegroups").and_then(Value::as_map).into_iter().flat_map(|groups| groups.keys())
        {
            groups.extend(
                self.cx.matches(self.cx.id, &name.to_string(), target::Kind::Nodegroup, ":")?.then(|| name.clone()),
            );
        }
        let key = setting.get("pillar_name").unwrap_or(setting).as_str().unwrap_or("nodegroups");
        Ok(map! { key => groups })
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
