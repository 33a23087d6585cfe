//! Encryption at rest, and which key a node starts with.

use anyhow::{Context, Result, bail};
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use sexton_store::{Db, Store, VaultEntry, VaultPlace};

use crate::data::DataFolder;

const VARIABLE: &str = "SEXTON_SECRET_KEY";
/// The key that is being replaced, or [`LOST`].
const OLD_VARIABLE: &str = "SEXTON_SECRET_KEY_OLD";
const LOST: &str = "lost";
const FILE: &str = "secret-key";

/// A sealed value is this byte, a random nonce, and the ciphertext with its tag.
const FORMAT: u8 = 1;
const NONCE_BYTES: usize = 24;

pub struct Key(XChaCha20Poly1305);

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// The associated data of a sealed value, so that a row copied to another place does not decrypt.
fn label(place: &VaultPlace) -> String {
    format!("{}\0{}\0{}", place.kind, place.project, place.name)
}

pub fn describe(VaultPlace { kind, project, name }: &VaultPlace) -> String {
    match project.as_str() {
        "" => format!("{kind} `{name}`"),
        _ => format!("{kind} `{name}` of project `{project}`"),
    }
}

impl Key {
    fn parse(digits: &str, origin: &str) -> Result<Self> {
        let bytes = hex::decode(digits).unwrap_or_default();
        XChaCha20Poly1305::new_from_slice(&bytes).ok().map(Self).with_context(|| {
            format!("{origin} must hold 64 hex digits; `openssl rand -hex 32` makes such a key")
        })
    }

    /// Loads this node's key, and changes keys if asked to. Fails unless the key decrypts
    /// everything that is stored.
    pub fn load(data: &DataFolder, store: &Store) -> Result<Self> {
        let (digits, origin) = match variable(VARIABLE) {
            Some(digits) => (digits, VARIABLE.to_owned()),
            None => (data.key(FILE)?.0, data.path.join(FILE).display().to_string()),
        };
        let key = Self::parse(&digits, &origin)?;
        if let Some(old) = variable(OLD_VARIABLE) {
            let old = (old != LOST).then(|| Self::parse(&old, OLD_VARIABLE)).transpose()?;
            store.write(|db| key.reencrypt(db, old.as_ref()))?;
        }
        if let Some(entry) = store.read(Db::vault)?.iter().find(|entry| key.open(entry).is_none()) {
            bail!(
                "the key in {origin} cannot decrypt the stored {}.\n\
                 Set {VARIABLE} to the key that it was stored with: that of the other nodes, or the \
                 one in the file `{FILE}` of the earlier data folder.\n\
                 To change keys, start once with the earlier one in {OLD_VARIABLE}. If it is lost, \
                 {OLD_VARIABLE}={LOST} deletes what it encrypted.",
                describe(&entry.place)
            );
        }
        Ok(key)
    }

    /// Encrypts again, with this key, the entries that only `old` decrypts. With no `old`, deletes
    /// the entries that this key cannot decrypt.
    fn reencrypt(&self, db: &mut Db, old: Option<&Self>) -> Result<()> {
        db.advance_epoch()?;
        for entry in db.vault()?.into_iter().filter(|entry| self.open(entry).is_none()) {
            if let Some(value) = old.and_then(|old| old.open(&entry)) {
                db.put_in_vault(&VaultEntry { sealed: self.seal(&entry.place, &value)?, ..entry })?;
            } else if old.is_none() {
                db.remove_from_vault(&entry.place)?;
                tracing::warn!("deleted the {}, as its key is lost", describe(&entry.place));
            }
        }
        Ok(())
    }

    /// A fingerprint by which nodes compare their keys: the authentication tag of an empty message.
    pub fn mark(&self) -> String {
        let tag = self.0.encrypt(&XNonce::from([0; NONCE_BYTES]), &[][..]);
        hex::encode(tag.unwrap_or_default())
    }

    pub fn seal(&self, place: &VaultPlace, value: &str) -> Result<Vec<u8>> {
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce)
            .map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
        let label = label(place);
        let payload = Payload { msg: value.as_bytes(), aad: label.as_bytes() };
        let sealed =
            self.0.encrypt(&XNonce::from(nonce), payload).ok().context("cannot encrypt")?;
        Ok([&[FORMAT], &nonce[..], &sealed].concat())
    }

    pub fn open(&self, entry: &VaultEntry) -> Option<String> {
        self.unseal(&entry.place, &entry.sealed)
    }

    pub fn unseal(&self, place: &VaultPlace, sealed: &[u8]) -> Option<String> {
        let (nonce, msg) = sealed.strip_prefix(&[FORMAT])?.split_first_chunk::<NONCE_BYTES>()?;
        let label = label(place);
        let value = self.0.decrypt(&XNonce::from(*nonce), Payload { msg, aad: label.as_bytes() });
        String::from_utf8(value.ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use sexton_store::VaultKind;

    use super::*;

    #[test]
    fn a_value_opens_only_with_its_key_and_in_its_place() {
        let key = |digit: &str| Key::parse(&digit.repeat(64), "a test").unwrap();
        let place = |kind, project: &str, name: &str| VaultPlace {
            kind,
            project: project.into(),
            name: name.into(),
        };
        let own = place(VaultKind::Secret, "a", "b");
        let sealed = key("1").seal(&own, "value").unwrap();
        let at = |place| VaultEntry {
            place,
            sealed: sealed.clone(),
            updated_at: Default::default(),
            updated_by: String::new(),
        };
        assert_eq!(key("1").open(&at(own.clone())).as_deref(), Some("value"));
        assert_eq!(key("2").open(&at(own)), None);
        for other in [
            place(VaultKind::Target, "a", "b"),
            place(VaultKind::Secret, "", "ab"),
            place(VaultKind::Secret, "a", "c"),
        ] {
            assert_eq!(key("1").open(&at(other)), None);
        }
    }
}
