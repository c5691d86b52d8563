//! Inventories in YAML or JSON.

use super::EXPORT_HINT;
use super::inventory::Inventory;
use crate::base::config::Setting;
use crate::base::yaml::{self, Content};
use crate::base::{Error, Result, Value, text};
use crate::roster::{Problems, Severity};

const SECTIONS: [&str; 3] = ["hosts", "children", "vars"];

pub fn parse(text: &str, origin: &str, inventory: &mut Inventory, problems: &mut Problems) -> Result<()> {
    let groups = document("inventory", text, origin)?.entries()?;
    if let Some(plugin) = groups.iter().find(|group| group.key == "plugin" && is_text(group)) {
        return Err(Error::unsupported("inventory plugins are not supported").at(plugin.place()).hint(EXPORT_HINT));
    }
    groups.iter().for_each(|group| read_group(group, inventory, problems));
    Ok(())
}

/// Ansible's own tags become plain text, so that one encrypted variable does not void its whole file.
pub fn document(name: &str, text: &str, origin: &str) -> Result<Setting> {
    let untagged = |line: &str| {
        let tag = line.find('!').map(|at| line.split_at(at)).filter(|(before, _)| {
            before.ends_with(' ') && before.trim_end().ends_with([':', '-']) && !before.contains(['"', '\''])
        });
        let plain = tag.and_then(|(before, tagged)| {
            let value = ["!vault ", "!unsafe "].iter().find_map(|tag| tagged.strip_prefix(tag))?;
            Some(format!("{before}{value}"))
        });
        plain.unwrap_or_else(|| line.to_owned())
    };
    let text: String = text.split_inclusive('\n').map(untagged).collect();
    Ok(Setting::document(name, yaml::parse(&text, origin)?, origin))
}

fn is_text(setting: &Setting) -> bool {
    matches!(setting.node.content, Content::Scalar { value: Value::Str(_), .. })
}

fn read_group(group: &Setting, inventory: &mut Inventory, problems: &mut Problems) {
    inventory.add_group(&group.key);
    let not_a_group = |_| group.expected("a group: a map with `hosts`, `children` or `vars`");
    for section in problems.keep(group.entries().map_err(not_a_group)) {
        if !SECTIONS.contains(&section.key.as_str()) {
            let hint = match text::nearest(&section.key, SECTIONS) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "a group has only `hosts`, `children` and `vars`".to_owned(),
            };
            problems.add(Severity::Mistake, section.fault("is not a key of a group, and is ignored").hint(hint));
            continue;
        }
        for item in problems.keep(items(&section)) {
            let outcome = match section.key.as_str() {
                "hosts" => item.entries().and_then(|variables| inventory.add_hosts(&group.key, &item, &variables)),
                "vars" => inventory.set_group_variable(&group.key, item),
                _ => {
                    inventory.add_child(&group.key, &item.key, item.place());
                    read_group(&item, inventory, problems);
                    Ok(())
                }
            };
            problems.keep(outcome);
        }
    }
}

/// Ansible takes a single name in place of a map.
fn items(section: &Setting) -> Result<Vec<Setting>> {
    match section.text() {
        Ok(Some(name)) if is_text(section) && !name.contains(char::is_whitespace) && section.key != "vars" => {
            Ok(vec![section.beside(&name, &Value::Null)])
        }
        _ if matches!(section.node.content, Content::List(_)) => {
            Err(section.expected("a map").hint("write one name a line, each with a colon and no dash"))
        }
        _ => section.entries(),
    }
}
