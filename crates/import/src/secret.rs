//! Passwords.

/// Refuses one that Jasypt has encrypted or Artemis has masked, whose cipher text must not become the password.
pub(crate) fn plain(password: String) -> Result<String, &'static str> {
    if password.trim().starts_with("ENC(") && password.trim().ends_with(')') {
        return Err("the password is encrypted, as ENC(…); give it in the clear, or with -D if it is a placeholder's");
    }
    Ok(password)
}
