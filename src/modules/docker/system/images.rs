//! Images: where they come from, and where they go.

use std::path::Path;
use std::time::Instant;

use super::engine::unreadable;
use super::{Engine, build_context, escaped, query, registries};
use crate::base::{Context, Error, Map, Result, Value, json, map, text};
use crate::engine::{Ctx, Url};
use crate::host::{Host, Observer};

/// The repository, and its tag or digest. With neither the engine would fetch every tag.
fn split(image: &str) -> (&str, &str) {
    let tagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    image.split_once('@').or(tagged).unwrap_or((image, "latest"))
}

pub fn path(image: &str) -> String {
    format!("/images/{}", escaped(image).replace("%2F", "/"))
}

/// What a long operation has said. It reports a failure there, with the status 200.
struct Events(Vec<Value>);

impl Events {
    fn read(bytes: Vec<u8>) -> Result<Self> {
        let text = text::lossy(bytes);
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let events = Self(lines.map(|line| json::parse(line).map_err(|why| unreadable(&why))).collect::<Result<_>>()?);
        let failure = events.texts("error").chain(events.texts("errorDetail:message")).next();
        failure.map_or(Ok(events), |failure| Err(Error::execution(failure.trim())))
    }

    fn texts<'a>(&'a self, path: &'a str) -> impl DoubleEndedIterator<Item = String> + 'a {
        self.0.iter().filter_map(move |event| event.traverse(path, ":")).map(Value::to_string)
    }

    /// Salt's account of a transfer. Each title stands for some of the statuses that a layer ends with.
    fn report(&self, started: Instant, titles: [(&str, &[&str]); 2]) -> Map {
        let layers = titles.map(|(title, statuses)| {
            let has =
                |event: &&Value| event.get("status").and_then(Value::as_str).is_some_and(|it| statuses.contains(&it));
            (
                Value::from(title),
                self.0.iter().filter(has).filter_map(|event| event.get("id").cloned()).collect::<Value>(),
            )
        });
        let layers: Map = layers.into_iter().filter(|(_, ids)| ids.is_truthy()).collect();
        let mut report = elapsed(started).with("retcode", 0.into());
        report.extend((!layers.is_empty()).then(|| ("Layers".into(), layers.into())));
        let status = self.texts("status").find_map(|status| status.strip_prefix("Status: ").map(Value::from));
        report.extend(status.map(|status| ("Status".into(), status)));
        report
    }
}

pub fn elapsed(started: Instant) -> Map {
    map! { "Time_Elapsed" => started.elapsed().as_secs_f64() }
}

pub struct Build<'a> {
    /// A folder, or the address of a git repository or an archive.
    pub context: &'a str,
    pub tag: Option<String>,
    pub dockerfile: Option<&'a str>,
    /// The engine's further parameters.
    pub options: Map,
}

impl Engine {
    pub fn image(&self, name: &str) -> Result<Option<Value>> {
        self.look_up(&format!("{}/json", path(name)))
    }

    pub fn image_id(&self, name: &str) -> Result<Option<String>> {
        Ok(self.image(name)?.and_then(|about| about.get("Id").map(Value::to_string)))
    }

    pub fn existing_image(&self, name: &str) -> Result<Value> {
        self.image(name)?.ok_or_else(|| Error::execution(format!("Error 404: No such image: {name}")))
    }

    pub fn images(&self, all: bool) -> Result<Vec<Value>> {
        let listed = self.get(&format!("/images/json{}", query(map! { "all" => all })))?;
        Ok(listed.as_list().unwrap_or_default().to_vec())
    }

    pub fn image_ids(&self) -> Result<Vec<String>> {
        Ok(self.images(true)?.iter().filter_map(|image| image.get("Id")).map(Value::to_string).collect())
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        let mut tags: Vec<_> = self.images(false)?.iter().flat_map(tags_of).collect();
        tags.sort();
        Ok(tags)
    }

    fn transfer(&self, cx: &Ctx, image: &str, path: &str) -> Result<Events> {
        let login = registries::header(cx, image)?;
        Events::read(self.upload(
            cx.host(),
            ("POST", path),
            &[("x-registry-auth", &login)],
            (&mut std::io::empty(), 0),
        )?)
    }

    pub fn pull(&self, cx: &Ctx, image: &str) -> Result<Map> {
        let (started, (repository, tag)) = (Instant::now(), split(image));
        let path = format!("/images/create{}", query(map! { "fromImage" => repository, "tag" => tag }));
        let events = self.transfer(cx, image, &path)?;
        self.existing_image(image)?;
        Ok(events.report(started, [("Already_Pulled", &["Already exists"]), ("Pulled", &["Pull complete"])]))
    }

    pub fn pull_if_missing(&self, cx: &Ctx, image: &str) -> Result<Option<Map>> {
        let pull = || self.pull(cx, image).map_err(|error| error.at(format_args!("Failed to pull {image}")));
        self.image(image)?.is_none().then(pull).transpose()
    }

    pub fn push(&self, cx: &Ctx, image: &str) -> Result<Map> {
        let (started, (repository, tag)) = (Instant::now(), split(image));
        let tag = (repository != image).then_some(tag);
        let events = self.transfer(cx, image, &format!("{}/push{}", path(repository), query(map! { "tag" => tag })))?;
        Ok(events.report(started, [("Already_Pushed", &["Layer already exists"]), ("Pushed", &["Pushed"])]))
    }

    fn send_archive(&self, host: &Host, path: &str, archive: &Path, headers: &[(&str, &str)]) -> Result<Events> {
        let mut file = Observer.open_regular(archive)?;
        let length = file.metadata().context(|| format!("cannot read {}", archive.display()))?.len();
        let headers = [headers, &[("content-type", "application/x-tar")]].concat();
        Events::read(self.upload(host, ("POST", path), &headers, (&mut file, length))?)
    }

    fn send_source(&self, cx: &Ctx, path: &str, source: &str) -> Result<Events> {
        let url = Url::parse(source, &cx.saltenv())?;
        if let Url::Local(archive) = &url {
            return self.send_archive(cx.host(), path, archive, &[]);
        }
        let folder = crate::host::files::ScratchFolder::new(true)?;
        let archive = folder.path().join("image");
        let mut file = std::fs::File::create(&archive).context(|| format!("cannot make {}", archive.display()))?;
        if !cx.files.copy_to(&url, &mut file)? {
            return Err(Error::execution(format!("Source file {url} does not exist")));
        }
        self.send_archive(cx.host(), path, &archive, &[])
    }

    /// Makes an image of an archive of a root folder.
    pub fn import(&self, cx: &Ctx, source: &str, repository: &str, tag: &str) -> Result<Map> {
        let (started, image) = (Instant::now(), format!("{repository}:{tag}"));
        self.send_source(cx, &format!("/images/create{}", query(map! { "fromSrc" => "-", "repo" => &image })), source)?;
        let id = self.existing_image(&image)?.get("Id").cloned();
        Ok(elapsed(started).with("Image", image.into()).with("Id", id.into()))
    }

    /// Loads what `docker save` wrote.
    pub fn load(&self, cx: &Ctx, source: &str, tag: Option<(&str, &str)>) -> Result<Map> {
        let (started, before) = (Instant::now(), self.image_ids()?);
        let said: String = self.send_source(cx, "/images/load?quiet=1", source)?.texts("stream").collect();
        let new = self.image_ids()?.into_iter().filter(|id| !before.contains(id));
        let mut report =
            elapsed(started).with("Path", source.into()).with("Layers", new.map(|id| short(&id, 12)).collect());
        if let Some((repository, tag)) = tag {
            let loaded =
                said.lines().filter(|line| line.starts_with("Loaded image")).filter_map(|it| it.split_once(": "));
            let loaded = loaded.flat_map(|(_, names)| names.split(',')).map(|name| self.image_id(name.trim()));
            let mut ids = loaded.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
            ids.dedup();
            let [id] = &ids[..] else {
                return Err(Error::execution(format!("{source} holds {} images, so none was tagged", ids.len())));
            };
            self.tag(cx.host(), id, repository, tag)?;
            report.insert("Image".into(), format!("{repository}:{tag}").into());
        }
        Ok(report)
    }

    pub fn tag(&self, host: &Host, image: &str, repository: &str, tag: &str) -> Result<()> {
        let parameters = query(map! { "repo" => repository, "tag" => tag });
        self.post(host, &format!("{}/tag{parameters}", path(image)), Map::new()).map(drop)
    }

    pub fn build(&self, cx: &Ctx, Build { context, tag, dockerfile, mut options }: Build) -> Result<Map> {
        let (started, logins) = (Instant::now(), registries::header_of_all(cx)?);
        let folder = crate::host::files::ScratchFolder::new(true)?;
        let archive = folder.path().join("context.tar");
        let mut file = std::fs::File::create(&archive).context(|| format!("cannot make {}", archive.display()))?;
        let is_remote = context.contains("://") || context.starts_with("git@");
        let dockerfile = match is_remote {
            true => dockerfile.map(Into::into),
            false => Some(build_context::pack(Path::new(context), dockerfile.unwrap_or("Dockerfile"), &mut file)?),
        };
        options.extend(map! { "t" => tag, "dockerfile" => dockerfile, "remote" => is_remote.then_some(context) });
        let path = format!("/build{}", query(options));
        let events = self.send_archive(cx.host(), &path, &archive, &[("x-registry-config", &logins)]);
        let events = events.map_err(|error| error.at(format_args!("Build failed for {context}")))?;
        let id = events
            .texts("stream")
            .filter_map(|it| Some(it.trim().strip_prefix("Successfully built ")?.into()))
            .next_back();
        let id: String = id.ok_or_else(|| Error::execution(format!("Build failed for {context}")))?;
        let tags = tags_of(&self.existing_image(&id)?);
        Ok(elapsed(started).with("Id", id.into()).with("Image", tags.into()))
    }

    /// A tag goes alone, and takes its image along if that has no other.
    pub fn remove_images(&self, host: &Host, names: &[String], options: Map, report: &mut Map) -> Result<()> {
        let (ids, tags, options) = (self.image_ids()?, self.tags()?, query(options));
        let failures = names.iter().filter_map(|name| self.delete(host, &format!("{}{options}", path(name))).err());
        let failures: Vec<_> = failures.map(|error| error.to_string()).collect();
        let gone = |before: Vec<String>, after: Vec<String>| {
            before.into_iter().filter(|it| !after.contains(it)).collect::<Value>()
        };
        let (ids, tags) = (gone(ids, self.image_ids()?), gone(tags, self.tags()?));
        if failures.is_empty() || ids.is_truthy() || tags.is_truthy() {
            *report = map! { "Layers" => ids, "Tags" => tags, "retcode" => i32::from(!failures.is_empty()) };
        }
        if failures.is_empty() { Ok(()) } else { Err(Error::execution(failures.join("; "))) }
    }
}

pub fn tags_of(image: &Value) -> Vec<String> {
    let tags = image.get("RepoTags").and_then(Value::as_list).unwrap_or_default();
    tags.iter().map(Value::to_string).filter(|tag| tag != "<none>:<none>").collect()
}

pub fn short(id: &str, length: usize) -> String {
    id.chars().take(length).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_told_from_a_port() {
        let expected = [("a", "latest"), ("a", "1"), ("h:5000/a", "latest"), ("h:5000/a", "1"), ("a", "sha256:0")];
        assert_eq!(["a", "a:1", "h:5000/a", "h:5000/a:1", "a@sha256:0"].map(split), expected);
    }

    #[test]
    fn a_failure_among_the_events_is_an_error() {
        let events = b"{\"status\": \"Pulling\"}\r\n{\"errorDetail\": {\"message\": \"denied\"}}\r\n";
        assert_eq!(Events::read(events.into()).err().unwrap().message, "denied");
    }
}
