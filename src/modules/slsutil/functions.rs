//! `slsutil.*`: tools for state files.

use crate::base::job::Argument;
use crate::base::value::merge::{Strategy, recursive_with};
use crate::base::yaml::dump::{self, Flow};
use crate::base::{Error, Map, Result, Value, json, map, yaml};
use crate::engine::{Ctx, Keywords, OneOrMany, Probe, Url, functions};
use crate::render::Template;
use crate::render::salt_filters::normal_path;

const MAX_WIDTH: u32 = 1000;

functions! {
    /// Merge one map into another. In a template, this changes the first.
    struct Update as "slsutil.update", Reads => update {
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
    struct Merge as "slsutil.merge", Reads => merge {
        /// The first map.
        obj_a: Map,
        /// The map whose values win.
        obj_b: Map,
        merging: Merging,
    }

    /// Return a list of maps merged.
    struct MergeAll as "slsutil.merge_all", Reads => merge_all {
        /// The maps. The values of later ones win.
        lst: OneOrMany<Map>,
        merging: Merging,
    }

    /// Render a file or a text as a state file would be.
    struct Renderer as "slsutil.renderer", Reads => renderer {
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
    struct Serialize as "slsutil.serialize", Reads => serialize {
        /// `yaml`, `json`, or one of the tree's `_serializers`.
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
    struct Deserialize as "slsutil.deserialize", Reads => deserialize {
        /// `yaml`, `json`, or one of the tree's `_serializers`.
        serializer: String,
        /// The text.
        stream_or_string: String,
    }

    /// Return a boxed comment that says that a file is managed.
    struct Banner as "slsutil.banner", Reads => banner {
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
    struct Boolstr as "slsutil.boolstr", Reads => boolstr {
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
    struct FileExists as "slsutil.file_exists", Reads => file_exists { at: InTree }

    /// Tell whether the state tree has a folder.
    struct DirExists as "slsutil.dir_exists", Reads => dir_exists { at: InTree }

    /// Tell whether the state tree has a file or folder.
    struct PathExists as "slsutil.path_exists", Reads => path_exists { at: InTree }

    /// Find a file in a folder of the state tree, or in the nearest folder above it.
    struct Findup as "slsutil.findup", Reads => findup {
        /// The folder to start in.
        startpath: Option<String>,
        /// The names to look for.
        filenames: OneOrMany<String>,
        /// The environment.
        saltenv: String = "base",
    }
}

fn update(mut args: Update, _: &Ctx) -> Result<Map> {
    if args.recursive_update {
        recursive_with(&mut args.dest, args.upd, args.merge_lists);
    } else {
        args.dest.extend(args.upd);
    }
    Ok(args.dest)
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

fn merge(args: Merge, _: &Ctx) -> Result<Map> {
    args.merging.fold(args.obj_a, vec![args.obj_b])
}

fn merge_all(args: MergeAll, _: &Ctx) -> Result<Map> {
    args.merging.fold(Map::new(), args.lst.0)
}

fn renderer(args: Renderer, cx: &Ctx) -> Result<Value> {
    let (origin, text) = match [args.path, args.string].map(|given| given.filter(|text| !text.is_empty())) {
        [None, None] => return Err(Error::invocation("Must pass path or string.")),
        [Some(_), Some(_)] => return Err(Error::invocation("Must not pass both path and string.")),
        [None, Some(text)] => ("the string".into(), text),
        [Some(path), None] => {
            let content = cx.files.load(&Url::parse(&path, &args.saltenv)?)?;
            let content = content.ok_or_else(|| Error::execution(format!("there is no file {path}")))?;
            let text =
                std::str::from_utf8(&content).map_err(|_| Error::execution(format!("{path}: not UTF-8 text")))?;
            (path, text.into())
        }
    };
    let variables = args.kwargs.into_map();
    let sls = variables.get("sls").map(Value::to_string).unwrap_or_default();
    // As in Salt, only a file that is named as an SLS knows its folder.
    let below_root = origin.strip_prefix("salt://").filter(|_| !sls.is_empty());
    let path = below_root.or_else(|| origin.rsplit('/').next());
    let template = Template { text: &text, origin: &origin, saltenv: &args.saltenv, path, sls: Some(&sls), variables };
    cx.render_with(&args.default_renderer, &template)
}

fn unknown_serializer(name: &str) -> Error {
    Error::unsupported(format!("the serializer '{name}' is not supported"))
        .hint("use yaml or json, or one of the tree's _serializers")
}

fn serialize(args: Serialize, cx: &Ctx) -> Result<String> {
    let (own, data) = (format!("{}.serialize", args.serializer), [Argument::positional(args.obj.clone())]);
    if let Some(text) = Probe::new(cx).call_serializer(&own, &data)? {
        return Ok(text.to_string());
    }
    let indent = args.indent.map(|spaces| spaces.min(MAX_WIDTH) as usize);
    let escape_if = |only_ascii: bool| only_ascii.then_some((|_| true) as fn(char) -> bool);
    match args.serializer.as_str() {
        "json" => {
            let (sort_keys, escape) = (args.sort_keys == Some(true), escape_if(args.ensure_ascii));
            Ok(json::to_string(&args.obj, &json::Style { indent, sort_keys, escape, finite_only: false }))
        }
        "yaml" => {
            let style = dump::Style {
                flow: args
                    .default_flow_style
                    .map_or(Flow::Innermost, |all| if all { Flow::Always } else { Flow::Never }),
                indent: indent.unwrap_or_default(),
                sort_keys: args.sort_keys != Some(false),
                escape: escape_if(!args.allow_unicode),
            };
            let text = dump::to_string(&args.obj, &style)?;
            let text = text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text);
            let is_block = matches!(args.obj, Value::List(_) | Value::Map(_)) && !text.starts_with(['[', '{']);
            let start = if is_block { "---\n" } else { "--- " };
            Ok(if args.explicit_start { start.to_owned() + text } else { text.into() })
        }
        other => Err(unknown_serializer(other)),
    }
}

fn deserialize(args: Deserialize, cx: &Ctx) -> Result<Value> {
    let (own, text) = (format!("{}.deserialize", args.serializer), [Argument::positional(&args.stream_or_string)]);
    if let Some(data) = Probe::new(cx).call_serializer(&own, &text)? {
        return Ok(data);
    }
    match args.serializer.as_str() {
        "json" => json::parse(&args.stream_or_string),
        "yaml" => yaml::load(&args.stream_or_string, "the text"),
        other => Err(unknown_serializer(other)),
    }
}

fn banner(args: Banner, cx: &Ctx) -> Result<String> {
    const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
    const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file may be overwritten \
                            automatically and without warning.";

    let (mark, width) = (&args.commentchar, args.width as usize);
    let (left, right) = (mark.trim_end(), mark.trim());
    let room = width.saturating_sub(left.chars().count() + right.chars().count() + 2);
    if room == 0 || args.width > MAX_WIDTH {
        return Err(Error::invocation(format!("the width must leave room for text, and be at most {MAX_WIDTH}")));
    }
    let wrap = |text: &str| {
        let variables = map! { "text" => text.replace(['\n', '\r'], " "), "room" => room };
        let text = "{{ text | wordwrap(room) }}";
        cx.render_text("jinja", &Template { text, origin: "the banner", variables, ..Template::default() })
    };
    let boxed = |line: &str, indent: usize| format!("{left} {:room$} {right}", " ".repeat(indent) + line);
    let border: String = args.borderchar.chars().take(1).collect();
    let border = format!("{mark}{}{right}", border.repeat(room + 2));
    let spacer = format!("{mark}{}{mark}", " ".repeat(width.saturating_sub(mark.chars().count() * 2)));

    let mut lines = Vec::from_iter(args.blockstart.into_iter().chain([border.clone(), spacer.clone()]));
    for line in wrap(args.title.as_deref().unwrap_or(TITLE))?.lines() {
        // Python's `center` puts an odd space on the left only in an odd width.
        let spare = room.saturating_sub(line.chars().count());
        lines.push(boxed(line, spare / 2 + (spare & room & 1)));
    }
    lines.push(spacer);
    lines.extend(wrap(args.text.as_deref().unwrap_or(TEXT))?.lines().map(|line| boxed(line, 0)));
    lines.push(border);
    lines.extend(args.blockend.into_iter().chain(args.newline.then(String::new)));
    Ok(lines.join("\n"))
}

fn boolstr(args: Boolstr, _: &Ctx) -> Result<Value> {
    Ok(if args.value.is_truthy() { args.r#true } else { args.r#false })
}

fn file_exists(args: FileExists, cx: &Ctx) -> Result<bool> {
    Ok(cx.files.listing(&args.at.saltenv)?.has_file(&args.at.path))
}

fn dir_exists(args: DirExists, cx: &Ctx) -> Result<bool> {
    Ok(cx.files.listing(&args.at.saltenv)?.dirs.contains(&args.at.path))
}

fn exists(cx: &Ctx, saltenv: &str, path: &str) -> Result<bool> {
    let listing = cx.files.listing(saltenv)?;
    Ok(listing.has_file(path) || listing.dirs.iter().any(|folder| folder == path))
}

fn path_exists(args: PathExists, cx: &Ctx) -> Result<bool> {
    exists(cx, &args.at.saltenv, &args.at.path)
}

fn findup(args: Findup, cx: &Ctx) -> Result<String> {
    let start = normal_path(&args.startpath.unwrap_or_default());
    if start != "." && !exists(cx, &args.saltenv, &start)? {
        return Err(Error::invocation(format!("Starting path not found in the state tree: {start}")));
    }
    for folder in std::path::Path::new(&start).ancestors() {
        for name in &args.filenames.0 {
            let path = normal_path(&format!("./{}/{name}", folder.display()));
            if exists(cx, &args.saltenv, &path)? {
                return Ok(path);
            }
        }
    }
    Err(Error::execution("File pattern(s) not found in path ancestry"))
}
