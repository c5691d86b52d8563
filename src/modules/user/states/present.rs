//! `user.present`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::password::{Password, REDACTED};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, states};
use crate::host::accounts::{DETAILS, NewUser, User, UserChange};
use crate::host::{Follow, Host, Observer, Ownership};
use crate::modules::common::{Given, Names, old_and_new};
use crate::modules::shadow::functions as shadow;
use crate::modules::user::functions::{Details, add, describe, find, gecos, group_id, set_groups};

states! {
    /// Make sure that a user exists. What is not given is left as it is.
    ///
    /// Example:
    ///
    ///     deploy:
    ///       user.present:
    ///         - shell: /bin/bash
    ///         - groups: [adm]
    pub struct Present as "user.present", Reads {
        /// The user's name.
        name: String,
        /// Their id; the next free one unless given.
        uid: Given<u32> = None,
        /// The name or id of their primary group, which must exist.
        gid: Given<String> = None,
        /// Whether their primary group is one with their name; as /etc/login.defs says unless given.
        usergroup: Option<bool> = None,
        /// Their other groups, which must exist.
        groups: Option<Names> = None,
        /// Further groups, as far as they exist.
        optional_groups: Names = None,
        /// If groups are given, take the user out of all others.
        remove_groups: bool = true,
        /// Their home.
        home: Given<String> = None,
        /// Make the home if it is missing.
        createhome: bool = true,
        /// When the home changes, move the old one there.
        persist_home: bool = false,
        /// Their login shell.
        shell: Given<String> = None,
        /// Refuse a `uid` that another user has.
        unique: bool = true,
        /// Take a new user's id from the range for system accounts.
        system: bool = false,
        details: Details,
        password: Password,
        /// Leave a new user out of lastlog and faillog.
        nologinit: bool = false,
        /// Change the id of a user who has another.
        allow_uid_change: bool = false,
        /// Change the primary group of a user who has another.
        allow_gid_change: bool = false,
        /// Look only at /etc/passwd, and write there even if a directory service has this name.
        local: bool = false,
        _loginclass: Ignored = None,
        _win_homedrive: Ignored = None,
        _win_profile: Ignored = None,
        _win_logonscript: Ignored = None,
        _win_description: Ignored = None,
    }
}

const NO_HOME: &str = "homeDoesNotExist";

impl Present {
    fn required_groups(&self) -> &[String] {
        self.groups.as_ref().map_or(&[], |groups| &groups.0)
    }

    /// The ids of the groups asked for, as far as they exist.
    fn known_groups(&self, host: &Observer) -> BTreeMap<String, u32> {
        let names = self.required_groups().iter().chain(&self.optional_groups.0);
        names.filter_map(|name| Some((name.clone(), host.group(name)?.gid))).collect()
    }

    /// The primary group that an existing user should have.
    fn primary(&self, host: &Observer) -> Option<&str> {
        let has_own = self.usergroup == Some(true) && host.group(&self.name).is_some();
        if has_own { Some(&self.name) } else { self.gid.0.as_deref() }
    }

    /// The groups besides the primary one, if they are not yet so. Two names for one id count as one group.
    fn groups_to_set(&self, host: &Observer, user: &User, primary: Option<u32>) -> Option<Vec<String>> {
        let (mut wanted, mut now) = (self.known_groups(host), host.named_groups_of(user));
        if !self.remove_groups || (self.groups.is_none() && wanted.is_empty()) {
            wanted.extend(now.iter().map(|group| (group.name.clone(), group.gid)));
        }
        wanted.retain(|_, gid| Some(*gid) != primary);
        now.retain(|group| Some(group.gid) != primary && group.gid != user.gid);
        now.retain(|group| group.name != self.name || wanted.contains_key(&group.name));
        let lacks_one = wanted.values().any(|gid| now.iter().all(|group| group.gid != *gid));
        let has_more = now.iter().any(|group| wanted.values().all(|gid| *gid != group.gid));
        (lacks_one || has_more).then(|| wanted.into_keys().collect())
    }

    /// What differs, by Salt's names and in its order.
    fn gaps(&self, host: &Observer, user: &User, primary: Option<&str>) -> Result<Map> {
        let mut gaps = Map::new();
        let mut note = |key: &str, value: Option<Value>| gaps.extend(value.map(|value| (key.into(), value)));
        let number = |group: &str| group.parse::<u32>().ok();
        let gid = primary.map_or(Some(user.gid), |group| number(group).or_else(|| group_id(host, group).ok()));
        let home = self.home.0.as_deref().map_or(user.home.as_path(), Path::new);
        note("uid", self.uid.0.filter(|uid| *uid != user.uid).map(Value::from));
        note("gid", primary.filter(|_| gid != Some(user.gid)).map(|it| number(it).map_or(it.into(), Value::from)));
        note("groups", self.groups_to_set(host, user, gid).map(Value::from));
        note("home", self.home.0.as_ref().filter(|home| user.home.as_os_str() != home.as_str()).map(Value::from));
        note(NO_HOME, (self.createhome && !host.is_dir(home)).then(|| home.display().to_string().into()));
        note("shell", self.shell.0.as_ref().filter(|shell| **shell != user.shell).map(Value::from));
        gaps.extend(self.password.gaps(self.password.current(host, &self.name)?.as_ref())?);
        for ((key, given), now) in DETAILS.into_iter().zip(self.details.given()).zip(user.details()) {
            gaps.extend(given.filter(|given| *given != now).map(|given| (key.into(), given.into())));
        }
        Ok(gaps)
    }

    fn refuse_new_ids(&self, user: &User, gaps: &Map) -> Result<()> {
        let refusal = |(id, now, is_allowed): (&str, u32, bool)| {
            let new = gaps.get(id).filter(|_| !is_allowed)?;
            Some(format!(
                "\n- Changing {id} ({now} -> {new}) not permitted, set allow_{id}_change to True to force this change. \
                 Note that this will not change file ownership."
            ))
        };
        let ids = [("uid", user.uid, self.allow_uid_change), ("gid", user.gid, self.allow_gid_change)];
        match ids.into_iter().filter_map(refusal).collect::<String>().as_str() {
            "" => Ok(()),
            all => Err(Error::execution(format!(
                "Encountered error checking for needed changes. Additional info follows:\n{all}"
            ))),
        }
    }

    fn found(&self, host: &Observer) -> Result<User> {
        find(host, &self.name, self.local)
            .ok_or_else(|| Error::execution(format!("User {} cannot be found after the change", self.name)))
    }

    fn create(&self, host: &Host, changes: &mut Map) -> Result<String> {
        let name = &self.name;
        let new = NewUser {
            name,
            uid: self.uid.0,
            gid: None,
            own_group: self.usergroup,
            gecos: &gecos(self.details.given(), [""; 5])?,
            home: self.home.0.as_deref(),
            shell: self.shell.0.as_deref(),
            makes_home: self.createhome,
            is_system: self.system,
            may_share_uid: !self.unique,
            skips_login_records: self.nologinit,
        };
        let groups: Vec<_> = self.known_groups(host).into_keys().collect();
        let added = add(host, new, self.gid.0.as_deref().or(self.primary(host)), &groups, self.local);
        let user = match (self.found(host), &added) {
            (Err(_), Err(cause)) => return Err(Error::execution(format!("Failed to create new user {name}\n{cause}"))),
            (user, _) => user?,
        };
        *changes = describe(host, &user);
        if !self.createhome {
            changes.insert("home".into(), "".into());
        }
        let applied = added.and_then(|()| self.password.apply(host, name));
        if applied.is_ok() {
            changes.extend(self.password.changes_of_new_user());
        }
        let mut left = self.gaps(host, &user, self.gid.0.as_deref())?;
        // A home such as /dev/null is as it should be.
        left.shift_remove(NO_HOME);
        let causes: Vec<_> = applied.err().into_iter().chain(directory_groups(host, &user, &left)).collect();
        verdict(left, &causes).map(|()| format!("New user {name} created"))
    }

    fn make_home(&self, host: &Host) -> Result<()> {
        let User { home, uid, gid, .. } = self.found(host)?;
        let open = Ownership { mode: Some(0o755), ..Ownership::default() };
        // After a failure to change the home, the old one is not wanted.
        if self.home.0.as_ref().is_some_and(|wanted| home != Path::new(wanted)) || !home.is_absolute() {
            return Ok(());
        }
        host.make_folders(home.parent().unwrap_or(&home), Follow::Folders, open)?;
        host.make_folders(&home, Follow::Folders, Ownership { uid: Some(uid), gid: Some(gid), ..open })
    }

    /// Tries every change, and returns the failures.
    fn mend(&self, host: &Host, user: &User, gaps: &Map) -> Vec<Error> {
        let change = |change: UserChange| host.accounts(self.local).change_user(&self.name, change);
        let mut results = vec![self.password.apply(host, &self.name)];
        if let Some(path) = gaps.get("home").and_then(Value::as_str) {
            results.push(change(UserChange::Home { path, moves: self.persist_home }));
        }
        if gaps.contains_key(NO_HOME) {
            results.push(self.make_home(host));
        }
        if let Some(uid) = gaps.get("uid").and_then(Value::as_int) {
            results.push(change(UserChange::Uid { uid, may_share: !self.unique }));
        }
        if let Some(group) = gaps.get("gid") {
            results.push(group_id(host, &group.to_string()).and_then(|gid| change(UserChange::Gid(gid))));
        }
        if let Some(shell) = gaps.get("shell").and_then(Value::as_str) {
            results.push(change(UserChange::Shell(shell)));
        }
        if DETAILS.iter().any(|key| gaps.contains_key(*key)) {
            results.push(
                gecos(self.details.given(), user.details()).and_then(|it| change(UserChange::Gecos(it.as_bytes()))),
            );
        }
        if let Some(groups) = gaps.get("groups").and_then(Value::as_list) {
            let groups: Vec<_> = groups.iter().map(Value::to_string).collect();
            results.push(set_groups(host, &self.name, &groups, !self.remove_groups, self.local));
        }
        results.into_iter().filter_map(Result::err).collect()
    }

    fn update(&self, host: &Host, user: &User, gaps: &Map, changes: &mut Map) -> Result<String> {
        let ageing = || self.password.current(host, &self.name).map(|entry| shadow::describe(entry.as_ref()));
        let (account_before, ageing_before) = (describe(host, user), ageing()?);
        let mut causes = self.mend(host, user, gaps);
        let user = self.found(host)?;
        changes.extend(describe(host, &user).into_iter().filter(|(key, now)| account_before.get(key) != Some(now)));
        for (key, now) in ageing()?.into_iter().filter(|(key, now)| ageing_before.get(key) != Some(now)) {
            let shown = if key.as_str() == Some("passwd") { REDACTED.into() } else { now };
            changes.insert(key, shown);
        }
        let left = self.gaps(host, &user, self.primary(host))?;
        causes.extend(directory_groups(host, &user, &left));
        verdict(left, &causes)?;
        Ok(if changes.is_empty() { self.up_to_date() } else { format!("Updated user {}", self.name) })
    }

    fn up_to_date(&self) -> String {
        format!("User {} is present and up to date", self.name)
    }

    /// As if the `missing` groups had not been asked for.
    fn compare(&self, host: &Observer, missing: &str) -> Result<Check<Option<(User, Map)>>> {
        let pending = |before: &str, after: &str| {
            if missing.is_empty() { String::new() } else { [before, missing, after].concat() }
        };
        let Some(user) = find(host, &self.name, self.local) else {
            let comment = format!("User {} set to be added{}", self.name, pending(" (pending groups: ", ")"));
            return Ok(Check::Change(None, Outcome::pending(comment, Map::new())));
        };
        let gaps = self.gaps(host, &user, self.primary(host))?;
        self.refuse_new_ids(&user, &gaps)?;
        if gaps.is_empty() {
            return Ok(Check::Satisfied(self.up_to_date()));
        }
        let lines: String = gaps.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
        let groups = pending("groups (pending creation): ", "\n");
        let comment = format!("The following user attributes are set to be changed:\n{lines}{groups}");
        Ok(Check::Change(Some((user, gaps)), Outcome::pending(comment, Map::new())))
    }
}

/// Why the groups are still not as asked: `usermod` passes over a directory's groups without a word.
fn directory_groups(host: &Observer, user: &User, left: &Map) -> Vec<Error> {
    let Some(wanted) = left.get("groups").and_then(Value::as_list) else { return Vec::new() };
    let wanted: BTreeSet<_> = wanted.iter().map(Value::to_string).collect();
    let now = host.named_groups_of(user).into_iter().filter(|group| group.gid != user.gid);
    let now: BTreeSet<_> = now.map(|group| group.name).collect();
    let joins = wanted.difference(&now).filter_map(|name| host.require_local_group(name).err());
    let leaves = now.difference(&wanted).filter_map(|name| host.require_local_group(name).err());
    joins.chain(leaves.map(|error| error.hint("list it in `groups`, or set `remove_groups: False`"))).collect()
}

fn verdict(left: Map, causes: &[Error]) -> Result<()> {
    if left.is_empty() && causes.is_empty() {
        return Ok(());
    }
    let causes: String = causes.iter().map(|cause| format!("\n{cause}")).collect();
    Err(Error::execution(format!("These values could not be changed: {}{causes}", Value::Map(left))))
}

impl State for Present {
    /// The user and what differs, if there is one.
    type Plan = Option<(User, Map)>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let host = probe.host();
        gecos(self.details.given(), [""; 5])?;
        let missing: Vec<_> =
            self.required_groups().iter().filter(|name| host.group(name).is_none()).cloned().collect();
        let check = self.compare(host, &missing.join(","))?;
        if let Check::Change(Some((user, gaps)), _) = &check {
            probe.note_preview(|| old_and_new(&describe(host, user), gaps));
        }
        if missing.is_empty() {
            return Ok(check);
        }
        let preview = match check {
            Check::Change(_, preview) => preview,
            _ => Outcome::settled(true, self.up_to_date(), Map::new()),
        };
        Ok(Check::Unmet { why: format!("The following group(s) are not present: {}", missing.join(",")), preview })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        match plan {
            Some((user, gaps)) => self.update(cx.host(), &user, &gaps, changes),
            None => self.create(cx.host(), changes),
        }
    }
}
