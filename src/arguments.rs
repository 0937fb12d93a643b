//! Keeps a password out of sight when its URL is typed in the wrong place.

use std::path::Path;

use clap::error::{ContextKind, ContextValue};

/// Whether a path is more likely a URL or a connection string. That may hold a password, so it is never shown.
pub(crate) fn is_url(argument: &Path) -> bool {
    let text = argument.to_string_lossy();
    text.contains("://")
        || text.contains("password=")
        || text.starts_with("postgres:")
        || text.starts_with("postgresql:")
}

/// The parser quotes whatever it does not expect.
pub(crate) fn hide_passwords(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidSubcommand, ContextKind::InvalidArg, ContextKind::InvalidValue] {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && is_url(Path::new(text))
            && (text.contains('@') || text.contains("password="))
        {
            error.insert(kind, ContextValue::String("<a URL, not shown>".into()));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
