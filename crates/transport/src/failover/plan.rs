//! From a URI to all that a failover needs, with every piece checked.

use std::time::Duration;

use super::list_url::ListUrl;
use super::policy::{Policy, in_priority};
use crate::scheme::{Kind, LiveList};
use crate::uri::parse_list;
use crate::{Options, Registry, Uri, UriError};

/// Takes the options that a member's scheme, wire format and layers know, and tells if it is encrypted.
type Check = Box<dyn Fn(&mut Uri) -> Result<bool, UriError> + Send + Sync>;

pub(crate) struct Plan {
    pub(super) policy: Policy,
    pub(super) members: Vec<Uri>,
    pub(super) list_url: Option<ListUrl>,
    pub(super) live_lists: Vec<(Uri, LiveList)>,
    pub(super) vetting: Vetting,
    pub(super) warnings: Vec<String>,
}

/// Checks members that turn up later as the configured ones were.
pub(super) struct Vetting {
    check: Check,
    nested: Options,
}

impl Plan {
    pub(crate) fn new(uri: Uri, registry: &Registry, check: Check, timeout: Duration) -> Result<Self, UriError> {
        let mut plan = Self {
            policy: Policy::take(&mut Options::default(), None)?.single_attempt(),
            members: Vec::new(),
            list_url: None,
            live_lists: Vec::new(),
            vetting: Vetting { check, nested: Options::default() },
            warnings: Vec::new(),
        };
        plan.add(uri, registry, None)?;
        // A slip here would match no member, and so turn the priority off unnoticed.
        for mut uri in plan.policy.priority.clone() {
            registry.resolve(&mut uri).map_err(in_priority)?;
        }
        plan.policy.login_timeout = timeout;
        plan.policy.has_list_url = plan.list_url.is_some();
        plan.policy.has_live_list = !plan.live_lists.is_empty();
        plan.warnings.sort();
        plan.warnings.dedup();
        plan.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(plan)
    }

    /// `outer` holds the options of the list that `uri` is a member of, if it is.
    fn add(&mut self, uri: Uri, registry: &Registry, outer: Option<&Outer>) -> Result<(), UriError> {
        let mut resolved = uri.clone();
        match registry.resolve(&mut resolved).map_err(|error| error.within(&uri))?.0 {
            Kind::Stream(_) => self.add_member(uri, outer),
            Kind::Members => self.add_list(resolved, None, registry, outer),
            Kind::Live(list) => self.add_list(resolved, Some(list), registry, outer),
        }
    }

    fn add_member(&mut self, mut uri: Uri, outer: Option<&Outer>) -> Result<(), UriError> {
        if let Some(outer) = outer {
            uri.options().override_with(&outer.nested);
        }
        let mut checked = uri.clone();
        (self.vetting.check)(&mut checked).map_err(|error| error.within(&uri))?;
        let misplaced = |name: &str| match outer {
            Some(outer) => {
                outer.own.knows(name).then_some("it belongs after the list, as in `failover:(…)?name=value`")
            }
            None => is_failover_option(name).then_some("it needs a list, as in `failover:(…)?name=value`"),
        };
        let warnings = checked.options().finish_with(|name| misplaced(name).map(str::to_owned));
        self.warnings.extend(warnings.map_err(|error| error.within(&uri))?);
        self.members.push(uri);
        Ok(())
    }

    /// A list within a list is flattened: it keeps its `nested.` options, and the outermost rules the rest.
    fn add_list(
        &mut self,
        mut uri: Uri,
        live: Option<LiveList>,
        registry: &Registry,
        outer: Option<&Outer>,
    ) -> Result<(), UriError> {
        let members = match (uri.members(), &live) {
            (_, Some(_)) => Vec::new(),
            (Some(members), None) => members.to_vec(),
            (None, None) => return Err(UriError::new(format!("`{uri}` needs a list: `failover:(tcp://host:port)`"))),
        };
        let mut nested = uri.options().take_prefixed("nested.", "");
        let has_own_options = *uri.options() != Options::default();
        let mut own = uri.options().clone();
        Policy::take(&mut own, None)?;
        let list_url = ListUrl::take(&mut own, registry.tls_settings())?;
        if let Some(outer) = outer {
            nested.override_with(&outer.nested);
        }

        let mut this = Outer { own, nested };
        for member in members {
            self.add(member, registry, Some(&this))?;
        }
        let is_members_option = |name: &str| {
            let mut probe = self.members.first()?.clone();
            (self.vetting.check)(&mut probe).ok()?;
            probe.options().knows(name).then(|| format!("it is a member's, so write `nested.{name}`"))
        };
        let warnings = this.own.finish_with(is_members_option)?;
        self.warnings.extend(warnings);

        if outer.is_none() {
            self.policy = Policy::take(uri.options(), self.members.first())?;
            self.list_url = list_url.filter(|_| self.policy.accepts_lists);
            self.vetting.nested = this.nested;
        } else if has_own_options {
            self.warnings.push(format!("the options of the inner list `{uri}` have no effect: the outer list's rule"));
        }
        self.live_lists.extend(live.map(|list| (uri, list)));
        if outer.is_none() && self.members.is_empty() {
            self.check_nested()?;
        }
        Ok(())
    }

    /// With no member to try them on, `nested.` options would fail only when a list arrives. `ssl` takes all
    /// that any built-in scheme does.
    fn check_nested(&self) -> Result<(), UriError> {
        let mut probe: Uri = "ssl://member:1".parse()?;
        probe.options().override_with(&self.vetting.nested);
        (self.vetting.check)(&mut probe)?;
        probe.options().finish().map(drop)
    }
}

struct Outer {
    own: Options,
    nested: Options,
}

fn is_failover_option(name: &str) -> bool {
    let mut options = Options::default();
    Policy::take(&mut options, None).is_ok() && options.knows(name)
}

impl Vetting {
    /// Members that the user gave, with their own options and the nested ones.
    pub(super) fn members(&self, uris: impl IntoIterator<Item = Uri>) -> Result<Vec<Uri>, UriError> {
        let vet = |mut uri: Uri| {
            uri.options().override_with(&self.nested);
            self.checked(uri)
        };
        uris.into_iter().map(vet).collect()
    }

    /// Members that the peer at `current` named. It chooses no options, and cannot lead away from encryption.
    pub(super) fn learned(&self, list: &str, current: &Uri) -> Result<Vec<Uri>, UriError> {
        let is_encrypted = (self.check)(&mut current.clone())?;
        let vet = |place: &Uri| {
            self.checked(current.relocated(if is_encrypted { current.scheme() } else { place.scheme() }, place))
        };
        parse_list(list)?.iter().map(vet).collect()
    }

    fn checked(&self, uri: Uri) -> Result<Uri, UriError> {
        let mut checked = uri.clone();
        (self.check)(&mut checked).and_then(|_| checked.options().finish()).map_err(|error| error.within(&uri))?;
        Ok(uri)
    }
}
