//! A random value that a browser holds, and what is derived from it.

use anyhow::{Result, anyhow};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Secret {
    pub fn random() -> Self {
        Self(
            BASE64_URL_SAFE_NO_PAD
                .encode(rand::random::<[u8; 32]>())
                .into(),
        )
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// A value that can be shown or stored, and tells nothing of the secret or of its other purposes.
    pub fn derive(&self, purpose: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.hash(purpose))
    }

    /// Whether `claim` is what [`Self::derive`] gives, in constant time.
    pub fn vouches_for(&self, purpose: &str, claim: &str) -> bool {
        verify_slices_are_equal(self.derive(purpose).as_bytes(), claim.as_bytes()).is_ok()
    }

    /// In constant time.
    pub fn is(&self, claim: &str) -> bool {
        self.vouches_for("", &Self::from(claim).derive(""))
    }

    pub(super) fn seal(&self, token: &SecretString) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut sealed = token.expose_secret().as_bytes().to_vec();
        let done = self.key().map(|key| {
            key.seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::empty(),
                &mut sealed,
            )
        });
        done.and_then(Result::ok)
            .ok_or_else(|| anyhow!("cannot encrypt a session's token"))?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub(super) fn unseal(&self, mut sealed: Vec<u8>) -> Option<SecretString> {
        let (nonce, rest) = sealed.split_first_chunk_mut()?;
        let token = self
            .key()?
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest)
            .ok()?;
        str::from_utf8(token).ok().map(SecretString::from)
    }

    fn key(&self) -> Option<LessSafeKey> {
        UnboundKey::new(&AES_256_GCM, &self.hash("sealing"))
            .ok()
            .map(LessSafeKey::new)
    }

    fn hash(&self, purpose: &str) -> [u8; 32] {
        Sha256::new()
            .chain_update(purpose)
            .chain_update(self.expose())
            .finalize()
            .into()
    }
}
