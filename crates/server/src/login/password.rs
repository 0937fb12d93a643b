//! Argon2id hashes, in PHC form.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use argon2::{ARGON2ID_IDENT, Argon2, Params, PasswordHasher, PasswordVerifier, Version};

/// Any peer can have a hash computed, so what one may cost is bounded.
const MAX_MEMORY_KIB: u32 = 256 << 10;
const MAX_PASSES: u32 = 32;

/// What a password is checked against.
#[derive(Clone, PartialEq, Eq)]
pub struct PasswordHash(Arc<argon2::PasswordHash>);

/// Why a hash cannot be made or used. It quotes nothing, since what is not a hash may be a password.
#[derive(Debug, thiserror::Error)]
pub enum HashError {
    /// It is something else, or a part is missing.
    #[error("this is not an Argon2id hash")]
    Malformed,
    /// Checking it would take too much.
    #[error("a hash may take at most m={MAX_MEMORY_KIB} KiB and t={MAX_PASSES} passes")]
    TooCostly,
    /// The system has no memory or no random bytes for it.
    #[error("cannot hash the password: {0}")]
    Failed(argon2::password_hash::Error),
}

impl PasswordHash {
    /// Hashes with a new salt, 19 MiB and two passes.
    pub fn new(password: &str) -> Result<Self, HashError> {
        Ok(Self(Arc::new(Argon2::default().hash_password(password.as_bytes()).map_err(HashError::Failed)?)))
    }

    /// Takes tens of milliseconds.
    pub(super) fn matches(&self, password: &str) -> bool {
        Argon2::default().verify_password(password.as_bytes(), &*self.0).is_ok()
    }

    /// Tells this hash from all others.
    pub(super) fn output(&self) -> &[u8] {
        self.0.hash.as_ref().map_or(&[], |output| output.as_bytes())
    }
}

impl FromStr for PasswordHash {
    type Err = HashError;

    fn from_str(text: &str) -> Result<Self, HashError> {
        let hash = argon2::PasswordHash::new(text).map_err(|_| HashError::Malformed)?;
        let is_whole = hash.algorithm == ARGON2ID_IDENT
            && hash.version.is_none_or(|version| Version::try_from(version).is_ok())
            && hash.salt.is_some()
            && hash.hash.is_some();
        let cost = Params::try_from(&hash).ok().filter(|_| is_whole).ok_or(HashError::Malformed)?;
        if cost.m_cost() > MAX_MEMORY_KIB || cost.t_cost() > MAX_PASSES {
            return Err(HashError::TooCostly);
        }
        Ok(Self(Arc::new(hash)))
    }
}

impl fmt::Display for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordHash(..)")
    }
}
