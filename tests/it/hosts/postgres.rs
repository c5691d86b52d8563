//! The PostgreSQL states where Salt fails, or is wrong.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::{Kind, Lab};

    const SET_UP: &str = r#"pg_conftool 15 main set listen_addresses ""; pg_conftool 15 main set log_statement all
        install -d -o postgres /run/postgresql; pg_ctlcluster 15 main start >/dev/null 2>&1
        su postgres -c 'psql -q' <<'END'
CREATE ROLE ann; CREATE ROLE weak LOGIN PASSWORD 'weak-word'; CREATE EXTENSION citext; CREATE EXTENSION hstore VERSION '1.4';
CREATE TABLE a (name citext); CREATE TABLE b (); GRANT SELECT ON a TO weak; CREATE FUNCTION f(int) RETURNS int RETURN 1;
END
        sed -i '1i local all weak md5' /etc/postgresql/15/main/pg_hba.conf; pg_ctlcluster 15 main reload"#;
    const STATES: &str = r#"
'x"; DROP ROLE ann; -- \! id': {postgres_user.present: [password: "it's \\ secret"]}
weak: {postgres_user.present: [password: weak-word, createdb: true]}
hstore: {postgres_extension.present: [ext_version: '1.8']}
every: {postgres_privileges.present: [name: ann, object_name: ALL, object_type: table, privileges: [ALL]]}
some: {postgres_privileges.absent: [name: public, object_name: f(integer), object_type: function, privileges: [EXECUTE]]}"#;
    const FAILING: &str = "citext: postgres_extension.absent
idle: {postgres_privileges.present: [name: public, object_name: a, object_type: table, privileges: [SELECT],
  db_user: weak, db_password: weak-word]}";

    #[test]
    fn states_converge_lose_no_data_and_fail_without_a_server() {
        let lab = Lab::start(Kind::Debian, 1, "postgresql");
        lab.sh(1, SET_UP);
        let sandbox = lab.sandbox(&[]);
        let apply = |sls: &str, test: &str| -> Vec<Value> {
            sandbox.write("srv/salt/a.sls", sls);
            let reports = sandbox.ssh(&["--out=json", "web1", "state.apply", "a", test]).run().json();
            let summary = |report: &Value| json!([report["result"], report["changes"] != json!({})]);
            reports["web1"].as_object().unwrap().values().map(summary).collect()
        };
        assert_eq!(apply(STATES, "test=False"), [true; 5].map(|it| json!([true, it])));
        assert_eq!(apply(STATES, "test=True"), [false; 5].map(|it| json!([true, it])));
        assert_eq!(apply(FAILING, "test=False"), [false; 2].map(|it| json!([false, it])));
        let left = "SELECT count(name), has_table_privilege('ann', 'b', 'INSERT') FROM a";
        assert_eq!(lab.sh(1, &format!("cd /; su postgres -c 'psql -At' <<END\n{left}\nEND")), "0|t");
        lab.sh(1, "! grep secret /var/log/postgresql/*; pg_ctlcluster 15 main stop");
        assert_eq!(apply("ann: postgres_user.absent", "test=True"), [json!([null, false])]);
        assert_eq!(apply("ann: postgres_user.absent", "test=False"), [json!([false, false])]);
    }
}
