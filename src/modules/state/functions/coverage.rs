//! `sys.coverage`: what a tree needs that natron lacks.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::{Common, Names, Session, Stop, Unused};
use crate::base::{Map, Result, Value, map, text};
use crate::engine::compile::{Chunk, compile, low};
use crate::engine::extensions::{Kind, Side};
use crate::engine::run::{Function, misspelling};
use crate::engine::{Ctx, Rest, Url, functions};
use crate::modules::needs::{self, Gap};

functions! {
    /// List what a tree uses and natron lacks, each with the places that use it. No state runs, but templates do.
    ///
    /// It fails unless it finds nothing.
    struct Coverage as "sys.coverage", Reads => coverage {
        /// SLS names or globs; by default those that the top file gives this host.
        mods: Rest<Names>,
        common: Common,
        ignored: Unused,
    }
}

#[derive(Default)]
struct Findings {
    gaps: BTreeMap<Gap, IndexSet<String>>,
    errors: IndexSet<String>,
    checked: usize,
}

fn coverage(args: Coverage, cx: &Ctx) -> Result<Value> {
    args.ignored.check()?;
    let mods = Names(args.mods.0.into_iter().flat_map(|names| names.0).collect());
    args.common.reading(cx, &mut |session| {
        session.check_pillar()?;
        let mut findings = Findings::default();
        let (chunks, rendered) = cx.files.noting_reads(|| findings.compile(session, &mods));
        let mut templates: IndexSet<Url> = rendered.into_iter().collect();
        for chunk in &chunks? {
            findings.add_state(chunk, cx);
            templates.extend(needs::templates(chunk, cx));
        }
        findings.add_templates(cx, templates)?;
        // Commands that templates ran have left their own statuses, which do not count.
        cx.set_retcode(0);
        let index = cx.index();
        let not_run = index.files.iter().filter(|file| file.kind.side() == Side::Nowhere);
        Ok(findings.report(not_run.map(|file| file.origin.trim_start_matches("salt://").into()).collect()).into())
    })
}

impl Findings {
    /// A file that does not render must not hide what the others lack.
    fn compile(&mut self, session: &Session, mods: &Names) -> Result<Vec<Chunk>, Stop> {
        let matches = if mods.0.is_empty() { session.top(None)? } else { session.named(mods) };
        let mut errors = Vec::new();
        if matches.values().all(Vec::is_empty) {
            errors.push("No top file names an SLS for this host: give some, as in sys.coverage '*'".into());
        }
        let high = session.tree.load(&matches, &mut errors)?;
        let chunks = compile(high.clone(), session.cx).map_or_else(
            |more| {
                errors.extend(more);
                low::chunks(high, session.cx, &mut Vec::new())
            },
            |ordered| ordered.chunks,
        );
        self.errors.extend(errors);
        Ok(chunks)
    }

    fn add_state(&mut self, chunk: &Chunk, cx: &Ctx) {
        let place = format!("{}: {}", chunk.sls().unwrap_or_default(), chunk.id);
        self.checked += 1;
        let is_own = !chunk.low.contains_key("template") && !cx.may_be_extension(Kind::States, &chunk.function());
        for slip in Function::of(chunk).iter().filter(|_| is_own).flat_map(|it| misspelling::suspects(chunk, it)) {
            self.add(Gap::Argument { function: chunk.function(), argument: slip.typed }, place.clone());
        }
        match needs::of_state(chunk, cx) {
            Ok(gaps) => gaps.into_iter().for_each(|gap| self.add(gap, place.clone())),
            Err(error) => drop(self.errors.insert(error.at(place).to_string())),
        }
    }

    /// Reads them as text, so that a branch for other hosts counts too.
    fn add_templates(&mut self, cx: &Ctx, mut templates: IndexSet<Url>) -> Result<()> {
        let mut next = 0;
        while let Some(url) = templates.get_index(next).cloned() {
            next += 1;
            let Some(content) = cx.files.load(&url)? else { continue };
            let text = text::lossy(content.to_vec());
            for (line, name) in needs::functions_named(&text) {
                if let Err(error) = cx.definition(Kind::Modules, name) {
                    self.errors.insert(error.to_string());
                } else if !cx.offers_function(name) {
                    self.add(Gap::Function(name.into()), format!("{url}:{line}"));
                }
            }
            if let Url::Salt { saltenv, .. } = &url {
                templates.extend(needs::files_named(&text).filter_map(|path| Url::salt(saltenv, path).ok()));
            }
        }
        Ok(())
    }

    fn add(&mut self, gap: Gap, place: String) {
        self.gaps.entry(gap).or_default().insert(place);
    }

    fn report(self, python: Vec<String>) -> Map {
        let is_covered = self.gaps.is_empty() && self.errors.is_empty() && python.is_empty();
        let [mut states, mut functions, mut arguments] = [Map::new(), Map::new(), Map::new()];
        for (gap, places) in self.gaps {
            let (section, name) = match gap {
                Gap::State(name) => (&mut states, name),
                Gap::Function(name) => (&mut functions, name),
                Gap::Argument { function, argument } => (&mut arguments, format!("{function}: {argument}")),
            };
            section.insert(name.into(), places.into_iter().collect());
        }
        map! {
            "result" => is_covered,
            "states_checked" => self.checked,
            "missing_states" => states,
            "missing_functions" => functions,
            "missing_arguments" => arguments,
            "python_modules" => python,
            "errors" => Value::from_iter(self.errors),
        }
    }
}
