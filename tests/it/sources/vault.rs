//! Secrets from a real Vault.

use serde_json::json;

use super::{call, configure, value};
use crate::support::{Ports, Sandbox, conda_package, wait_until};

const SET_UP: &str = r#"vault secrets enable -path=old -version=1 kv; vault auth enable approle
    vault kv put old/common word=swordfish; vault kv put secret/hosts/web1 phrase=open-sesame; vault kv put secret/closed a=b
    echo 'path "old/*" {capabilities = ["read"]} path "secret/data/hosts/*" {capabilities = ["read"]}' | vault policy write p -
    vault write auth/approle/role/r policies=p; vault write auth/approle/role/r/role-id role_id=the-role
    vault write auth/approle/role/r/custom-secret-id secret_id=the-secret-id"#;

#[test]
fn vault_from_conda_serves_the_pillar_and_sdb() {
    let (sandbox, ports, programs) = (Sandbox::new(), Ports::reserve(2), conda_package("vault=2.0.1"));
    let address = format!("127.0.0.1:{}", ports.first());
    let options = ["server", "-dev", "-dev-root-token-id=the-token", "-dev-listen-address", &address];
    let server = sandbox.program(programs.join("vault")).args(options).spawn();
    let administer = |script: &str| {
        let shell = sandbox.program("sh").args(["-ec", &format!("PATH={}:$PATH; {script}", programs.display())]);
        shell.env("VAULT_ADDR", format!("http://{address}")).env("VAULT_TOKEN", "the-token").run()
    };
    wait_until("Vault", || administer("vault kv put secret/ready a=b").status == 0);
    administer(SET_UP).success();

    let uses =
        "safe: {driver: vault}\next_pillar: [vault: path=old/common, vault: 'secret/hosts/{minion}', vault: old/no]";
    let by_role = "auth: {method: approle, role_id: the-role, secret_id: the-secret-id}";
    sandbox.write("srv/salt/a.sls", "a: {test.show_notification: [text: it is {{ pillar.word }}]}");
    for login in [
        format!("url: 'http://{address}', auth: {{method: token, token: the-token}}"),
        format!("server: {{url: 'http://{address}'}}, {by_role}"),
    ] {
        configure(&sandbox, &format!("vault: {{{login}}}\n{uses}"));
        let pillar = value(&sandbox, &["pillar.items", "unmask=True"]);
        assert_eq!(pillar, json!({"word": "swordfish", "phrase": "open-sesame"}));
        assert_eq!(value(&sandbox, &["sdb.get", "sdb://safe/secret/hosts/web1/phrase"]), "open-sesame");
        call(&sandbox, &["-l", "debug", "state.apply", "a"]).success().lacks("swordfish").lacks("the-secret-id");
    }
    call(&sandbox, &["sdb.get", "sdb://safe/secret/closed/a"]).exits(1).stderr_has("403");
    drop(server);
    call(&sandbox, &["state.apply", "a"]).exits(1).stdout_has("ext_pillar vault");
}
