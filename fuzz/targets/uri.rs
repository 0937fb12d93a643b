//! URIs. One that is shown must read back as the same place, and no error may show a password.
//!
//! Nothing is ever connected to or opened: the input is only parsed.

#![no_main]

use towline_fuzz::within_memory;
use towline_transport::Uri;

const PASSWORD: &str = "\u{1F511}";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    within_memory((1 << 20) + 256 * input.len(), || {
        check_showing(&text);
        if !text.contains(PASSWORD) && !text.contains('%') {
            check_secrecy(&format!("{text}{}password={PASSWORD}", if text.contains('?') { '&' } else { '?' }));
        }
    });
});

fn check_showing(text: &str) {
    let Ok(uri) = text.parse::<Uri>() else { return };
    // In a list, a comma or a space at the end of a member is dropped. Options, which are not shown, can shield one.
    if parts(&uri).iter().any(|(_, place, _)| place.contains(',') || place.trim_end() != place) {
        return;
    }
    let shown = uri.to_string();
    assert_eq!(shown.parse().as_ref().map(parts), Ok(parts(&uri)), "{text:?} is shown as {shown:?}");
}

/// The scheme, place and number of members of a URI, and of each URI within it.
fn parts(uri: &Uri) -> Vec<(String, String, Option<usize>)> {
    let own = (uri.scheme().to_owned(), [uri.authority(), uri.path()].concat(), uri.members().map(<[Uri]>::len));
    [own].into_iter().chain(uri.members().into_iter().flatten().flat_map(parts)).collect()
}

fn check_secrecy(text: &str) {
    let mut said = Vec::new();
    match text.parse() {
        Ok(uri) => describe(uri, &mut said),
        Err(error) => said.push(error.to_string()),
    }
    assert!(!said.concat().contains(PASSWORD), "{text:?} gives {said:?}");
}

/// Collects all that a client might say of the URI.
fn describe(mut uri: Uri, said: &mut Vec<String>) {
    said.push(format!("{uri} {uri:?} {:?}", uri.host_and_port()));
    let options = uri.options();
    said.push(format!("{:?}", (options.flag("f"), options.millis("m"), options.number::<u16>("n"), options.finish())));
    uri.members().into_iter().flatten().for_each(|member| describe(member.clone(), said));
}
