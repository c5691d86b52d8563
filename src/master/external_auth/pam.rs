//! Linux-PAM. It is loaded when it is needed, so that natron builds and runs without it.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::Mutex;

use super::Origin;
use crate::base::config::Settings;
use crate::base::{Error, Result};
use crate::master::lock;

const SUCCESS: c_int = 0;
const CONVERSATION_ERROR: c_int = 19;
const PROMPT_ECHO_OFF: c_int = 1;
const PROMPT_ECHO_ON: c_int = 2;
const ITEM_REMOTE_HOST: c_int = 4;
const ITEM_FAIL_DELAY: c_int = 10;
/// `PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK`.
const FLAGS: c_int = 0x8001;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    converse: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *mut c_void) -> c_int,
    password: *mut c_void,
}

type Handle = *mut c_void;
type Start = unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut Handle) -> c_int;
type StartIn =
    unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *const c_char, *mut Handle) -> c_int;
type SetItem = unsafe extern "C" fn(Handle, c_int, *const c_void) -> c_int;
type Step = unsafe extern "C" fn(Handle, c_int) -> c_int;

pub struct Pam {
    service: CString,
    start: Start,
    /// With the folder that stands in for /etc/pam.d.
    start_in: Option<(StartIn, CString)>,
    set_item: SetItem,
    authenticate: Step,
    check_account: Step,
    end: Step,
    /// Not every module can be used from two threads.
    turn: Mutex<()>,
}

fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::config("PAM takes no text with a zero byte"))
}

/// # Safety
/// `library` must come from `dlopen`, and `F` must be the type of its function `name`.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F> {
    // SAFETY: the handle is valid, by the caller's promise.
    let address = unsafe { libc::dlsym(library, name.as_ptr()) };
    if address.is_null() {
        return Err(Error::unsupported(format!("this machine's PAM lacks {}", name.to_string_lossy())));
    }
    // SAFETY: `F` is a pointer to this function, by the caller's promise.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

impl Pam {
    pub fn load(settings: &Settings) -> Result<Self> {
        // Other systems number the constants differently, and a static program cannot load modules.
        let can_load = cfg!(all(target_os = "linux", not(target_feature = "crt-static")));
        // SAFETY: the name ends in a zero byte. The library is never closed.
        let library = can_load.then(|| unsafe { libc::dlopen(c"libpam.so.0".as_ptr(), libc::RTLD_NOW) });
        let library = library.filter(|library| !library.is_null()).ok_or_else(|| {
            Error::unsupported("`pam` cannot be used: it needs Linux, libpam.so.0, and a natron that is not static")
                .hint("use `file` or `sharedsecret`")
        })?;
        let service = c_text(settings.text("auth.pam.service")?.as_deref().unwrap_or("login"))?;
        let folder = settings.text("auth.pam.confdir")?.as_deref().map(c_text).transpose()?;
        // SAFETY: the types are those of <security/pam_appl.h>.
        unsafe {
            Ok(Self {
                service,
                start: function(library, c"pam_start")?,
                start_in: folder
                    .map(|it| function(library, c"pam_start_confdir").map(|start| (start, it)))
                    .transpose()?,
                set_item: function(library, c"pam_set_item")?,
                authenticate: function(library, c"pam_authenticate")?,
                check_account: function(library, c"pam_acct_mgmt")?,
                end: function(library, c"pam_end")?,
                turn: Mutex::default(),
            })
        }
    }

    /// The right password is not enough for an account that is locked or has expired.
    pub fn verify(&self, name: &str, password: &str, peer: Origin) -> Result<bool> {
        let peer = if let Origin::Address(address) = peer { address.to_string() } else { "localhost".into() };
        let (name, password, peer) = (c_text(name)?, c_text(password)?, c_text(&peer)?);
        let conversation = Conversation { converse, password: password.as_ptr().cast_mut().cast() };
        let (_turn, mut handle) = (lock(&self.turn), ptr::null_mut());
        // SAFETY: all that the pointers refer to outlives the handle, which is used only between a start and its end.
        unsafe {
            let (service, name) = (self.service.as_ptr(), name.as_ptr());
            let mut status = match &self.start_in {
                Some((start, folder)) => start(service, name, &conversation, folder.as_ptr(), &mut handle),
                None => (self.start)(service, name, &conversation, &mut handle),
            };
            if status != SUCCESS {
                return Err(
                    Error::config(format!("PAM does not start (error {status})")).hint("see `auth.pam.service`")
                );
            }
            (self.set_item)(handle, ITEM_FAIL_DELAY, skip_delay as *const c_void);
            status = (self.set_item)(handle, ITEM_REMOTE_HOST, peer.as_ptr().cast());
            for step in [self.authenticate, self.check_account] {
                if status == SUCCESS {
                    status = step(handle, FLAGS);
                }
            }
            (self.end)(handle, status);
            Ok(status == SUCCESS)
        }
    }
}

/// PAM's pause after a failure would hold up every other login. The limit on failures does its job.
extern "C" fn skip_delay(_status: c_int, _microseconds: c_uint, _data: *mut c_void) {}

/// Answers each hidden prompt with the password, and gives up at any other question.
unsafe extern "C" fn converse(
    count: c_int,
    messages: *const *const Message,
    answers: *mut *mut Response,
    password: *mut c_void,
) -> c_int {
    let Some(count) = usize::try_from(count).ok().filter(|count| *count > 0) else { return CONVERSATION_ERROR };
    // SAFETY: PAM passes `count` messages and the pointer that `verify` gave it, and frees what is allocated here.
    unsafe {
        let messages = std::slice::from_raw_parts(messages, count);
        if messages.iter().any(|message| (**message).style == PROMPT_ECHO_ON) {
            return CONVERSATION_ERROR;
        }
        let responses = libc::calloc(count, size_of::<Response>()).cast::<Response>();
        if responses.is_null() {
            return CONVERSATION_ERROR;
        }
        for (index, message) in messages.iter().enumerate() {
            if (**message).style == PROMPT_ECHO_OFF {
                (*responses.add(index)).text = libc::strdup(password.cast());
            }
        }
        *answers = responses;
    }
    SUCCESS
}
