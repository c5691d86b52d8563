//! The master's RSA, in AWS-LC's constant-time assembly. Each sign-in needs its private key twice, and the minion's
//! public key three times or more.
//!
//! This calls the C functions, since the safe wrapper, aws-lc-rs, leaves out the hashes that Salt uses.

use std::ptr::{self, NonNull};

use aws_lc_sys as lc;
use sha1::{Digest, Sha1};
use sha2::Sha224;

use super::keys::{PrivateKey, PublicKey, Signing, Wrapping, cannot_sign, not_for_this_key};
use crate::base::{Error, Result};

pub struct FastKey {
    /// For what is seldom done.
    portable: PrivateKey,
    pub public_pem: String,
    key: Key,
}

pub struct FastPublicKey(Key);

impl FastKey {
    pub fn new(portable: PrivateKey) -> Result<Self> {
        let key = Key::read(lc::RSA_private_key_from_bytes, portable.to_der().as_bytes())
            .ok_or_else(|| Error::config("the master's private key is damaged, or has more than two primes"))?;
        Ok(Self { public_pem: portable.public().to_pem(), portable, key })
    }

    pub fn sign(&self, signing: Signing, data: &[u8]) -> Result<Vec<u8>> {
        let (digest, hash): (_, unsafe extern "C" fn() -> _) = match signing {
            Signing::Pkcs1v15Sha1 => (Sha1::digest(data).to_vec(), lc::EVP_sha1),
            Signing::Pkcs1v15Sha224 => (Sha224::digest(data).to_vec(), lc::EVP_sha224),
        };
        // SAFETY: the context is live, and the hash is static.
        let prepare = |context| unsafe {
            lc::EVP_PKEY_sign_init(context) == 1
                && lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_PKCS1_PADDING) == 1
                && lc::EVP_PKEY_CTX_set_signature_md(context, hash()) == 1
        };
        self.key.apply(prepare, lc::EVP_PKEY_sign, &digest).ok_or_else(|| cannot_sign("AWS-LC has failed"))
    }

    /// Every failure looks the same, so that it tells a peer nothing.
    pub fn decrypt(&self, wrapping: Wrapping, wrapped: &[u8]) -> Result<Vec<u8>> {
        self.key.oaep(wrapping, (lc::EVP_PKEY_decrypt_init, lc::EVP_PKEY_decrypt), wrapped).ok_or_else(not_for_this_key)
    }

    pub fn sign_x931(&self, message: &[u8]) -> Result<Vec<u8>> {
        self.portable.sign_x931(message)
    }
}

impl FastPublicKey {
    pub fn new(portable: &PublicKey) -> Result<Self> {
        let key = Key::read(lc::RSA_public_key_from_bytes, &portable.to_pkcs1_der());
        key.map(Self).ok_or_else(|| Error::protocol("its public key is not usable"))
    }

    pub fn encrypt(&self, wrapping: Wrapping, plain: &[u8]) -> Result<Vec<u8>> {
        let wrapped = self.0.oaep(wrapping, (lc::EVP_PKEY_encrypt_init, lc::EVP_PKEY_encrypt), plain);
        wrapped.ok_or_else(|| Error::execution("cannot encrypt: the key is too short"))
    }
}

struct Key(NonNull<lc::EVP_PKEY>);

// SAFETY: the key is never changed, and AWS-LC lets threads share one on that condition.
unsafe impl Send for Key {}
// SAFETY: as above.
unsafe impl Sync for Key {}

type Parser = unsafe extern "C" fn(*const u8, usize) -> *mut lc::RSA;
type Start = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX) -> i32;
type Operation = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX, *mut u8, *mut usize, *const u8, usize) -> i32;

impl Key {
    fn read(parse: Parser, der: &[u8]) -> Option<Self> {
        // SAFETY: `der` outlives the call that reads it. `set1` takes a reference of its own, so ours is given up.
        unsafe {
            lc::CRYPTO_library_init();
            let (key, rsa) = (Self(NonNull::new(lc::EVP_PKEY_new())?), parse(der.as_ptr(), der.len()));
            let is_set = !rsa.is_null() && lc::EVP_PKEY_set1_RSA(key.0.as_ptr(), rsa) == 1;
            lc::RSA_free(rsa);
            lc::ERR_clear_error();
            is_set.then_some(key)
        }
    }

    fn oaep(&self, wrapping: Wrapping, (start, operation): (Start, Operation), input: &[u8]) -> Option<Vec<u8>> {
        let hash: unsafe extern "C" fn() -> _ = match wrapping {
            Wrapping::OaepSha1 => lc::EVP_sha1,
            Wrapping::OaepSha224 => lc::EVP_sha224,
        };
        // SAFETY: the context is live, and the hash is static.
        let prepare = |context| unsafe {
            start(context) == 1
                && lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_PKCS1_OAEP_PADDING) == 1
                && lc::EVP_PKEY_CTX_set_rsa_oaep_md(context, hash()) == 1
                && lc::EVP_PKEY_CTX_set_rsa_mgf1_md(context, hash()) == 1
        };
        self.apply(prepare, operation, input)
    }

    fn apply(
        &self,
        prepare: impl Fn(*mut lc::EVP_PKEY_CTX) -> bool,
        operation: Operation,
        input: &[u8],
    ) -> Option<Vec<u8>> {
        // SAFETY: the key lives as long as `self`, and the context is used only here. `length` tells the operation how
        // much of `output` it may write.
        unsafe {
            let context = NonNull::new(lc::EVP_PKEY_CTX_new(self.0.as_ptr(), ptr::null_mut()))?.as_ptr();
            let mut output = vec![0; usize::try_from(lc::EVP_PKEY_size(self.0.as_ptr())).unwrap_or(0)];
            let mut length = output.len();
            let is_done = prepare(context)
                && operation(context, output.as_mut_ptr(), &mut length, input.as_ptr(), input.len()) == 1;
            lc::EVP_PKEY_CTX_free(context);
            lc::ERR_clear_error();
            output.truncate(length);
            is_done.then_some(output)
        }
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: it is ours, and not used again.
        unsafe { lc::EVP_PKEY_free(self.0.as_ptr()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_portable_key() {
        let portable = PrivateKey::generate(2048).unwrap();
        let fast = FastKey::new(portable.clone()).unwrap();
        for signing in [Signing::Pkcs1v15Sha1, Signing::Pkcs1v15Sha224] {
            assert_eq!(fast.sign(signing, b"job"), portable.sign(signing, b"job"));
        }
        for (wrapping, other) in
            [(Wrapping::OaepSha1, Wrapping::OaepSha224), (Wrapping::OaepSha224, Wrapping::OaepSha1)]
        {
            let wrapped = portable.public().encrypt(wrapping, b"key").unwrap();
            assert_eq!(fast.decrypt(wrapping, &wrapped).unwrap(), b"key");
            let public = FastPublicKey::new(&portable.public()).unwrap();
            assert_eq!(portable.decrypt(wrapping, &public.encrypt(wrapping, b"key").unwrap()).unwrap(), b"key");
            assert!(public.encrypt(wrapping, &[0; 256]).is_err());
            for (wrapping, bad) in
                [(other, &wrapped[..]), (wrapping, &wrapped[1..]), (wrapping, &[0xff; 256]), (wrapping, &[])]
            {
                assert_eq!(fast.decrypt(wrapping, bad), Err(not_for_this_key()));
            }
        }
    }
}
