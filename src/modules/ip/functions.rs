//! `ip.*`

use super::edit::{Edit, Family, Interface, check_name};
use super::system::{self, Activation};
use super::{bond, config, debian, redhat, routes};
use crate::base::{Error, Map, Result};
use crate::engine::{Ctx, Keywords, Probe, functions};
use crate::modules::common::succeeded;
use crate::modules::options::Options;

functions! {
    struct Named {
        /// The interface.
        iface: String,
    }

    struct Typed {
        named: Named,
        /// Its type, such as `eth`, `bond`, `slave`, `vlan` or `bridge`.
        iface_type: String,
    }

    /// Return the lines that configure an interface.
    struct GetInterface as "ip.get_interface", Reads => get_interface { named: Named }

    /// Return the lines that configure an interface's routes.
    struct GetRoutes as "ip.get_routes", Reads => get_routes { named: Named }

    /// Return the lines of a bond's file for modprobe.
    struct GetBond as "ip.get_bond", Reads => get_bond { named: Named }

    /// Return the global network settings.
    struct GetSettings as "ip.get_network_settings", Reads => get_settings {}

    /// Write an interface's configuration, and return it. With `test=True`, only return it.
    struct BuildInterface as "ip.build_interface" => build_interface {
        typed: Typed,
        /// Whether it comes up at boot.
        enabled: bool,
        /// As for `network.managed`.
        settings: Keywords,
    }

    /// Write an interface's routes, and return them. With `test=True`, only return them.
    struct BuildRoutes as "ip.build_routes" => build_routes {
        named: Named,
        /// As for `network.routes`.
        settings: Keywords,
    }

    /// Write a bond's file for modprobe, on Debian, and return it. With `test=True`, only return it.
    struct BuildBond as "ip.build_bond" => build_bond {
        named: Named,
        /// `mode`, and the driver's other settings.
        settings: Keywords,
    }

    /// Write the global network settings, and return them. With `test=True`, only return them.
    struct BuildSettings as "ip.build_network_settings" => build_settings {
        /// As for `network.system`.
        settings: Keywords,
    }

    /// Restart the network.
    struct ApplySettings as "ip.apply_network_settings" => apply_settings {
        /// `require_reboot` skips the restart. `apply_hostname` first sets the host's name to `hostname`.
        settings: Keywords,
    }

    /// Bring an interface up.
    struct Up as "ip.up" => up { typed: Typed }

    /// Take an interface down.
    struct Down as "ip.down" => down { typed: Typed }
}

fn family(cx: &Ctx) -> Result<Family> {
    Family::of(&Probe::new(cx))
}

impl Named {
    fn name(&self) -> Result<&str> {
        check_name(&self.iface).map(|()| self.iface.as_str())
    }
}

fn get_interface(args: GetInterface, cx: &Ctx) -> Result<Vec<String>> {
    match family(cx)? {
        Family::Debian => debian::current(cx.host(), args.named.name()?),
        family => family.read(cx.host(), &[format!("{}/ifcfg-{}", redhat::SCRIPTS, args.named.name()?)]),
    }
}

fn get_routes(args: GetRoutes, cx: &Ctx) -> Result<Vec<String>> {
    family(cx)?.read(cx.host(), &routes::files(family(cx)?, &args.named.iface)?)
}

fn get_bond(args: GetBond, cx: &Ctx) -> Result<Vec<String>> {
    family(cx)?.read(cx.host(), &[bond::module_file(args.named.name()?)])
}

fn get_settings(_: GetSettings, cx: &Ctx) -> Result<Vec<String>> {
    match family(cx)? {
        Family::Debian => Ok(debian::settings(cx.host(), &mut Options(Map::new()))?.old),
        family => family.read(cx.host(), &[redhat::SETTINGS.into()]),
    }
}

fn build(cx: &Ctx, settings: &Keywords, edit: &dyn Fn(Family, Options) -> Result<Edit>) -> Result<Vec<String>> {
    let mut options = Options::new(settings);
    let only_shows = options.is_set("test")?;
    let edit = edit(family(cx)?, options)?;
    if !only_shows && edit.changes_something() {
        edit.save(cx)?;
    }
    Ok(edit.new)
}

fn build_interface(args: BuildInterface, cx: &Ctx) -> Result<Vec<String>> {
    let kind = &args.typed.iface_type.to_lowercase();
    let wanted = Interface { name: &args.typed.named.iface, kind, is_enabled: args.enabled };
    build(cx, &args.settings, &|family, options| config::interface(cx.host(), family, &wanted, options))
}

fn build_routes(args: BuildRoutes, cx: &Ctx) -> Result<Vec<String>> {
    build(cx, &args.settings, &|family, options| routes::edit(cx.host(), family, &args.named.iface, options))
}

fn build_bond(args: BuildBond, cx: &Ctx) -> Result<Vec<String>> {
    build(cx, &args.settings, &|family, mut options| {
        if family != Family::Debian {
            return Err(Error::execution("ip.build_bond is only for Debian").hint("use ip.build_interface"));
        }
        let edit = bond::module_options(cx.host(), args.named.name()?, &mut options)?;
        options.refuse_rest("ip.build_bond").map(|()| edit)
    })
}

fn build_settings(args: BuildSettings, cx: &Ctx) -> Result<Vec<String>> {
    build(cx, &args.settings, &|family, options| config::settings(cx.host(), family, options))
}

fn apply_settings(args: ApplySettings, cx: &Ctx) -> Result<bool> {
    let mut options = Options::new(&args.settings);
    let activation = Activation::take(&mut options)?;
    options.text("hostname")?;
    options.refuse_rest("ip.apply_network_settings")?;
    Ok(succeeded(cx, activation.run(cx, family(cx)?)))
}

impl Typed {
    fn switch(&self, cx: &Ctx, program: &str) -> Result<Option<String>> {
        let is_switched = system::is_switched(&self.iface_type.to_lowercase());
        is_switched.then(|| system::switch(cx.host(), program, &self.named.iface)).transpose()
    }
}

fn up(args: Up, cx: &Ctx) -> Result<Option<String>> {
    args.typed.switch(cx, "ifup")
}

fn down(args: Down, cx: &Ctx) -> Result<Option<String>> {
    args.typed.switch(cx, "ifdown")
}
