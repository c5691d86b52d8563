//! `key.*`

use std::path::Path;

use crate::base::{Result, Value};
use crate::engine::{Ctx, functions};
use crate::pki::HashType;
use crate::render::World;

functions! {
    /// Return the fingerprint of the minion's key, to compare with `natron key -f`. It is empty if there is no key.
    struct Finger as "key.finger", Reads => finger {
        /// The hash: that of the settings unless given.
        hash_type: Option<String> = None,
    }

    /// The same for the master's key, as the minion has it.
    struct FingerMaster as "key.finger_master", Reads => finger_master {
        /// The hash: that of the settings unless given.
        hash_type: Option<String> = None,
    }
}

fn fingerprint(file: &str, hash_type: Option<String>, cx: &Ctx) -> Result<String> {
    let setting = |key| cx.settings().get(key).map(Value::to_string);
    let hash = HashType::from_name(hash_type.or_else(|| setting("hash_type")).as_deref().unwrap_or("sha256"))?;
    let pem = cx.host().read_text(&Path::new(&setting("pki_dir").unwrap_or_default()).join(file))?;
    Ok(pem.map(|pem| hash.fingerprint(&pem)).unwrap_or_default())
}

fn finger(args: Finger, cx: &Ctx) -> Result<String> {
    fingerprint("minion.pub", args.hash_type, cx)
}

fn finger_master(args: FingerMaster, cx: &Ctx) -> Result<String> {
    fingerprint("minion_master.pub", args.hash_type, cx)
}
