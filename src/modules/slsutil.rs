//! `slsutil.*`: tools for state files.

use crate::engine::{Ctx, Entry, Function, Keywords, OneOrMany, Url, args};
use crate::render::Template;
use crate::render::salt_filters::normal_path;
use crate::value::merge::{Strategy, recursive_with};
use crate::value::yaml::dump::{self, Flow};
use crate::value::{Error, Map, Result, Value, json, map, yaml};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Update>(),
    Entry::of::<Merge>(),
    Entry::of::<MergeAll>(),
    Entry::of::<Renderer>(),
    Entry::of::<Serialize>(),
    Entry::of::<Deserialize>(),
    Entry::of::<Banner>(),
    Entry::of::<Boolstr>(),
    Entry::of::<FileExists>(),
    Entry::of::<DirExists>(),
    Entry::of::<PathExists>(),
    Entry::of::<Findup>(),
];

const MAX_WIDTH: u32 = 1000;

args! {
    /// Merge one map into another. In a template, this changes the first.
    struct Update as "slsutil.update", Reads {
        /// The map to merge into.
        dest: Map,
        /// The map whose values win.
        upd: Map,
        /// Merge at every depth.
        recursive_update: bool = true,
        /// Add to lists instead of replacing them.
        merge_lists: bool = false,
    }

    struct Merging {
        /// `smart`, `recurse`, `overwrite`, `list` or `none`.
        strategy: Option<String> = "smart",
        /// Under Salt, `yamlex` here makes `smart` aggregate, which natron refuses.
        renderer: String = "yaml",
        /// Add to lists instead of replacing them.
        merge_lists: bool = false,
    }

    /// Return two maps merged.
    struct Merge as "slsutil.merge", Reads {
        /// The first map.
        obj_a: Map,
        /// The map whose values win.
        obj_b: Map,
        merging: Merging,
    }

    /// Return a list of maps merged.
    struct MergeAll as "slsutil.merge_all", Reads {
        /// The maps. The values of later ones win.
        lst: OneOrMany<Map>,
        merging: Merging,
    }

    /// Render a file or a text as a state file would be.
    struct Renderer as "slsutil.renderer", Reads {
        /// A `salt://` or other URL, or a path on the host.
        path: Option<String> = None,
        /// The text, instead of a file.
        string: Option<String> = None,
        /// The pipe to use if there is no `#!` line.
        default_renderer: String = "jinja|yaml",
        /// The environment of `salt://` paths.
        saltenv: String = "base",
        /// Variables for the template.
        kwargs: Keywords,
    }

    /// Write a value as YAML or JSON.
    struct Serialize as "slsutil.serialize", Reads {
        /// `yaml` or `json`.
        serializer: String,
        /// The value.
        obj: Value,
        /// For YAML, whether all lists and maps go in brackets or none. Otherwise the innermost do.
        default_flow_style: Option<bool> = None,
        /// For YAML, leave characters outside ASCII unescaped.
        allow_unicode: bool = false,
        /// For YAML, start with `---`.
        explicit_start: bool = false,
        /// For JSON, escape characters outside ASCII.
        ensure_ascii: bool = false,
        /// Spaces for each level.
        indent: Option<u32> = None,
        /// Unless told, YAML sorts keys and JSON does not.
        sort_keys: Option<bool> = None,
    }

    /// Read YAML or JSON.
    struct Deserialize as "slsutil.deserialize", Reads {
        /// `yaml` or `json`.
        serializer: String,
        /// The text.
        stream_or_string: String,
    }

    /// Return a boxed comment that says that a file is managed.
    struct Banner as "slsutil.banner", Reads {
        /// Its width in characters.
        width: u32 = 72,
        /// What starts and ends each line.
        commentchar: String = "#",
        /// What the top and bottom are drawn with.
        borderchar: String = "#",
        /// A line to put above it.
        blockstart: Option<String> = None,
        /// A line to put below it.
        blockend: Option<String> = None,
        /// The centred heading.
        title: Option<String> = None,
        /// The text below the heading.
        text: Option<String> = None,
        /// End with a line break.
        newline: bool = false,
    }

    /// Return one of two words for a value's truth.
    struct Boolstr as "slsutil.boolstr", Reads {
        /// The value.
        value: Value,
        /// The word if it is true.
        r#true: Value = "true",
        /// The word if it is false.
        r#false: Value = "false",
    }

    struct InTree {
        /// The path, without `salt://`.
        path: String,
        /// The environment.
        saltenv: String = "base",
    }

    /// Tell whether the state tree has a file.
    struct FileExists as "slsutil.file_exists", Reads { at: InTree }

    /// Tell whether the state tree has a folder.
    struct DirExists as "slsutil.dir_exists", Reads { at: InTree }

    /// Tell whether the state tree has a file or folder.
    struct PathExists as "slsutil.path_exists", Reads { at: InTree }

    /// Find a file in a folder of the state tree, or in the nearest folder above it.
    struct Findup as "slsutil.findup", Reads {
        /// The folder to start in.
        startpath: Option<String>,
        /// The names to look for.
        filenames: OneOrMany<String>,
        /// The environment.
        saltenv: String = "base",
    }
}

impl Function for Update {
    type Output = Map;

    fn call(mut self, _: &Ctx) -> Result<Map> {
        if self.recursive_update {
            recursive_with(&mut self.dest, self.upd, self.merge_lists);
        } else {
            self.dest.extend(self.upd);
        }
        Ok(self.dest)
    }
}

impl Merging {
    fn fold(&self, mut merged: Map, others: Vec<Map>) -> Result<Map> {
        let strategy = match self.strategy.as_deref() {
            Some("smart") if self.renderer.contains("yamlex") => Strategy::from_name("aggregate")?,
            Some(name) => Strategy::from_name(name)?,
            None => Strategy::None,
        };
        others.into_iter().for_each(|other| strategy.merge(&mut merged, other, self.merge_lists));
        Ok(merged)
    }
}

impl Function for Merge {
    type Output = Map;

    fn call(self, _: &Ctx) -> Result<Map> {
        self.merging.fold(self.obj_a, vec![self.obj_b])
    }
}

impl Function for MergeAll {
    type Output = Map;

    fn call(self, _: &Ctx) -> Result<Map> {
        self.merging.fold(Map::new(), self.lst.0)
    }
}

impl Function for Renderer {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let (origin, text) = match [self.path, self.string].map(|given| given.filter(|text| !text.is_empty())) {
            [None, None] => return Err(Error::invocation("Must pass path or string.")),
            [Some(_), Some(_)] => return Err(Error::invocation("Must not pass both path and string.")),
            [None, Some(text)] => ("the string".into(), text),
            [Some(path), None] => {
                let content = cx.files.load(&Url::parse(&path, &self.saltenv)?)?;
                let content = content.ok_or_else(|| Error::execution(format!("there is no file {path}")))?;
                let text =
                    std::str::from_utf8(&content).map_err(|_| Error::execution(format!("{path}: not UTF-8 text")))?;
                (path, text.into())
            }
        };
        let variables = self.kwargs.into_map();
        let sls = variables.get("sls").map(Value::to_string).unwrap_or_default();
        // As in Salt, only a file that is named as an SLS knows its folder.
        let below_root = origin.strip_prefix("salt://").filter(|_| !sls.is_empty());
        let path = below_root.or_else(|| origin.rsplit('/').next());
        let template =
            Template { text: &text, origin: &origin, saltenv: &self.saltenv, path, sls: Some(&sls), variables };
        cx.render_with(&self.default_renderer, &template)
    }
}

fn unknown_serializer(name: &str) -> Error {
    Error::unsupported(format!("the serializer '{name}' is not supported")).hint("use yaml or json")
}

impl Function for Serialize {
    type Output = String;

    fn call(self, _: &Ctx) -> Result<String> {
        let indent = self.indent.map(|spaces| spaces.min(MAX_WIDTH) as usize);
        let escape_if = |only_ascii: bool| only_ascii.then_some((|_| true) as fn(char) -> bool);
        match self.serializer.as_str() {
            "json" => {
                let (sort_keys, escape) = (self.sort_keys == Some(true), escape_if(self.ensure_ascii));
                Ok(json::to_string(&self.obj, &json::Style { indent, sort_keys, escape, finite_only: false }))
            }
            "yaml" => {
                let style = dump::Style {
                    flow: self
                        .default_flow_style
                        .map_or(Flow::Innermost, |all| if all { Flow::Always } else { Flow::Never }),
                    indent: indent.unwrap_or_default(),
                    sort_keys: self.sort_keys != Some(false),
                    escape: escape_if(!self.allow_unicode),
                };
                let text = dump::to_string(&self.obj, &style)?;
                let text = text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text);
                let is_block = matches!(self.obj, Value::List(_) | Value::Map(_)) && !text.starts_with(['[', '{']);
                let start = if is_block { "---\n" } else { "--- " };
                Ok(if self.explicit_start { start.to_owned() + text } else { text.into() })
            }
            other => Err(unknown_serializer(other)),
        }
    }
}

impl Function for Deserialize {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        match self.serializer.as_str() {
            "json" => json::parse(&self.stream_or_string),
            "yaml" => yaml::load(&self.stream_or_string, "the text"),
            other => Err(unknown_serializer(other)),
        }
    }
}

impl Function for Banner {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
        const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file may be overwritten \
                            automatically and without warning.";

        let (mark, width) = (&self.commentchar, self.width as usize);
        let (left, right) = (mark.trim_end(), mark.trim());
        let room = width.saturating_sub(left.chars().count() + right.chars().count() + 2);
        if room == 0 || self.width > MAX_WIDTH {
            return Err(Error::invocation(format!("the width must leave room for text, and be at most {MAX_WIDTH}")));
        }
        let wrap = |text: &str| {
            let variables = map! { "text" => text.replace(['\n', '\r'], " "), "room" => room };
            let text = "{{ text | wordwrap(room) }}";
            cx.render_text("jinja", &Template { text, origin: "the banner", variables, ..Template::default() })
        };
        let boxed = |line: &str, indent: usize| format!("{left} {:room$} {right}", " ".repeat(indent) + line);
        let border: String = self.borderchar.chars().take(1).collect();
        let border = format!("{mark}{}{right}", border.repeat(room + 2));
        let spacer = format!("{mark}{}{mark}", " ".repeat(width.saturating_sub(mark.chars().count() * 2)));

        let mut lines = Vec::from_iter(self.blockstart.into_iter().chain([border.clone(), spacer.clone()]));
        for line in wrap(self.title.as_deref().unwrap_or(TITLE))?.lines() {
            // Python's `center` puts an odd space on the left only in an odd width.
            let spare = room.saturating_sub(line.chars().count());
            lines.push(boxed(line, spare / 2 + (spare & room & 1)));
        }
        lines.push(spacer);
        lines.extend(wrap(self.text.as_deref().unwrap_or(TEXT))?.lines().map(|line| boxed(line, 0)));
        lines.push(border);
        lines.extend(self.blockend.into_iter().chain(self.newline.then(String::new)));
        Ok(lines.join("\n"))
    }
}

impl Function for Boolstr {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Ok(if self.value.is_truthy() { self.r#true } else { self.r#false })
    }
}

impl Function for FileExists {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        Ok(cx.files.listing(&self.at.saltenv)?.has_file(&self.at.path))
    }
}

impl Function for DirExists {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        Ok(cx.files.listing(&self.at.saltenv)?.dirs.contains(&self.at.path))
    }
}

fn exists(cx: &Ctx, saltenv: &str, path: &str) -> Result<bool> {
    let listing = cx.files.listing(saltenv)?;
    Ok(listing.has_file(path) || listing.dirs.iter().any(|folder| folder == path))
}

impl Function for PathExists {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        exists(cx, &self.at.saltenv, &self.at.path)
    }
}

impl Function for Findup {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        let start = normal_path(&self.startpath.unwrap_or_default());
        if start != "." && !exists(cx, &self.saltenv, &start)? {
            return Err(Error::invocation(format!("Starting path not found in the state tree: {start}")));
        }
        for folder in std::path::Path::new(&start).ancestors() {
            for name in &self.filenames.0 {
                let path = normal_path(&format!("./{}/{name}", folder.display()));
                if exists(cx, &self.saltenv, &path)? {
                    return Ok(path);
                }
            }
        }
        Err(Error::execution("File pattern(s) not found in path ancestry"))
    }
}
