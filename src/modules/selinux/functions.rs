//! `selinux.*`

use super::labels::{self, FileRule, Owner, Port};
use super::system::{self, Package};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Probe, functions};
use crate::host::Reply;
use crate::modules::common::{Given, succeeded};

functions! {
    /// Return where SELinux's file system is mounted.
    struct FsPath as "selinux.selinux_fs_path", Reads => fs_path {}

    /// Return the mode that SELinux is in.
    struct GetEnforce as "selinux.getenforce", Reads => getenforce {}

    /// Return the mode that SELinux will boot in.
    struct GetConfig as "selinux.getconfig", Reads => getconfig {}

    /// Set the mode, now and at boot, and return the mode that it is then in.
    struct SetEnforce as "selinux.setenforce" => setenforce {
        /// `Enforcing`, `Permissive` or `Disabled`.
        mode: String,
    }

    /// Describe every boolean.
    struct ListBooleans as "selinux.list_sebool", Reads => list_booleans {}

    /// Describe a boolean.
    struct GetBoolean as "selinux.getsebool", Reads => get_boolean {
        /// Its name.
        boolean: String,
    }

    /// Set a boolean.
    struct SetBoolean as "selinux.setsebool" => set_boolean {
        /// Its name.
        boolean: String,
        /// On or off.
        value: Value,
        /// Keep it over a reboot.
        persist: bool = false,
    }

    /// Set several booleans at once.
    struct SetBooleans as "selinux.setsebools" => set_booleans {
        /// Their names and values.
        pairs: Map,
        /// Keep them over a reboot.
        persist: bool = false,
    }

    struct Module {
        /// The module's name.
        module: String,
    }

    /// Describe every policy module.
    struct ListModules as "selinux.list_semod", Reads => list_modules {}

    /// Describe a policy module.
    struct GetModule as "selinux.getsemod", Reads => get_module { named: Module }

    /// Enable or disable a policy module.
    struct SetModule as "selinux.setsemod" => set_module {
        named: Module,
        /// `Enabled` or `Disabled`.
        state: String,
    }

    /// Install a policy module.
    struct InstallModule as "selinux.install_semod" => install_module {
        /// Its file: a path, or a `salt://` URL.
        module_path: String,
    }

    /// Remove a policy module.
    struct RemoveModule as "selinux.remove_semod" => remove_module { named: Module }

    /// Return the words for one of semanage's file types.
    struct FileType as "selinux.filetype_id_to_string", Reads => file_type {
        /// Its letter.
        filetype: String = "a",
    }

    struct Files {
        /// A regular expression for the paths.
        name: String,
        /// semanage's letter for a kind of file.
        filetype: Given<String> = None,
        /// The SELinux type.
        sel_type: Given<String> = None,
        owner: Owner,
    }

    /// Return the rule that labels some files, or nothing.
    struct GetFiles as "selinux.fcontext_get_policy", Reads => get_files { files: Files }

    /// Add or change a rule that labels files.
    struct AddFiles as "selinux.fcontext_add_policy" => add_files { files: Files }

    /// Remove a rule that labels files.
    struct DeleteFiles as "selinux.fcontext_delete_policy" => delete_files { files: Files }

    struct Tree {
        /// The path.
        name: String,
        /// Everything below it too.
        recursive: bool = false,
    }

    /// Return what `restorecon` would change, or empty text.
    struct IsApplied as "selinux.fcontext_policy_is_applied", Reads => is_applied { tree: Tree }

    /// Give files the labels that the policy has for them.
    struct Apply as "selinux.fcontext_apply_policy" => apply { tree: Tree }

    struct Ports {
        /// Such as `tcp/8080`.
        name: String,
        /// The SELinux type.
        sel_type: Given<String> = None,
        port: Port,
    }

    struct Labelled {
        ports: Ports,
        /// The MLS range.
        sel_range: Given<String> = None,
    }

    /// Return the rule that labels a port, or nothing.
    struct GetPort as "selinux.port_get_policy", Reads => get_port { ports: Ports }

    /// Label a port.
    struct AddPort as "selinux.port_add_policy" => add_port { rule: Labelled }

    /// Change a port's label.
    struct ModifyPort as "selinux.port_modify_policy" => modify_port { rule: Labelled }

    /// Remove a port's label.
    struct DeletePort as "selinux.port_delete_policy" => delete_port {
        /// Such as `tcp/8080`.
        name: String,
        port: Port,
    }
}

fn fs_path(_: FsPath, cx: &Ctx) -> Result<Option<&'static str>> {
    Ok(system::file_system(cx.host()))
}

fn getenforce(_: GetEnforce, cx: &Ctx) -> Result<&'static str> {
    Ok(system::mode(cx.host()))
}

fn getconfig(_: GetConfig, cx: &Ctx) -> Result<Option<&'static str>> {
    Ok(system::mode_at_boot(cx.host()))
}

fn setenforce(SetEnforce { mode }: SetEnforce, cx: &Ctx) -> Result<&'static str> {
    let wanted = system::mode_named(&mode).ok_or_else(|| Error::invocation(format!("Invalid mode {mode}")))?;
    system::set_mode(cx.host(), wanted).map(|()| system::mode(cx.host()))
}

fn list_booleans(_: ListBooleans, cx: &Ctx) -> Result<Map> {
    system::booleans(&Probe::new(cx))
}

fn get_boolean(args: GetBoolean, cx: &Ctx) -> Result<Value> {
    Ok(system::booleans(&Probe::new(cx))?.swap_remove(&*args.boolean).unwrap_or(Map::new().into()))
}

fn set_boolean(args: SetBoolean, cx: &Ctx) -> Result<bool> {
    set_booleans(SetBooleans { pairs: map! { args.boolean => args.value }, persist: args.persist }, cx)
}

fn set_booleans(args: SetBooleans, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, system::set_booleans(cx.host(), &args.pairs, args.persist)))
}

fn list_modules(_: ListModules, cx: &Ctx) -> Result<Map> {
    let about = |is_enabled: bool| map! { "Enabled" => is_enabled, "Version" => Value::Null };
    Ok(system::modules(cx.host())?
        .into_iter()
        .map(|(name, is_enabled)| (name.into(), about(is_enabled).into()))
        .collect())
}

fn get_module(args: GetModule, cx: &Ctx) -> Result<Value> {
    Ok(list_modules(ListModules {}, cx)?.swap_remove(&*args.named.module).unwrap_or(Map::new().into()))
}

fn set_module(args: SetModule, cx: &Ctx) -> Result<bool> {
    let action = match args.state.to_lowercase().as_str() {
        "enabled" => "--enable",
        "disabled" => "--disable",
        _ => return Err(Error::invocation(format!("Invalid state {}", args.state))),
    };
    Ok(succeeded(cx, system::semodule(cx.host(), action, &args.named.module)))
}

fn install_module(args: InstallModule, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, Package::load(&Probe::new(cx), &args.module_path).and_then(|it| it.install(cx.host()))))
}

fn remove_module(args: RemoveModule, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, system::semodule(cx.host(), "--remove", &args.named.module)))
}

fn file_type(args: FileType, _: &Ctx) -> Result<&'static str> {
    labels::file_type(&args.filetype)
}

/// As `cmd.run_all` has it.
fn report(cx: &Ctx, reply: Reply) -> Map {
    let (stdout, stderr) = (reply.stdout.trim_end(), reply.stderr.trim_end());
    let report = map! { "pid" => reply.pid, "retcode" => reply.status, "stdout" => stdout, "stderr" => stderr };
    if reply.succeeded() { report } else { cx.failing(report) }
}

impl Files {
    fn rule(&self) -> FileRule<'_> {
        let (letter, sel_type) = (self.filetype.0.as_deref(), self.sel_type.0.as_deref());
        FileRule { pattern: &self.name, letter, sel_type, owner: Some(&self.owner) }
    }
}

fn get_files(args: GetFiles, cx: &Ctx) -> Result<Option<Map>> {
    args.files.rule().find(&Probe::new(cx))
}

fn add_files(args: AddFiles, cx: &Ctx) -> Result<Map> {
    let rule = args.files.rule();
    Ok(report(cx, rule.change(cx.host(), rule.adding(&Probe::new(cx))?)?))
}

fn delete_files(args: DeleteFiles, cx: &Ctx) -> Result<Map> {
    Ok(report(cx, args.files.rule().change(cx.host(), "--delete")?))
}

fn is_applied(IsApplied { tree }: IsApplied, cx: &Ctx) -> Result<String> {
    system::wrong_labels(cx.host(), &tree.name, tree.recursive)
}

fn apply(Apply { tree }: Apply, cx: &Ctx) -> Result<Map> {
    let reply = system::relabel(cx.host(), &tree.name, tree.recursive)?;
    let changes = Some(labels::relabelled(&reply.stdout)).filter(|it| !it.is_empty());
    Ok(report(cx, reply).into_iter().chain(changes.map(|it| ("changes".into(), it.into()))).collect())
}

fn get_port(GetPort { ports }: GetPort, cx: &Ctx) -> Result<Option<Map>> {
    ports.port.find(&Probe::new(cx), &ports.name, ports.sel_type.0.as_deref())
}

impl Labelled {
    fn change(&self, cx: &Ctx, action: &str) -> Result<Map> {
        let label = [self.ports.sel_type.0.as_deref(), self.sel_range.0.as_deref()];
        Ok(report(cx, self.ports.port.change(cx.host(), action, &self.ports.name, label)?))
    }
}

fn add_port(args: AddPort, cx: &Ctx) -> Result<Map> {
    args.rule.change(cx, "--add")
}

fn modify_port(args: ModifyPort, cx: &Ctx) -> Result<Map> {
    args.rule.change(cx, "--modify")
}

fn delete_port(args: DeletePort, cx: &Ctx) -> Result<Map> {
    Ok(report(cx, args.port.change(cx.host(), "--delete", &args.name, [None; 2])?))
}
