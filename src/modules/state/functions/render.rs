//! What a template makes for this host.

use super::show::Showing;
use super::{Names, Session, Stop};
use crate::base::yaml::{self, dump};
use crate::base::{Result, Value, text};
use crate::engine::{Ctx, functions};
use crate::render::{Template, pipe_of};

functions! {
    /// Show the text of SLS files after Jinja, even if it is not valid YAML. A file in Python shows its data.
    ///
    /// ```sh
    /// natron render web1 nginx
    /// ```
    struct Render as "state.render", Reads => render {
        /// SLS names or globs, with commas between them; or the `salt://` path of any template.
        mods: Names,
        showing: Showing,
    }
}

fn render(args: Render, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| {
        let (saltenv, mut texts) = (session.saltenv_or_base(), Vec::new());
        for pattern in session.named(&args.mods).values().flatten() {
            let is_path = pattern.starts_with("salt://");
            for name in if is_path { vec![pattern.clone()] } else { session.tree.expand(saltenv, pattern)? } {
                texts.push(render_file(session, saltenv, &name)?);
            }
        }
        let headed = |(origin, text): &(String, String)| match texts.len() {
            1 => text.clone(),
            _ => format!("# {origin}\n{}\n", text.trim_end()),
        };
        Ok(texts.iter().map(headed).collect::<String>().into())
    })
}

/// Returns its address, and the text.
fn render_file(session: &Session, saltenv: &str, name: &str) -> Result<(String, String), Stop> {
    let (Session { cx, tree, .. }, path) = (session, name.strip_prefix("salt://"));
    let found = match path {
        Some(path) => cx.files.read(saltenv, path)?.map(|bytes| (path.into(), bytes)),
        None => tree.locate(saltenv, name)?,
    };
    let missing = || {
        [format!("No matching sls found for '{name}' in env '{saltenv}'")]
            .into_iter()
            .chain(tree.suggest(saltenv, name))
    };
    let (found, bytes) = found.ok_or_else(|| Vec::from_iter(missing()))?;
    let (origin, sls) = (format!("salt://{found}"), path.is_none().then_some(name));
    let source = text::decode(bytes.to_vec(), &origin)?;
    let template = Template { text: &source, origin: &origin, saltenv, path: Some(&found), sls, ..Template::default() };
    let usual = cx.opts.get("renderer").and_then(Value::as_str).filter(|_| sls.is_some()).unwrap_or("jinja|yaml");
    let rendered = match pipe_of(*cx, usual, &source)?.first().map(String::as_str) {
        Some("jinja") => cx.render_text("jinja", &template),
        Some("yaml" | "json" | "gpg" | "nacl" | "text") => Ok(source.clone()),
        _ => cx.render_data(&template).and_then(|data| dump::to_string(&data, &dump::Style::default())),
    };
    let rendered = rendered.map_err(|error| vec![format!("Rendering {origin} failed: {error}")])?;
    yaml::load(&rendered, &origin).iter().for_each(|data| cx.secrets.add_argument("", data));
    Ok((origin, rendered))
}
