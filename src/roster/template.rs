//! A roster's file through its renderer pipe: Jinja, then YAML, then perhaps gpg.

use std::io::Read;
use std::rc::Rc;

use crate::base::config::Settings;
use crate::base::job::Argument;
use crate::base::yaml::{Content, Node};
use crate::base::{Cause, Context, Error, Map, Result, Value};
use crate::engine::fileserver::{FileRoots, Withheld};
use crate::render::{Renderer, Template, World, gpg};

/// Takes a text and what errors call it.
type Parse = fn(&str, &str) -> Result<Node>;

/// The lines of the nodes, and those in errors, are the file's own and not the rendered text's.
pub fn load(text: &str, origin: &str, settings: &Settings, parse: Parse) -> Result<Node> {
    let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|line| !line.starts_with('/'));
    let pipe = shebang.map(str::to_owned).or(settings.text("renderer")?).unwrap_or_else(|| "jinja|yaml".into());
    let renderers: Vec<_> = pipe.split(['|', '_']).map(str::trim).collect();
    if let Some(other) = renderers.iter().find(|name| !["jinja", "yaml", "json", "gpg"].contains(name)) {
        return Err(Error::unsupported(format!("{origin}:1: the {other} renderer is not supported in a roster")));
    }
    let mut node =
        if renderers.contains(&"jinja") && (text.lines().any(has_jinja) || settings.get("jinja_env").is_some()) {
            render(text, origin, settings, parse)?
        } else {
            parse(text, origin)?
        };
    if renderers.contains(&"gpg") {
        decrypt(&mut node, origin, &opts(settings))?;
    }
    Ok(node)
}

fn has_jinja(line: &str) -> bool {
    line.contains("{%") || line.contains("{#") || (line.contains("{{") && !line.trim_start().starts_with('#'))
}

fn opts(settings: &Settings) -> Map {
    let mut opts = settings.to_map();
    opts.insert("config_dir".into(), settings.config_dir().display().to_string().into());
    opts
}

fn render(text: &str, origin: &str, settings: &Settings, parse: Parse) -> Result<Node> {
    let world = Controller { roots: FileRoots::new(settings.file_roots()?), opts: opts(settings) };
    let template = Template { text, origin, saltenv: "base", ..Template::default() };
    let (rendered, lines) =
        Renderer::default().text_with_lines(&world, &template).map_err(|error| without_excerpt(error, text, origin))?;
    let written_at = |line: usize| lines.get(line.saturating_sub(1)).or(lines.last()).copied().unwrap_or(line);
    let mut node = parse(&rendered, origin).map_err(|mut error| {
        if let Some(Cause::YamlLine(line)) = error.cause {
            let problem = error.message.trim_start_matches(&format!("{origin}:{line}:"));
            error.message = format!("{origin}:{}:{problem} (line {line} of the rendered text)", written_at(line));
        }
        error
    })?;
    visit(&mut node, &mut |node| {
        node.line = written_at(node.line);
        Ok(())
    })?;
    Ok(node)
}

/// A template's error quotes the lines around it, and here those hold passwords.
fn without_excerpt(mut error: Error, text: &str, origin: &str) -> Error {
    let message = error.message.clone();
    let Some((shown, chain)) = message.rsplit_once("\n---\nin ") else { return error.at(origin) };
    let (place, users) = chain.split_at(chain.find('\n').unwrap_or(chain.len()));
    let number = place.strip_prefix(origin).and_then(|rest| rest.strip_prefix(':')?.parse::<usize>().ok());
    let line = number.and_then(|number| text.lines().nth(number.checked_sub(1)?)).unwrap_or_default();
    let mut problem = shown.split("; line ").next().unwrap_or_default();
    if line.to_lowercase().contains("passw") {
        problem = "the Jinja on this line fails; as the line may hold a password, the cause is not shown";
        error.hint = None;
    } else if problem.contains("natron has no such function") {
        problem = "as under Salt, a roster cannot call `salt` functions";
    }
    error.message = format!("{place}: {problem}{users}");
    error.hint.get_or_insert_with(|| "if the braces are plain text, make `#!yaml` the file's first line".into());
    error
}

fn decrypt(document: &mut Node, origin: &str, opts: &Map) -> Result<()> {
    visit(document, &mut |Node { line, content }| {
        if let Content::Scalar { value: value @ Value::Str(_), spelling } = content {
            let plain = gpg::decrypt(value.clone(), opts, &Default::default())
                .map_err(|error| error.at(format_args!("{origin}:{line}")))?;
            if plain != *value {
                (*spelling, *value) = (plain.to_string(), plain);
            }
        }
        Ok(())
    })
}

fn visit(node: &mut Node, change: &mut dyn FnMut(&mut Node) -> Result<()>) -> Result<()> {
    change(node)?;
    match &mut node.content {
        Content::Scalar { .. } => Ok(()),
        Content::List(items) => items.iter_mut().try_for_each(|item| visit(item, change)),
        Content::Map(pairs) => {
            pairs.iter_mut().try_for_each(|(key, value)| visit(key, change).and(visit(value, change)))
        }
    }
}

/// As under Salt, a roster has `opts` and imports from `file_roots`, but no functions, grains or pillar.
struct Controller {
    roots: FileRoots,
    opts: Map,
}

impl World for Controller {
    fn secrets(&self) -> Option<&crate::base::secrets::Secrets> {
        None
    }

    fn source(&self, saltenv: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        let Some(mut file) = self.roots.open(&Withheld::default(), saltenv, path)? else { return Ok(None) };
        let mut content = Vec::new();
        file.read_to_end(&mut content).context(|| format!("cannot read salt://{path}"))?;
        Ok(Some(content.into()))
    }

    fn has_function(&self, _: &str) -> bool {
        false
    }

    fn call_function(&self, name: &str, _: Vec<Argument>) -> Result<Value> {
        Err(Error::unsupported(format!("a roster cannot call {name}")))
    }

    fn one_grain(&self, _: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    fn all_grains(&self) -> Result<Map> {
        Ok(Map::new())
    }

    fn whole_pillar(&self) -> Result<Rc<Value>> {
        Ok(Rc::new(Map::new().into()))
    }

    fn settings(&self) -> &Map {
        &self.opts
    }
}
