//! Privileges.

use super::accounts::Account;
use super::{Server, identifier, literal};
use crate::base::{Error, Map, Result, Value};
use crate::engine::args;
use crate::host::Host;

const ALL: &str = "ALL PRIVILEGES";
const GRANT_OPTION: &str = "GRANT OPTION";
/// MySQL 8 spells out `ALL` on `*.*`.
const SIGNS_OF_ALL: [&str; 6] = ["SUPER", "SHUTDOWN", "CREATE TABLESPACE", "CREATE ROLE", "FILE", "SYSTEM_USER"];
const OTHER_NAMES: [(&str, &str); 4] = [
    ("ALL", ALL),
    ("BINLOG MONITOR", "REPLICATION CLIENT"),
    ("REPLICATION REPLICA", "REPLICATION SLAVE"),
    ("REPLICA MONITOR", "SLAVE MONITOR"),
];

args! {
    pub struct Grant {
        /// Privileges with commas between them, such as `select, update (name)`, or `all`.
        pub grant: String,
        /// Where: `db.*`, `db.table` or `*.*`.
        pub database: String,
        /// Whose they are.
        pub user: String,
        /// The host part of that account.
        pub host: String = "localhost",
        /// With the right to pass them on.
        grant_option: bool = false,
        /// If false, `_` in the database's name matches any character.
        escape: bool = true,
    }
}

/// Its name, and perhaps a column.
type Privilege = (String, Option<String>);

/// Splits where `separator` is outside backticks and brackets.
fn split<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let (mut parts, mut start, mut is_quoted, mut depth) = (Vec::new(), 0, false, 0);
    for (at, c) in text.char_indices() {
        match c {
            '`' => is_quoted = !is_quoted,
            '(' | ')' if !is_quoted => depth += if c == '(' { 1 } else { -1 },
            _ if !is_quoted && depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

fn unquoted(name: &str) -> String {
    let name = name.trim();
    name.strip_prefix('`').and_then(|it| it.strip_suffix('`')).map_or(name.into(), |it| it.replace("``", "`"))
}

fn privileges(text: &str) -> Vec<Privilege> {
    let of_item = |item: &str| {
        let (name, columns) = item.split_once('(').map_or((item, None), |(name, rest)| (name, Some(rest)));
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase();
        let name = OTHER_NAMES.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| (*usual).into());
        let Some(columns) = columns else { return vec![(name, None)] };
        let columns = split(columns.trim().trim_end_matches(')'), ",");
        columns.into_iter().map(|column| (name.clone(), Some(unquoted(column).to_lowercase()))).collect()
    };
    split(text, ",").into_iter().flat_map(of_item).collect()
}

fn listed(privileges: &[Privilege]) -> Result<String> {
    let one = |(name, column): &Privilege| {
        if name.is_empty()
            || !name.chars().all(|c| c.is_ascii_uppercase() || matches!(c, ' ' | '_'))
            || name.contains(" ON ")
        {
            return Err(Error::invocation(format!("Invalid grant : '{name}'")));
        }
        column.as_ref().map_or(Ok(name.clone()), |column| Ok(format!("{name} ({})", identifier(column)?)))
    };
    Ok(privileges.iter().map(one).collect::<Result<Vec<_>>>()?.join(", "))
}

/// The database and the table.
fn place(text: &str) -> Option<[String; 2]> {
    let parts = split(text, ".");
    let (table, database) = parts.split_last().filter(|(_, database)| !database.is_empty())?;
    Some([unquoted(&database.join(".")), unquoted(table)])
}

/// A line of `SHOW GRANTS`.
struct Held {
    /// As the server spells it.
    object: String,
    privileges: Vec<Privilege>,
}

impl Held {
    fn parse(line: &str) -> Option<Self> {
        let (list, rest) = match split(line.strip_prefix("GRANT ")?, " ON ")[..] {
            [list, rest, ..] => (list, rest),
            _ => return None,
        };
        let mut privileges = privileges(list);
        privileges.extend(line.contains(" WITH GRANT OPTION").then(|| (GRANT_OPTION.into(), None)));
        Some(Self { object: split(rest, " TO ")[0].into(), privileges })
    }
}

/// Without the password's hash.
pub fn shown(server: &Server, account: Account) -> Result<Option<Vec<String>>> {
    let without_login = |line: String| match split(&line, " IDENTIFIED ")[..] {
        [start, _, ..] => [start, if line.contains(" WITH GRANT OPTION") { " WITH GRANT OPTION" } else { "" }].concat(),
        _ => line,
    };
    let lines =
        account.find(server)?.map(|_| server.column(&format!("SHOW GRANTS FOR {}", account.sql()))).transpose()?;
    Ok(lines.map(|lines| lines.into_iter().map(without_login).collect()))
}

/// The `REQUIRE` clause of `ssl_option`, and the columns of `mysql.user` that it sets.
pub fn requirement(options: &[Map]) -> Result<Option<(String, Map)>> {
    let (mut clauses, mut columns) = (Vec::new(), Map::new());
    for (name, value) in options.iter().flatten().filter(|(_, value)| value.is_truthy()) {
        let name = name.to_string().trim().to_uppercase();
        let (kind, column) = match &*name {
            "SSL" => ("ANY", None),
            "X509" => ("X509", None),
            "CIPHER" => ("SPECIFIED", Some("ssl_cipher")),
            "ISSUER" => ("SPECIFIED", Some("x509_issuer")),
            "SUBJECT" => ("SPECIFIED", Some("x509_subject")),
            _ => return Err(Error::invocation(format!("Invalid SSL option : '{name}'"))),
        };
        columns.insert("ssl_type".into(), kind.into());
        columns.extend(column.map(|column| (column.into(), value.to_string().into())));
        clauses.push(column.map_or(name.clone(), |_| format!("{name} {}", literal(&value.to_string()))));
    }
    Ok((!clauses.is_empty()).then(|| (clauses.join(" AND "), columns)))
}

impl Grant {
    pub fn account(&self) -> Account<'_> {
        Account { user: &self.user, host: &self.host }
    }

    fn wanted(&self) -> Vec<Privilege> {
        privileges(&self.grant).into_iter().chain(self.grant_option.then(|| (GRANT_OPTION.into(), None))).collect()
    }

    fn object(&self) -> Result<String> {
        let malformed = || Error::invocation(format!("'{}' must be database.table or database.*", self.database));
        let [database, table] = place(&self.database).ok_or_else(malformed)?;
        let database =
            if self.escape && table == "*" { database.replace("\\_", "_").replace('_', "\\_") } else { database };
        let quoted = |name: &str| if name == "*" { Ok(name.into()) } else { identifier(name) };
        Ok(format!("{}.{}", quoted(&database)?, quoted(&table)?))
    }

    pub fn validate(&self) -> Result<()> {
        listed(&self.wanted()).and(self.object()).map(drop)
    }

    /// What the account holds in that place. As in Salt, an escaped `_` counts as a bare one.
    fn held(&self, server: &Server) -> Result<Option<Vec<Held>>> {
        let plain = |object: &str| place(object).map(|names| names.map(|name| name.replace('\\', "")));
        let held = |lines: Vec<String>| {
            lines
                .iter()
                .filter_map(|line| Held::parse(line))
                .filter(|it| plain(&it.object) == plain(&self.database))
                .collect()
        };
        Ok(shown(server, self.account())?.map(held))
    }

    pub fn is_held(&self, server: &Server) -> Result<bool> {
        let Some(held) = self.held(server)? else { return Ok(false) };
        let all: Vec<_> = held.into_iter().flat_map(|held| held.privileges).collect();
        Ok(self
            .wanted()
            .iter()
            .all(|it| it.0 == "USAGE" || includes(&all, it) || includes(&all, &(it.0.clone(), None))))
    }

    /// The statements that take away whichever of the privileges are held, or with `everything` all in that place.
    pub fn revocations(&self, server: &Server, everything: bool) -> Result<Vec<String>> {
        let mut statements = Vec::new();
        for Held { object, privileges } in self.held(server)?.unwrap_or_default() {
            let doomed = if everything { privileges.clone() } else { overlap(&privileges, self.wanted()) };
            let doomed: Vec<_> = doomed.into_iter().filter(|it| it.0 != "USAGE").collect();
            for part in doomed.chunk_by(|_, next| next.0 != GRANT_OPTION) {
                statements.push(format!("REVOKE {} ON {object} FROM {}", listed(part)?, self.account().sql()));
            }
        }
        Ok(statements)
    }

    pub fn add(&self, server: &Server, host: &Host, requirement: Option<&str>) -> Result<()> {
        // Some servers would make the account, with no password.
        self.account().find(server)?.ok_or_else(|| Error::execution(format!("There is no user {}", self.account())))?;
        let (account, option) = (self.account().sql(), if self.grant_option { " WITH GRANT OPTION" } else { "" });
        let requirement = requirement.map(|it| format!("ALTER USER {account} REQUIRE {it};")).unwrap_or_default();
        let (list, object) = (listed(&privileges(&self.grant))?, self.object()?);
        server.execute(host, &format!("{requirement}GRANT {list} ON {object} TO {account}{option}")).map(drop)
    }

    pub fn meets(&self, server: &Server, columns: &Map) -> Result<bool> {
        let row = self.account().find(server)?.unwrap_or_default();
        Ok(columns.iter().all(|(column, value)| row.get(column) == Some::<&Value>(value)))
    }
}

/// What is held of the unwanted privileges. `ALL` covers each one, and a table's covers its columns'.
fn overlap(held: &[Privilege], mut unwanted: Vec<Privilege>) -> Vec<Privilege> {
    let is_covered = |it: &&Privilege| includes(&unwanted, it) || includes(&unwanted, &(it.0.clone(), None));
    let covered: Vec<_> = held.iter().filter(is_covered).cloned().collect();
    unwanted.retain(|it| includes(held, it) && !covered.contains(it));
    [unwanted, covered].concat()
}

fn includes(held: &[Privilege], wanted: &Privilege) -> bool {
    let has = |name: &str| held.contains(&(name.into(), None));
    let has_all = has(ALL) || SIGNS_OF_ALL.into_iter().all(has);
    held.contains(wanted) || (has_all && wanted.1.is_none() && !matches!(&*wanted.0, GRANT_OPTION | "PROXY"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    #[test]
    fn a_line_is_read_whatever_its_names_hold() {
        let held =
            Held::parse("GRANT SELECT (`a, b`, c), BINLOG MONITOR ON `x ON y`.`t TO u` TO `u`@`h` WITH GRANT OPTION")
                .unwrap();
        assert_eq!(place(&held.object).unwrap(), ["x ON y", "t TO u"]);
        assert_eq!(
            listed(&held.privileges).unwrap(),
            "SELECT (`a, b`), SELECT (`c`), REPLICATION CLIENT, GRANT OPTION"
        );
    }

    #[test]
    fn a_wide_revocation_takes_the_narrow_grants() {
        let revoked = |held, unwanted| listed(&overlap(&privileges(held), privileges(unwanted))).unwrap();
        assert_eq!(revoked("select, insert (a), grant option", "all"), "SELECT, INSERT (`a`)");
        assert_eq!(revoked("select (a), insert", "select"), "SELECT (`a`)");
        assert_eq!(revoked("all", "drop"), "DROP");
    }

    #[test]
    fn a_privilege_cannot_carry_a_statement() {
        assert!(listed(&privileges("select on *.* to x; --")).is_err());
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_names_come_back(names in prop::array::uniform2("[a`.,( é]{1,6}")) {
            let [database, table] = names.clone().map(|name| identifier(&name).unwrap());
            let held = Held::parse(&format!("GRANT SELECT ON {database}.{table} TO `u`@`h`")).unwrap();
            prop_assert_eq!(place(&held.object), Some(names));
        }
    }
}
