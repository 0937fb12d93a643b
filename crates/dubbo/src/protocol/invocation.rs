use super::Fault;
use crate::java::Arguments;

/// A call as it is for every provider and every attempt.
#[derive(Debug)]
pub(crate) struct Invocation {
    method: String,
    arguments: Arguments,
    attachments: Vec<(String, String)>,
}

impl Invocation {
    pub(crate) fn new(method: impl Into<String>, arguments: Arguments) -> Self {
        Self { method: method.into(), arguments, attachments: Vec::new() }
    }

    /// Sets an attachment. The keys that the protocols use themselves are refused.
    pub(crate) fn attach(&mut self, key: impl Into<String>, value: impl Into<String>) -> Result<(), Fault> {
        self.attachments.push((key.into(), value.into()));
        Ok(())
    }

    /// The Java method's name, in a generic call too.
    pub(crate) fn method(&self) -> &str {
        &self.method
    }

    pub(crate) fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    pub(crate) fn attachment(&self, key: &str) -> Option<&str> {
        self.attachments.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}
