use proptest::prelude::*;

use super::*;
use crate::base::testing::{any_text, seeded};
use crate::base::{diff, json, map, yaml};

fn knowing(texts: &[&str]) -> Arc<Masker> {
    let secrets = Secrets::default();
    texts.iter().for_each(|text| secrets.add(text.as_bytes()));
    secrets.masker()
}

/// With `#` for the mask.
fn masked(secrets: &[&str], text: &str) -> String {
    knowing(secrets).text(text.into()).replace(MASK, "#")
}

fn masked_value(secrets: &[&str], text: &str) -> String {
    let mut value = yaml::load(&text.replace('#', MASK), "test").unwrap();
    knowing(secrets).value(&mut value);
    value.repr().replace(MASK, "#")
}

#[test]
fn names_tell() {
    for name in "password db_password dbPassword PGPASSWORD api_key secret_key_base token tokens rootpw password_hash \
        aws_secret_access_key client-secret https_pass passwd password2"
        .split(' ')
    {
        assert!(names::is_telling(name), "{name}");
    }
    for name in "key keys port bypass compass public_key password_file PasswordAuthentication token_ttl proxy_pass \
        server_tokens ssh_keys key_url ssl_key_path pass_num password_min_length keyboard aws_access_key_id"
        .split(' ')
    {
        assert!(!names::is_telling(name), "{name}");
    }
}

#[test]
fn a_pillars_secrets_are_known_by_their_keys_and_their_look() {
    let text = "
        db: {password: hunter22, port: 5432, user: shop, url: 'pg://shop:in-address@db/x'}
        credentials: {user: alice, mail: [first-one, second-one]}
        trivial: {password: yes, token: 22, secret: 'no', private_key: /etc/key.pem, api_key: default, tls_key: site.key}
        tls: {key: 0123456789abcdef0, pem: '-----BEGIN PRIVATE KEY----- abc -----END PRIVATE KEY-----'}
        map: {key: colour}
        __natron_secrets__: [decrypted]";
    let Value::Map(mut pillar) = yaml::load(text, "test").unwrap() else { panic!() };
    let secrets = Secrets::default();
    secrets.add_pillar(&mut pillar);
    let known: Vec<_> = lock(&secrets.0).texts.iter().map(|text| crate::base::text::lossy(text.clone())).collect();
    let key = "-----BEGIN PRIVATE KEY----- abc -----END PRIVATE KEY-----";
    assert_eq!(known, ["decrypted", "hunter22", "in-address", "first-one", "second-one", "0123456789abcdef0", key]);
    assert!(!pillar.contains_key(IN_PILLAR));
}

#[test]
fn a_stored_pillar_still_serves_targets() {
    let text =
        "{role: postgres, password: postgres, token: abc123x, copy: abc123x, v: sealed, __natron_secrets__: [sealed]}";
    let Value::Map(mut pillar) = yaml::load(text, "test").unwrap() else { panic!() };
    let stored = Value::from(Secrets::default().add_and_mask_pillar(&mut pillar)).repr().replace(MASK, "#");
    assert_eq!(stored, "{'role': 'postgres', 'password': '#', 'token': '#', 'copy': '#', 'v': '#'}");
}

#[test]
fn a_key_does_not_garble_its_own_certificate() {
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nthePublicPart\nthePrivatePart\n-----END OPENSSH PRIVATE KEY-----";
    assert_eq!(masked(&[key], "ssh-rsa AAAAthePublicPartAA"), "ssh-rsa AAAAthePublicPartAA");
    assert_eq!(masked(&[key], "+thePrivatePart"), "+#");
}

#[test]
fn short_secrets_do_not_garble_other_text() {
    assert_eq!(masked(&["root", "22", "true"], "chroot root on 22: true"), "chroot # on 22: true");
    assert_eq!(masked(&["22"], "22\n"), "#\n");
    assert_eq!(masked(&["abcdef", "defghi"], "xabcdefghix"), "x#x");
    assert_eq!(masked(&["a {\n  long enough\n}"], "b {\n} long enough"), "b {\n} #");
}

#[test]
fn what_a_secret_replaces_is_hidden() {
    let check = |secret, old: &str, new: &str, expected: &str| {
        let shown = masked(&[secret], &diff::of_bytes(old.as_bytes(), new.as_bytes()));
        assert_eq!(shown.split_once(" @@\n").unwrap().1, expected);
    };
    check(
        "hunter22",
        "port = 1\ndb = old\nx\n",
        "port = 2\ndb = hunter22\nx\n",
        "-port = 1\n-db = #\n+port = 2\n+db = #\n x\n",
    );
    check("hunter22", "old", "hunter22", "-#");
    check("hunter22", "user a old\n", "user a hunter22\nuser b none\n", "-user #\n+user a #\n+user b none\n");
    check("hunter22", "old one\nhunter22\n", "hunter22\n", "-#\n #\n");
    check("a\nb c\n", "a\nold\n", "a\nb c\n", " #\n-#\n+#\n");
    check("hunter22", "token: older\nport 1\n", "port 2\n", "-token: #\n-port 1\n+port 2\n");
    assert_eq!(
        masked_value(
            &["hunter22"],
            r#"[{diff: "- k: old\n+ k: hunter22\n"}, {before: old, after: hunter22}, {old: a, new: b}]"#
        ),
        r"[{'diff': '- k: #\n+ k: #\n'}, {'before': '#', 'after': '#'}, {'old': 'a', 'new': 'b'}]"
    );
}

#[test]
fn results_keep_their_shape_and_their_number() {
    assert_eq!(
        masked_value(
            &["managed", "changes", "first1", "second", "1234"],
            "{'file_|-a_|-first1_|-managed': {changes: {pid: 1234, n: 1234}}, 'file_|-a_|-second_|-managed': {}}"
        ),
        "{'file_|-a_|-#_|-managed': {'changes': {'pid': 1234, 'n': '#'}}, 'file_|-a_|-# (2)_|-managed': {}}"
    );
    assert_eq!(masked_value(&["first1"], "{first1: 1, '#': 2}"), "{'# (2)': 1, '#': 2}");
}

#[test]
fn no_log_hides_the_name_wherever_it_stands() {
    assert_eq!(
        masked_value(
            &[],
            "{'a_|-id_|-x y_|-b': {name: '#', changes: {x y: 1}}, 'a_|-x z_|-x z_|-b': {name: '#', __id__: x z}}"
        ),
        "{'a_|-id_|-#_|-b': {'name': '#', 'changes': {'#': 1}}, 'a_|-#_|-#_|-b': {'name': '#', '__id__': '#'}}"
    );
}

#[test]
fn only_the_secrets_that_data_holds_go_with_it() {
    let secrets = Secrets::default();
    ["for-this-host", "for-another"].iter().for_each(|text| secrets.add(text.as_bytes()));
    let within = secrets.within(&map! { "a" => vec!["x=for-this-host;"] }.into());
    assert_eq!(within.to_value(), vec![Value::Bytes(b"for-this-host".into())].into());
}

#[test]
fn a_quoted_line_loses_its_literal_secret() {
    let hide = |line| hide_labelled(line).replace(MASK, "#");
    assert_eq!(hide("    - password: hunter22"), "    - password: #");
    assert_eq!(hide("{% set db_pass = 'hunter22' %}"), "{% set db_pass = #");
    for line in ["  password: {{ pillar.x }}", "{% set token = pillar.token %}", "name: x", "password:  "] {
        assert_eq!(hide(line), line);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_form_of_a_secret_is_left(middle in any_text(), around in any_text()) {
        let secret = format!("Zq7{middle}Xw9");
        let value = Value::from(&secret);
        for form in [secret.clone(), value.repr(), json::to_string(&value, &json::Style::default())] {
            let shown = masked(&[&secret], &format!("{around}{form}{around}"));
            prop_assert!(!shown.contains("Zq7") && !shown.contains("Xw9"), "{shown}");
        }
        hide_labelled(&format!("{around}password={middle}"));
        masked(&[&secret], &format!("\n@@ -1 +1 @@\n-{around}\n+{secret}\n-{middle}"));
    }
}
