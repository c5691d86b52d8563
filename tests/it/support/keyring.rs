//! Real gpg keys.

use super::{Cmd, Sandbox};

/// A key without a passphrase in a folder of the sandbox.
pub struct Keyring<'a>(&'a Sandbox, &'a str);

impl<'a> Keyring<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self::at(sandbox, "config/gpgkeys")
    }

    pub fn at(sandbox: &'a Sandbox, folder: &'a str) -> Self {
        sandbox.write(&format!("{folder}/gpg.conf"), "batch\ntrust-model always\n");
        let keyring = Self(sandbox, folder);
        keyring
            .tool("gpg")
            .args(["--passphrase", "", "--quick-generate-key", "salt", "future-default"])
            .run()
            .success();
        keyring
    }

    fn tool(&self, name: &str) -> Cmd {
        self.0.program(name).arg("--homedir").arg(self.0.path(self.1))
    }

    /// As a block of YAML, indented by four.
    pub fn encrypt(&self, secret: &str) -> String {
        let message =
            self.tool("gpg").args(["--armor", "--encrypt", "--recipient", "salt"]).stdin(secret).run().success();
        format!("|\n    {}", message.stdout.trim().replace('\n', "\n    "))
    }
}

impl Drop for Keyring<'_> {
    fn drop(&mut self) {
        self.tool("gpgconf").args(["--kill", "gpg-agent"]).run();
    }
}
