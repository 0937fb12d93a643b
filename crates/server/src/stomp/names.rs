//! Destinations as STOMP writes them.

use std::collections::HashMap;
use std::fmt::{self, Display};

use towline_broker::{Client, Error, ErrorKind};
use towline_message::DestinationKind::{Queue, TempQueue, TempTopic, Topic};
use towline_message::{Destination, DestinationKind, Text};

use super::ledger::SharedLedger;

const PREFIXES: [(&str, DestinationKind); 4] =
    [("/queue/", Queue), ("/topic/", Topic), ("/remote-temp-queue/", TempQueue), ("/remote-temp-topic/", TempTopic)];
/// What follows these is the connection's own name for a destination that is made at its first use.
const OWN_PREFIXES: [(&str, DestinationKind); 2] = [("/temp-queue/", TempQueue), ("/temp-topic/", TempTopic)];
/// The limit of the broker's own names.
const MAX_OWN_NAME_BYTES: usize = 1024;

/// Reads one connection's destinations.
pub(super) struct Names {
    ledger: SharedLedger,
    temporary: HashMap<Text, Destination>,
}

impl Names {
    pub(super) fn new(ledger: SharedLedger) -> Self {
        Self { ledger, temporary: HashMap::new() }
    }

    /// As in ActiveMQ, a name without a prefix is a queue's, and whatever follows a `?` is for Java clients.
    pub(super) fn resolve(&mut self, text: &str, client: &mut Client) -> Result<Destination, Error> {
        let text = text.split_once('?').map_or(text, |(name, _)| name);
        let mut members = text.split(',').map(str::trim).filter(|member| !member.is_empty());
        let first = self.member(members.next().unwrap_or_default(), client)?;
        let mut others = String::new();
        for member in members {
            let member = self.member(member, client)?;
            others += &if member.kind == first.kind { format!(",{}", member.name) } else { format!(",{member}") };
        }
        Ok(if others.is_empty() {
            first
        } else {
            Destination { name: format!("{}{others}", first.name).into(), ..first }
        })
    }

    fn member(&mut self, text: &str, client: &mut Client) -> Result<Destination, Error> {
        if let Some((kind, _)) = strip(&OWN_PREFIXES, text) {
            return self.own(kind, text.into(), client);
        }
        let (kind, name) = strip(&PREFIXES, text).unwrap_or((Queue, text));
        Ok(Destination { kind, name: name.trim().into() })
    }

    fn own(&mut self, kind: DestinationKind, alias: Text, client: &mut Client) -> Result<Destination, Error> {
        if let Some(known) = self.temporary.get(&alias) {
            return Ok(known.clone());
        }
        if alias.len() > MAX_OWN_NAME_BYTES {
            let problem = format!("a destination's name may have at most {MAX_OWN_NAME_BYTES} bytes");
            return Err(Error::new(ErrorKind::InvalidDestination, problem));
        }
        // Java clients read the owner and a number from the name.
        let name = format!("{}:{}", client.identity().connection_id, self.temporary.len() + 1);
        let destination = Destination { kind, name: name.into() };
        client.create(&destination)?;
        self.ledger.lock().aliases.insert(destination.clone(), alias.clone());
        self.temporary.insert(alias, destination.clone());
        Ok(destination)
    }
}

/// Whether every member has a prefix.
pub(super) fn is_qualified(text: &str) -> bool {
    text.split(',').map(str::trim).all(|member| strip(&PREFIXES, member).or(strip(&OWN_PREFIXES, member)).is_some())
}

/// The name by which a connection with these aliases knows a destination.
pub(super) fn show(destination: &Destination, aliases: &HashMap<Destination, Text>) -> impl Display {
    fmt::from_fn(move |f| {
        if let Some(alias) = destination.kind.is_temporary().then(|| aliases.get(destination)).flatten() {
            return f.write_str(alias);
        }
        let prefix = PREFIXES.iter().find(|(_, kind)| *kind == destination.kind).map_or("", |(prefix, _)| prefix);
        write!(f, "{prefix}{}", destination.name)
    })
}

fn strip<'a>(prefixes: &[(&str, DestinationKind)], text: &'a str) -> Option<(DestinationKind, &'a str)> {
    prefixes.iter().find_map(|(prefix, kind)| Some((*kind, text.strip_prefix(prefix)?)))
}
