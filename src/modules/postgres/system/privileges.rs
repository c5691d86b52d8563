//! Grants. The server says which privileges a kind of object has, and which a role holds by default.

use indexmap::IndexSet;

use super::{Server, identifier, literal};
use crate::base::{Error, Result};
use crate::engine::{Words, args};

args! {
    pub struct Grant {
        /// The role, or `public`.
        pub name: String,
        /// The object. For tables, sequences and functions, `ALL` is each one in the schema.
        pub object_name: String,
        /// `table`, `sequence`, `function`, `schema`, `database`, `language`, `tablespace` or `group`.
        pub object_type: String,
        /// Such as `SELECT` and `INSERT`, or `ALL`. A group takes none.
        pub privileges: Words = None,
    }
}

/// One privilege on one object.
struct Holding {
    /// As SQL names it.
    object: String,
    privilege: String,
    is_held: bool,
    may_pass_on: bool,
}

/// The statement that would make a difference, if any would.
pub type Statement = Option<String>;

impl Grant {
    fn kind(&self) -> String {
        self.object_type.to_uppercase()
    }

    fn is_for_all(&self) -> bool {
        self.object_name.eq_ignore_ascii_case("all") && matches!(&*self.kind(), "TABLE" | "SEQUENCE" | "FUNCTION")
    }

    /// The letter that `acldefault` takes, and a query for each object's SQL name, list of rights and owner.
    fn objects(&self, schema: &str) -> Result<(char, String)> {
        let (name, schema) = (literal(&self.object_name), literal(schema));
        let is_meant = |column| if self.is_for_all() { "true".into() } else { format!("{name} IN ({column})") };
        let relations = |kinds| {
            let from = "pg_class JOIN pg_namespace n ON n.oid = relnamespace";
            let only = format!("nspname = {schema} AND relkind IN ({kinds}) AND {}", is_meant("relname"));
            format!("SELECT format('%I.%I', nspname, relname), relacl, relowner FROM {from} WHERE {only}")
        };
        let plain = |table, prefix, owner| {
            format!("SELECT quote_ident({prefix}name), {prefix}acl, {owner} FROM {table} WHERE {prefix}name = {name}")
        };
        Ok(match &*self.kind() {
            "TABLE" => ('r', relations("'r', 'v', 'm', 'p', 'f'")),
            "SEQUENCE" => ('s', relations("'S'")),
            "FUNCTION" => {
                let (from, signature) =
                    ("pg_proc p JOIN pg_namespace n ON n.oid = pronamespace", "p.oid::regprocedure::text");
                let only = is_meant(&format!("proname::text, {signature}"));
                ('f', format!("SELECT {signature}, proacl, proowner FROM {from} WHERE nspname = {schema} AND {only}"))
            }
            "SCHEMA" => ('n', plain("pg_namespace", "nsp", "nspowner")),
            "DATABASE" => ('d', plain("pg_database", "dat", "datdba")),
            "LANGUAGE" => ('l', plain("pg_language", "lan", "lanowner")),
            "TABLESPACE" => ('t', plain("pg_tablespace", "spc", "spcowner")),
            _ => return Err(Error::invocation(format!("Invalid object_type: {} provided", self.object_type))),
        })
    }

    fn role_id(name: &str) -> String {
        if name == "public" {
            "0".into()
        } else {
            format!("(SELECT oid FROM pg_roles WHERE rolname = {})", literal(name))
        }
    }

    /// The named privileges of each object that exists.
    fn holdings(&self, server: &Server, schema: &str) -> Result<Vec<Holding>> {
        let ((letter, objects), role) = (self.objects(schema)?, Self::role_id(&self.name));
        let usual = format!("acldefault('{letter}', owner)");
        let rows = server.query(&format!(
            "SELECT object, p.privilege_type, (SELECT bool_or(is_grantable OR grantee = owner) \
             FROM aclexplode(COALESCE(acl, {usual})) WHERE privilege_type = p.privilege_type AND grantee = {role}) AS held \
             FROM ({objects}) AS o(object, acl, owner), aclexplode({usual}) p WHERE p.grantee = owner"
        ))?;
        let wanted: Vec<_> = self.privileges.0.iter().map(|name| name.trim().to_uppercase()).collect();
        let is_known = |name: &String| name == "ALL" || rows.iter().any(|row| row.text("privilege_type") == name);
        if wanted.is_empty() || !(rows.is_empty() || wanted.iter().all(is_known)) {
            let (names, kind) = (self.privileges.0.join(","), &self.object_type);
            return Err(Error::invocation(format!("Invalid privilege(s): {names} provided for object {kind}")));
        }
        let named = rows.iter().filter(|row| wanted.iter().any(|it| it == "ALL" || it == row.text("privilege_type")));
        let holding = |row: &super::Row| Holding {
            object: row.text("object").into(),
            privilege: row.text("privilege_type").into(),
            is_held: !row.text("held").is_empty(),
            may_pass_on: row.is("held"),
        };
        Ok(named.map(holding).collect())
    }

    /// `None` for one who is no member, and else whether it may add members.
    fn membership(&self, server: &Server) -> Result<Option<bool>> {
        if !self.privileges.0.is_empty() {
            return Err(Error::invocation("The privileges option should not be set for object_type group"));
        }
        let [member, group] = [&self.name, &self.object_name].map(|name| Self::role_id(name));
        let rows = server
            .query(&format!("SELECT admin_option FROM pg_auth_members WHERE member = {member} AND roleid = {group}"))?;
        Ok((!rows.is_empty()).then(|| rows.iter().any(|row| row.is("admin_option"))))
    }

    /// `SELECT, INSERT ON TABLE a, b`
    fn on<'h>(&self, holdings: impl Iterator<Item = &'h Holding>) -> Option<String> {
        let (privileges, objects): (IndexSet<_>, IndexSet<_>) =
            holdings.map(|it| (&*it.privilege, &*it.object)).unzip();
        let [privileges, objects] = [privileges, objects].map(|names| Vec::from_iter(names).join(", "));
        (!objects.is_empty()).then(|| format!("{privileges} ON {} {objects}", self.kind()))
    }

    pub fn granting(&self, server: &Server, schema: &str, may_pass_on: bool) -> Result<Statement> {
        let (what, option) = if self.kind() == "GROUP" {
            let is_due = self.membership(server)?.is_none_or(|is_admin| may_pass_on && !is_admin);
            (is_due.then(|| identifier(&self.object_name)), " WITH ADMIN OPTION")
        } else {
            let holdings = self.holdings(server, schema)?;
            if holdings.is_empty() && !self.is_for_all() {
                return Err(Error::execution(format!("there is no {} {}", self.object_type, self.object_name)));
            }
            (
                self.on(holdings.iter().filter(|it| !it.is_held || (may_pass_on && !it.may_pass_on))),
                " WITH GRANT OPTION",
            )
        };
        Ok(what
            .map(|what| format!("GRANT {what} TO {}{}", identifier(&self.name), if may_pass_on { option } else { "" })))
    }

    pub fn revoking(&self, server: &Server, schema: &str) -> Result<Statement> {
        let what = if self.kind() == "GROUP" {
            self.membership(server)?.map(|_| identifier(&self.object_name))
        } else {
            self.on(self.holdings(server, schema)?.iter().filter(|it| it.is_held))
        };
        Ok(what.map(|what| format!("REVOKE {what} FROM {}", identifier(&self.name))))
    }

    /// As comments name it.
    pub fn label(&self) -> String {
        if self.kind() == "GROUP" { self.object_name.clone() } else { self.privileges.0.join(",") }
    }
}
