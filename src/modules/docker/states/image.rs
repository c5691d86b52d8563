//! `docker_image.*`

use super::with_engine;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, OneOrMany, Outcome, Probe, State, Unsupported, states};
use crate::modules::docker::system::images::Build;
use crate::modules::docker::system::{Engine, text_map};

states! {
    /// Have an image: pulled, built or loaded.
    struct Present as "docker_image.present", Reads {
        /// Its name.
        name: String,
        /// Its tag.
        tag: Option<String> = None,
        /// A folder to build it from.
        build: Option<String> = None,
        /// A file to load it from.
        load: Option<String> = None,
        /// Fetch or build it even if it is there. A watched change does that too.
        force: bool = false,
        _insecure_registry: Unsupported = false,
        _client_timeout: Ignored = None,
        /// Another file than `Dockerfile`.
        dockerfile: Option<String> = None,
        _sls: Unsupported = None,
        /// For the build: `buildargs`, `cache` and `rm`.
        kwargs: Option<Map> = None,
    }

    /// Have no such images.
    struct Absent as "docker_image.absent", Reads {
        /// The image.
        name: String,
        /// Several, in place of `name`.
        images: OneOrMany<String> = None,
        /// Remove them even if stopped containers use them.
        force: bool = false,
    }
}

impl Present {
    fn image(&self) -> String {
        self.tag.iter().fold(self.name.clone(), |name, tag| format!("{name}:{tag}"))
    }

    fn verb(&self) -> &'static str {
        self.build.as_ref().map(|_| "built").or(self.load.as_ref().map(|_| "loaded")).unwrap_or("pulled")
    }

    fn build_options(&self) -> Result<Map> {
        let option = |(name, value): (&Value, &Value)| match name.as_str() {
            Some("buildargs") => Ok((name.clone(), text_map(value).into())),
            Some("cache") => Ok(("nocache".into(), (!value.is_truthy()).into())),
            Some("rm") => Ok((name.clone(), value.is_truthy().into())),
            _ => Err(Error::unsupported(format!("natron does not support '{name}' in 'kwargs'"))),
        };
        [(&"rm".into(), &true.into())].into_iter().chain(self.kwargs.iter().flatten()).map(option).collect()
    }

    fn plan(&self, probe: &Probe, force: bool) -> Result<Check<Engine>> {
        self.build_options()?;
        if self.build.is_some() && self.load.is_some() {
            return Err(Error::execution("Only one of 'build', 'load', or 'sls' is permitted."));
        }
        if self.verb() != "pulled" && self.tag.is_none() {
            return Err(Error::execution(
                "The 'tag' argument is required if any one of 'build', 'load', or 'sls' is used.",
            ));
        }
        let image = self.image();
        with_engine(probe, |engine| {
            Ok(match !force && engine.image(&image)?.is_some() {
                true => Check::Satisfied(format!("Image {image} already present")),
                false => Check::Change(
                    engine,
                    Outcome::pending(format!("Image {image} will be {}", self.verb()), Map::new()),
                ),
            })
        })
    }
}

impl State for Present {
    type Plan = Engine;
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<Engine>> {
        self.plan(probe, self.force)
    }

    fn check_reaction(&self, probe: &Probe) -> Result<Check<Engine>> {
        self.plan(probe, true)
    }

    fn apply(&self, engine: Engine, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (image, verb) = (self.image(), self.verb());
        let before = engine.image_id(&image)?;
        let report = match (&self.build, &self.load) {
            (Some(context), _) => {
                let (tag, dockerfile) = (Some(image.clone()), self.dockerfile.as_deref());
                engine.build(cx, Build { context, tag, dockerfile, options: self.build_options()? })
            }
            (_, Some(source)) => engine.load(cx, source, self.tag.as_deref().map(|tag| (&*self.name, tag))),
            _ => engine.pull(cx, &image),
        };
        let report = report.map_err(|error| error.at(format_args!("Image {image} could not be {verb}")))?;
        if engine.existing_image(&image)?.get("Id").map(Value::to_string) == before {
            let name = if verb == "pulled" { &image } else { &self.name };
            return Ok(format!("Image '{name}' was {verb}, but there were no changes"));
        }
        *changes = report;
        Ok(format!("Image '{image}' was {verb}"))
    }

    fn sources(&self) -> Vec<String> {
        self.load.iter().filter(|source| source.starts_with("salt://")).cloned().collect()
    }
}

fn listing(names: &[String], one: &str, several: &str) -> String {
    if let [name] = names {
        format!("Image {name} {one}")
    } else {
        format!("The following images {several}: {}", names.join(", "))
    }
}

impl State for Absent {
    type Plan = (Engine, Vec<String>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let names = if self.images.0.is_empty() { std::slice::from_ref(&self.name) } else { &self.images.0 };
        with_engine(probe, |engine| {
            let mut present = Vec::new();
            for name in names {
                present.extend(engine.image(name)?.map(|_| name.clone()));
            }
            Ok(match (present.len(), names) {
                (0, [name]) => Check::Satisfied(format!("Image {name} is not present")),
                (0, _) => Check::Satisfied("All specified images are not present".into()),
                _ => {
                    let preview = Outcome::pending(listing(&present, "will be removed", "will be removed"), Map::new());
                    Check::Change((engine, present), preview)
                }
            })
        })
    }

    fn apply(&self, (engine, names): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        engine.remove_images(cx.host(), &names, map! { "force" => self.force }, changes)?;
        Ok(listing(&names, "was removed", "were removed"))
    }
}
