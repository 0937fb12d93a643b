use std::fmt;
use std::str::FromStr;

use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::name::Name;

/// Whom a certificate names, in the form of RFC 4514, as in `CN=shop,O=Example`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject(String);

/// The text is not a distinguished name.
#[derive(Debug, thiserror::Error)]
#[error("this is not a certificate's subject, such as CN=shop,O=Example; a comma within a value is written \\,")]
pub struct SubjectError;

impl Subject {
    pub(crate) fn of(certificate: &[u8]) -> Option<Self> {
        Some(Self(Certificate::from_der(certificate).ok()?.tbs_certificate().subject().to_string()))
    }
}

impl FromStr for Subject {
    type Err = SubjectError;

    /// Also takes the spaces that `keytool` prints after each comma.
    fn from_str(text: &str) -> Result<Self, SubjectError> {
        let mut tight = String::new();
        for part in text.split_inclusive(',') {
            tight.push_str(if tight.ends_with("\\,") { part } else { part.trim_start() });
        }
        let name = tight.parse::<Name>().ok().filter(|name| !name.is_empty());
        Ok(Self(name.ok_or(SubjectError)?.to_string()))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

    use super::*;

    #[test]
    fn a_subject_is_found_as_openssl_and_keytool_print_it() {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::CountryName, "DE");
        parameters.distinguished_name.push(DnType::StateOrProvinceName, "Bayern");
        parameters.distinguished_name.push(DnType::OrganizationName, "Müller, Inc.");
        parameters.distinguished_name.push(DnType::CommonName, "shop");
        let certificate = parameters.self_signed(&KeyPair::generate().unwrap()).unwrap();
        for text in [
            r"CN=shop,O=Müller\, Inc.,ST=Bayern,C=DE",
            r"CN=shop,O=M\C3\BCller\, Inc.,ST=Bayern,C=DE",
            r"cn=shop, o=Müller\, Inc., st=Bayern, c=DE",
        ] {
            assert_eq!(Some(text.parse().unwrap()), Subject::of(certificate.der()), "{text}");
        }
        for text in ["", "shop", "CN=shop,O=Müller, Inc.", "NAME SPACE=shop"] {
            assert!(text.parse::<Subject>().is_err(), "{text}");
        }
    }
}
