//! Functions for images.

use std::path::PathBuf;
use std::time::Instant;

use super::{Named, as_map, engine};
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Rest, Unsupported, functions};
use crate::host::{Follow, Ownership};
use crate::modules::docker::system::images::{self, elapsed, tags_of};
use crate::modules::docker::system::{local_time, query, text_map, with_human_sizes};

functions! {
    /// Describe the tagged images, by id.
    struct Images as "docker.images", Reads => list {
        /// Add all that is known of each, as `Info`.
        verbose: bool = false,
        /// Those without a tag too.
        all: bool = false,
    }

    /// List all images' tags.
    struct ListTags as "docker.list_tags", Reads => list_tags {}

    /// Describe an image.
    struct InspectImage as "docker.inspect_image", Reads => inspect_image { named: Named }

    /// Return an image's id, or `False`.
    struct ResolveImageId as "docker.resolve_image_id", Reads => resolve_image_id { named: Named }

    /// Return an image's first tag, or `False`.
    struct ResolveTag as "docker.resolve_tag", Reads => resolve_tag {
        named: Named,
        /// Return all its tags.
        all: bool = false,
    }

    /// Describe the steps that made an image.
    struct History as "docker.history", Reads => history {
        named: Named,
        /// Only their commands.
        quiet: bool = false,
    }

    /// Fetch an image from its registry.
    struct Pull as "docker.pull" => pull {
        /// Its name, perhaps with a tag.
        image: String,
        _insecure_registry: Unsupported = false,
        _api_response: Unsupported = false,
        _client_timeout: Ignored = None,
    }

    /// Send an image to its registry.
    struct Push as "docker.push" => push { which: Pull }

    struct Tagged {
        /// The new image's name.
        repository: String,
        /// Its tag.
        tag: String = "latest",
    }

    struct MaybeTagged {
        /// The new image's name.
        repository: Option<String> = None,
        /// Its tag.
        tag: Option<String> = None,
    }

    /// Build an image.
    struct Build as "docker.build" => build {
        /// A folder with a Dockerfile, or the address of a git repository.
        path: String,
        tagged: MaybeTagged,
        /// Use the layers of earlier builds.
        cache: bool = true,
        /// Remove the containers of its steps.
        rm: bool = true,
        _api_response: Unsupported = false,
        _fileobj: Unsupported = None,
        /// Another file than `Dockerfile`.
        dockerfile: Option<String> = None,
        /// Values for its `ARG` lines.
        buildargs: Value = None,
    }

    /// Make an image of an archive of a root folder.
    struct Import as "docker.import" => import {
        /// A local, `salt://` or http(s) file.
        source: String,
        tagged: Tagged,
        _api_response: Unsupported = false,
    }

    /// Load an image that `docker.save` wrote.
    struct Load as "docker.load" => load {
        /// A local, `salt://` or http(s) file.
        path: String,
        tagged: MaybeTagged,
    }

    /// Write an image to a tar file.
    struct Save as "docker.save" => save {
        named: Named,
        /// The file. With `.gz` or `.tgz` it is compressed.
        path: PathBuf,
        /// Replace a file that exists.
        overwrite: bool = false,
        /// Make the folders above it.
        makedirs: bool = false,
        /// `gzip`.
        compression: Option<String> = None,
        _push: Unsupported = false,
    }

    /// Make an image of a container.
    struct Commit as "docker.commit" => commit {
        named: Named,
        tagged: Tagged,
        /// A comment.
        message: Option<String> = None,
        /// Who made it.
        author: Option<String> = None,
    }

    /// Give an image another name.
    struct Tag as "docker.tag" => tag { named: Named, tagged: Tagged, _force: Ignored = false }

    /// Remove images or tags.
    struct Remove as "docker.rmi" => remove {
        /// Their names or ids.
        names: Rest<String>,
        /// Even if stopped containers use them.
        force: bool = false,
        /// Remove their parents without a tag too.
        prune: bool = true,
    }
}

impl MaybeTagged {
    fn both(&self) -> Result<Option<(&str, &str)>> {
        match (&self.repository, &self.tag) {
            (None, Some(_)) => Err(Error::invocation("If tagging, both a repository and tag are required")),
            (repository, tag) => Ok(repository.as_deref().map(|it| (it, tag.as_deref().unwrap_or("latest")))),
        }
    }
}

fn list(args: Images, cx: &Ctx) -> Result<Map> {
    let (engine, mut all) = (engine(cx)?, Map::new());
    for image in engine.images(args.all)?.into_iter().filter(|image| args.all || !tags_of(image).is_empty()) {
        let mut about = with_human_sizes(local_time(as_map(image)));
        let id = about.shift_remove("Id").unwrap_or_default();
        if args.verbose {
            about.insert("Info".into(), with_human_sizes(as_map(engine.existing_image(&id.to_string())?)).into());
        }
        all.insert(id, about.into());
    }
    Ok(all)
}

fn list_tags(_: ListTags, cx: &Ctx) -> Result<Vec<String>> {
    engine(cx)?.tags()
}

fn inspect_image(args: InspectImage, cx: &Ctx) -> Result<Map> {
    Ok(with_human_sizes(as_map(engine(cx)?.existing_image(&args.named.name)?)))
}

fn resolve_image_id(args: ResolveImageId, cx: &Ctx) -> Result<Value> {
    Ok(engine(cx)?.image_id(&args.named.name)?.map_or(false.into(), Into::into))
}

fn resolve_tag(args: ResolveTag, cx: &Ctx) -> Result<Value> {
    let Some(image) = engine(cx)?.image(&args.named.name)? else { return Ok(false.into()) };
    let mut tags = tags_of(&image);
    tags.extend(image.get("Id").filter(|_| tags.is_empty()).map(Value::to_string));
    Ok(if args.all { tags.into() } else { tags.first().into() })
}

fn history(args: History, cx: &Ctx) -> Result<Vec<Value>> {
    let steps = engine(cx)?.get(&format!("{}/history", images::path(&args.named.name)))?;
    let step = |step: &Value| {
        let mut step = with_human_sizes(local_time(as_map(step.clone())));
        let line = step.shift_remove("CreatedBy").filter(Value::is_truthy).unwrap_or("FROM scratch".into()).to_string();
        let command = line.trim_start_matches("/bin/sh -c ").trim_start_matches("#(nop) ").into();
        if args.quiet { command } else { step.with("Command", command).into() }
    };
    Ok(steps.as_list().unwrap_or_default().iter().rev().map(step).collect())
}

fn pull(args: Pull, cx: &Ctx) -> Result<Map> {
    engine(cx)?.pull(cx, &args.image)
}

fn push(args: Push, cx: &Ctx) -> Result<Map> {
    engine(cx)?.push(cx, &args.which.image)
}

fn build(args: Build, cx: &Ctx) -> Result<Map> {
    let tag = args.tagged.both()?.map(|(repository, tag)| format!("{repository}:{tag}"));
    let options = map! { "nocache" => !args.cache, "rm" => args.rm, "buildargs" => text_map(&args.buildargs) };
    engine(cx)?.build(cx, images::Build { context: &args.path, tag, dockerfile: args.dockerfile.as_deref(), options })
}

fn import(args: Import, cx: &Ctx) -> Result<Map> {
    engine(cx)?.import(cx, &args.source, &args.tagged.repository, &args.tagged.tag)
}

fn load(args: Load, cx: &Ctx) -> Result<Map> {
    engine(cx)?.load(cx, &args.path, args.tagged.both()?)
}

fn save(args: Save, cx: &Ctx) -> Result<Map> {
    let (host, path, shown, started) = (cx.host(), &args.path, args.path.display(), Instant::now());
    if !path.is_absolute() {
        return Err(Error::invocation(format!("Path '{shown}' is not absolute")));
    }
    if host.exists(path) && !args.overwrite {
        return Err(Error::execution(format!("{shown} already exists")));
    }
    let is_gzip = match (args.compression.as_deref(), path.extension().and_then(|it| it.to_str())) {
        (Some("gzip" | "gz"), _) | (None, Some("gz" | "tgz")) => true,
        (Some(kind), _) | (None, Some(kind @ ("bz2" | "tbz2" | "xz" | "txz"))) => {
            return Err(Error::unsupported(format!("natron does not compress an image with {kind}")).hint("use gzip"));
        }
        _ => false,
    };
    let mut archive = engine(cx)?.download(&format!("{}/get", images::path(&args.named.name)))?;
    if is_gzip {
        archive = Box::new(flate2::read::GzEncoder::new(archive, flate2::Compression::default()));
    }
    if let Some(folder) = path.parent().filter(|_| args.makedirs) {
        host.make_folders(folder, Follow::Trusted, Ownership::default())?;
    }
    let mut draft = host.draft(path, Follow::Trusted, Ownership { mode: Some(0o600), ..Ownership::default() })?;
    let size = std::io::copy(&mut archive, &mut draft).context(|| format!("cannot write {shown}"))?;
    draft.commit()?;
    Ok(with_human_sizes(elapsed(started).with("Path", shown.to_string().into()).with("Size", size.into())))
}

fn commit(Commit { named, tagged, message, author }: Commit, cx: &Ctx) -> Result<Map> {
    let (engine, started) = (engine(cx)?, Instant::now());
    let parameters = query(map! {
        "container" => engine.existing(&named.name)?.id,
        "repo" => tagged.repository, "tag" => tagged.tag, "comment" => message, "author" => author,
    });
    let made = engine.post(cx.host(), &format!("/commit{parameters}"), map! { "Labels" => Value::Null })?;
    Ok(elapsed(started).with("Id", made.get("Id").cloned().into()))
}

fn tag(args: Tag, cx: &Ctx) -> Result<bool> {
    engine(cx)?.tag(cx.host(), &args.named.name, &args.tagged.repository, &args.tagged.tag).map(|()| true)
}

fn remove(args: Remove, cx: &Ctx) -> Result<Map> {
    let (mut report, options) = (Map::new(), map! { "force" => args.force, "noprune" => !args.prune });
    engine(cx)?.remove_images(cx.host(), &args.names.0, options, &mut report).map(|()| report)
}
