//! Users as the C library knows them. A Mac has no `getent`, and its people are not in /etc/passwd.

use std::ffi::{CStr, CString, c_char, c_int};

use super::User;

const BUFFER_BYTES: usize = 64 << 10;

pub fn user(name: &str) -> Option<User> {
    let name = CString::new(name).ok()?;
    // SAFETY: `look_up` gives valid pointers and the buffer's length, and the name ends with a NUL.
    look_up(|entry, buffer, found| unsafe { libc::getpwnam_r(name.as_ptr(), entry, buffer, BUFFER_BYTES, found) })
}

pub fn user_by_id(uid: u32) -> Option<User> {
    // SAFETY: `look_up` gives valid pointers and the buffer's length.
    look_up(|entry, buffer, found| unsafe { libc::getpwuid_r(uid, entry, buffer, BUFFER_BYTES, found) })
}

fn look_up(ask: impl FnOnce(*mut libc::passwd, *mut c_char, *mut *mut libc::passwd) -> c_int) -> Option<User> {
    // SAFETY: the structure holds only numbers and pointers.
    let mut entry: libc::passwd = unsafe { std::mem::zeroed() };
    let (mut buffer, mut found) = (vec![0; BUFFER_BYTES], std::ptr::null_mut());
    if ask(&raw mut entry, buffer.as_mut_ptr(), &raw mut found) != 0 || found.is_null() {
        return None;
    }
    // SAFETY: a field that is not null points to text in the buffer, which ends with a NUL.
    let text = |field: *mut c_char| (!field.is_null()).then(|| unsafe { CStr::from_ptr(field) }.to_string_lossy());
    let [name, password, gecos, home, shell] =
        [entry.pw_name, entry.pw_passwd, entry.pw_gecos, entry.pw_dir, entry.pw_shell]
            .map(|field| text(field).unwrap_or_default().into_owned());
    Some(User { name, password, gecos, shell, uid: entry.pw_uid, gid: entry.pw_gid, home: home.into() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Observer;

    #[test]
    fn it_agrees_with_the_files() {
        let root = Observer.user_by_id(0).unwrap();
        assert_eq!((user(&root.name), user_by_id(0)), (Some(root.clone()), Some(root)));
        assert_eq!((user("no such user"), user("a\0b")), (None, None));
    }
}
