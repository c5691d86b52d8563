//! `selinux.*` states for the labels of files and ports.

use super::labels::{self, FileRule, Owner, Port, file_type};
use super::system;
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::common::{Given, known};
use crate::modules::firewall::pending;

states! {
    /// Have a rule that labels files. `selinux.fcontext_policy_applied` then relabels those that exist.
    struct FilesPresent as "selinux.fcontext_policy_present", Reads {
        /// A regular expression for the paths.
        name: String,
        /// The SELinux type.
        sel_type: String,
        /// semanage's letter for a kind of file.
        filetype: String = "a",
        owner: Owner,
    }

    /// Have no such rule for files.
    struct FilesAbsent as "selinux.fcontext_policy_absent", Reads {
        /// The rule's regular expression.
        name: String,
        /// semanage's letter for a kind of file.
        filetype: String = "a",
        /// Only a rule with this SELinux type.
        sel_type: Given<String> = None,
        owner: Owner,
    }

    /// Have files labelled as the policy says.
    struct Applied as "selinux.fcontext_policy_applied", Reads {
        /// The path.
        name: String,
        /// Everything below it too.
        recursive: bool = false,
    }

    /// Have a port labelled.
    struct PortPresent as "selinux.port_policy_present", Reads {
        /// Such as `tcp/8080`.
        name: String,
        /// The SELinux type.
        sel_type: String,
        port: Port,
        /// The MLS range of a new rule.
        sel_range: Given<String> = None,
    }

    /// Have no such label for a port.
    struct PortAbsent as "selinux.port_policy_absent", Reads {
        /// Such as `tcp/8080`.
        name: String,
        /// Only a rule with this SELinux type.
        sel_type: Given<String> = None,
        port: Port,
    }
}

fn already<Plan>(name: &str, state: &str, details: String) -> Check<Plan> {
    Check::Satisfied(format!("SELinux policy for \"{name}\" already {state} with specified {details}."))
}

impl FilesPresent {
    fn rule(&self) -> FileRule<'_> {
        let (letter, sel_type) = (Some(&*self.filetype), Some(&*self.sel_type));
        FileRule { pattern: &self.name, letter, sel_type, owner: Some(&self.owner) }
    }
}

impl State for FilesPresent {
    type Plan = &'static str;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let kind = file_type(&self.filetype)?;
        Ok(match known!(self.rule().find(probe)) {
            Some(_) => {
                already(&self.name, "present", format!("filetype \"{kind}\" and sel_type \"{}\"", self.sel_type))
            }
            None => pending(self.rule().adding(probe)?, String::new()),
        })
    }

    fn apply(&self, action: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.rule().change(cx.host(), action)?.checked()?;
        let rule = map! { "filetype" => file_type(&self.filetype)?, "sel_type" => &self.sel_type };
        *changes = map! { "old" => Map::new(), "new" => map! { &self.name => rule } };
        Ok(String::new())
    }
}

impl FilesAbsent {
    fn rule(&self) -> FileRule<'_> {
        let (letter, sel_type) = (Some(&*self.filetype), self.sel_type.0.as_deref());
        FileRule { pattern: &self.name, letter, sel_type, owner: Some(&self.owner) }
    }
}

impl State for FilesAbsent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        file_type(&self.filetype)?;
        let Some(rule) = known!(self.rule().find(probe)) else {
            let label = self.sel_type.0.as_deref().unwrap_or("None");
            return Ok(already(
                &self.name,
                "absent",
                format!("filetype \"{}\" and sel_type \"{label}\"", self.filetype),
            ));
        };
        let changes = map! { "old" => map! { &self.name => rule }, "new" => Map::new() };
        Ok(Check::Change(changes.clone(), Outcome::pending("", changes)))
    }

    fn apply(&self, account: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.rule().change(cx.host(), "--delete")?.checked()?;
        *changes = account;
        Ok(String::new())
    }
}

impl State for Applied {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let wrong = known!(system::wrong_labels(probe.host(), &self.name, self.recursive));
        // It also mentions the files that it leaves as an administrator labelled them.
        if wrong.lines().any(|line| line.starts_with("Would relabel ") || line.contains("restorecon reset ")) {
            return Ok(pending((), String::new()));
        }
        Ok(Check::Satisfied(format!("SElinux policies are already applied for filespec \"{}\"", self.name)))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let reply = system::relabel(cx.host(), &self.name, self.recursive)?;
        *changes = labels::relabelled(&reply.stdout);
        reply.checked().map(|_| String::new())
    }
}

fn port_details(sel_type: Option<&str>, port: &Port) -> String {
    let [label, protocol, port] =
        [sel_type, port.protocol.0.as_deref(), port.port.0.as_deref()].map(|it| it.unwrap_or("None"));
    format!("sel_type \"{label}\", protocol \"{protocol}\" and port \"{port}\"")
}

impl State for PortPresent {
    type Plan = Option<Map>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        Ok(match known!(self.port.find(probe, &self.name, Some(&self.sel_type))) {
            Some(_) => already(&self.name, "present", port_details(Some(&self.sel_type), &self.port)),
            None => pending(self.port.find(probe, &self.name, None)?, String::new()),
        })
    }

    fn apply(&self, old: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (action, label) = (if old.is_some() { "--modify" } else { "--add" }, Some(&*self.sel_type));
        self.port.change(cx.host(), action, &self.name, [label, self.sel_range.0.as_deref()])?.checked()?;
        *changes = map! { "old" => old, "new" => self.port.find(&Probe::new(cx), &self.name, label)? };
        Ok(String::new())
    }
}

impl State for PortAbsent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        Ok(match known!(self.port.find(probe, &self.name, self.sel_type.0.as_deref())) {
            Some(old) => pending(old, String::new()),
            None => already(&self.name, "absent", port_details(self.sel_type.0.as_deref(), &self.port)),
        })
    }

    fn apply(&self, old: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.port.change(cx.host(), "--delete", &self.name, [None; 2])?.checked()?;
        let new = self.port.find(&Probe::new(cx), &self.name, self.sel_type.0.as_deref())?;
        *changes = map! { "old" => old, "new" => new };
        Ok(String::new())
    }
}
