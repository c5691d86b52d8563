//! Follows a host's templates to the files that they read, by rendering them again. The text and the variables are the
//! controller's own. The host supplies only what its functions returned, so none of them runs twice.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::Access;
use super::context::{Answers, HostContext};
use super::named::Named;
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value};
use crate::engine::remote::{Explanation, GatheredGrains, Question, Trace, TracedAnswer};
use crate::engine::{Ctx, Url};
use crate::render::Template;

/// The variables of a template that only the host can work out.
const FROM_HOST: [&str; 5] = ["accumulator", "attrs", "group", "mode", "user"];
/// A template that has none of these words reads no other file, unless through a function.
const READS_FILES: [&str; 3] = ["import", "include", "extends"];

impl Access {
    pub(super) fn follow(&self, Explanation { traces, grains }: Explanation) {
        for trace in &traces {
            self.candidates(trace).iter().for_each(|named| self.replay(named, trace, &grains));
        }
        let explanations = {
            let mut known = self.known();
            known.explanations += 1;
            known.explanations
        };
        // One template that reads a file says nothing of the others, but a second suggests that they do too.
        if explanations == 2 {
            self.follow_ahead(&grains);
        }
    }

    /// The states and calls that this render may belong to.
    fn candidates(&self, trace: &Trace) -> Vec<Arc<Named>> {
        let known = self.known();
        let ids = HashSet::from([trace.state_id.as_str(), ""]);
        let mut all: Vec<_> = ids.into_iter().filter_map(|id| known.templated.get(id)).flatten().cloned().collect();
        all.retain(|named| file_of(trace).is_none_or(|file| named.sources_of(file).next().is_some()));
        // The states of one `names` share their id.
        let has_name = |named: &Arc<Named>| named.arguments.get("name") == trace.variables.get("name");
        if trace.variables.contains_key("name") && all.iter().any(has_name) {
            all.retain(has_name);
        }
        all
    }

    /// Renders each template once, as far as it gets without the host.
    fn follow_ahead(&self, grains: &GatheredGrains) {
        let all: Vec<_> = self.known().templated.values().flatten().cloned().collect();
        let mut seen = HashSet::new();
        for named in all.iter().filter(|named| !named.takes_folders) {
            self.replaying(named, &[], grains, |cx| {
                // Of a list of sources, the first that exists is taken.
                let exists =
                    |(saltenv, path): &&(String, String)| self.packer.open(saltenv, path).is_ok_and(|it| it.is_some());
                let Some(source @ (saltenv, path)) = named.sources().iter().find(exists) else { return Ok(()) };
                if !seen.insert(source) {
                    return Ok(());
                }
                let text = read(cx, saltenv, path)?;
                if READS_FILES.iter().any(|word| text.contains(word)) {
                    render_file(cx, &text, saltenv, path, variables(named, &named.arguments))?;
                }
                Ok(())
            });
        }
    }

    fn replay(&self, named: &Named, trace: &Trace, grains: &GatheredGrains) {
        let Some(file) = file_of(trace) else {
            let mut texts = Vec::new();
            self.replaying(named, &[], grains, |cx| texts_of(cx, named).map(|found| texts = found));
            return texts.iter().for_each(|text| self.replay_text(named, text, trace, grains));
        };
        for (saltenv, source) in named.sources_of(file) {
            let mut variables = variables(named, &trace.variables);
            let is_one_of_many = named.takes_folders || named.sources().len() > 1;
            if is_one_of_many && variables.get("source") == named.arguments.get("source") {
                variables.insert("source".into(), trace.origin.as_str().into());
            }
            if let (true, Some(Value::Str(name))) = (named.takes_folders, variables.get_mut("name")) {
                *name = Path::new(name).join(file[source.len()..].trim_start_matches('/')).display().to_string();
            }
            let imports_from = if named.saltenvs.contains(&trace.saltenv) { &trace.saltenv } else { saltenv };
            self.replaying(named, &trace.answers, grains, |cx| {
                render_file(cx, &read(cx, saltenv, file)?, imports_from, file, variables)
            });
        }
    }

    fn replay_text(&self, named: &Named, text: &str, trace: &Trace, grains: &GatheredGrains) {
        let Some(saltenv) = named.saltenvs.iter().find(|saltenv| **saltenv == trace.saltenv) else { return };
        self.replaying(named, &trace.answers, grains, |cx| {
            let variables = variables(named, &trace.variables);
            let template = Template { text, origin: "the argument", saltenv, variables, ..Template::default() };
            let rendered = cx.render_text("jinja", &template)?;
            if text.starts_with("salt://") {
                named.allow_rendered(rendered, &mut self.known().files);
            }
            Ok(())
        });
    }

    /// A replay ends at the first question that has no answer yet. Any other error will show on the host.
    fn replaying(
        &self,
        named: &Named,
        answers: &[TracedAnswer],
        grains: &GatheredGrains,
        work: impl FnOnce(&Ctx) -> Result<()>,
    ) {
        let answers = RefCell::new(answers.iter());
        let recall = |question: Question| {
            let is_traced = !matches!(question, Question::Grain { .. });
            let answer = answers.borrow_mut().next().filter(|it| is_traced && it.subject == question.subject());
            answer.map_or_else(|| Err(Error::execution("the host has not got this far")), |it| it.outcome.clone())
        };
        let _ = HostContext::new(self, grains.clone(), Answers::Replayed(&recall)).run(&named.context, work);
    }
}

fn file_of(trace: &Trace) -> Option<&str> {
    trace.origin.strip_prefix("salt://")
}

fn read(cx: &Ctx, saltenv: &str, path: &str) -> Result<String> {
    let content = cx.files.load(&Url::salt(saltenv, path)?)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&content).into_owned())
}

fn render_file(cx: &Ctx, text: &str, saltenv: &str, path: &str, variables: Map) -> Result<()> {
    let origin = &format!("salt://{path}");
    cx.render_text("jinja", &Template { text, origin, saltenv, path: Some(path), sls: None, variables }).map(drop)
}

/// The arguments that may be templates themselves, and the pillar's values that stand in for them.
fn texts_of(cx: &Ctx, named: &Named) -> Result<Vec<String>> {
    let mut values: Vec<_> = named.arguments.values().cloned().collect();
    if let Some(keys) = named.arguments.get("contents_pillar") {
        let delimiter = named.arguments.get("contents_delimiter").and_then(Value::as_str).unwrap_or(":");
        let (pillar, keys) = (cx.pillar()?, keys.as_list().unwrap_or(std::slice::from_ref(keys)));
        values.push(keys.iter().filter_map(|key| pillar.traverse(key.as_str()?, delimiter).cloned()).collect());
    }
    let lines = |value: &Value| match value {
        Value::List(lines) => Some(lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")),
        other => other.as_str().map(String::from),
    };
    Ok(values.iter().filter_map(lines).filter(|text| text.contains('{')).collect())
}

/// The host's names for them, since each state has its own, with the values that the controller compiled.
fn variables(named: &Named, of_host: &Map) -> Map {
    let map = |name| named.arguments.get(name).and_then(Value::as_map);
    let is_slot = |name: &&str| named.arguments.get(*name).and_then(Value::as_str).is_some_and(super::is_slot);
    let mut variables = if ["context", "defaults"].iter().any(is_slot) { of_host.clone() } else { Map::new() };
    for (name, value) in of_host {
        let is_hosts = name.as_str().is_some_and(|name| FROM_HOST.contains(&name));
        let own = if is_hosts { Some(value) } else { named.arguments.get(name) };
        variables.extend(own.map(|value| (name.clone(), value.clone())));
    }
    variables.extend(merge::shallow(map("defaults"), map("context")));
    for (name, value) in &mut variables {
        if let Some(filled) = of_host.get(name).filter(|given| super::fits(value, given)) {
            value.clone_from(filled);
        }
    }
    variables
}
