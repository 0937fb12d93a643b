//! From what is wanted at one end of a link to the consumers that it opens at the other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use towline_broker::{Relay, Want};
use towline_message::{Destination, Text};

use crate::{Link, MAX_HOPS, PolicyKind, Role, Subscription};

/// Stands in a path for a site that is not known, or not the same for all who want a topic.
pub(crate) const SOME_SITE: &str = "*";

/// What a consumer reads, and what sets it apart there: a queue's selector, or the name of an application's subscription.
pub(crate) type Source = (Destination, Option<Text>);

/// The rest of what a consumer is opened with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) priority: i8,
    pub(crate) relay: Option<Relay>,
    /// The application's subscription that it drains.
    pub(crate) subscription: Option<Arc<Subscription>>,
}

/// All that a link's consumers follow from.
pub(crate) struct Planner<'a> {
    pub(crate) link: &'a Link,
    /// The site that the messages come from, and the one that they go to.
    pub(crate) from: &'a Text,
    pub(crate) to: &'a Text,
    /// What is wanted where they go.
    pub(crate) wants: &'a BTreeSet<Want>,
    /// Queues that are known to exist, for patterns to be matched against.
    pub(crate) queues: [&'a BTreeSet<Destination>; 2],
    /// The topics and patterns that the link has subscribed to.
    pub(crate) subscribed: &'a [Destination],
    /// Those that it has been refused, and that therefore bring nothing for narrower ones.
    pub(crate) refused: &'a BTreeSet<Destination>,
}

/// Part of a topic's demand.
struct Need<'a> {
    path: &'a [Text],
    max_hops: usize,
}

impl Planner<'_> {
    pub(crate) fn plan(&self) -> BTreeMap<Source, Terms> {
        let mut plan = BTreeMap::new();
        self.plan_queues(&mut plan);
        self.plan_topics(&mut plan);
        plan
    }

    /// Demand is never sent to a broker that it has come through, so it cannot keep itself alive.
    fn wants(&self) -> impl Iterator<Item = &Want> {
        self.wants.iter().filter(|want| want.path.len() < MAX_HOPS && !want.path.contains(self.from))
    }

    fn plan_queues(&self, plan: &mut BTreeMap<Source, Terms>) {
        let named = self.link.policies.iter().flat_map(|policy| &policy.include);
        let is_one_queue = |queue: &&Destination| queue.kind.is_queue() && !queue.is_pattern();
        let known = Vec::from_iter(self.queues.into_iter().flatten().chain(named).filter(is_one_queue));
        let mut add = |queue: &Destination, want: Option<&Want>| {
            let Some(policy) = self.link.policy_for(queue) else { return };
            let PolicyKind::Queue { priority } = policy.kind else { return };
            let takes_all = policy.drain || self.link.role == Role::Push;
            let (selector, path) = match want.filter(|_| !takes_all) {
                Some(want) => (want.selector.clone(), &*want.path),
                None if takes_all => (None, [].as_slice()),
                None => return,
            };
            let relay = Some(Relay { path: [path, std::slice::from_ref(self.to)].concat(), max_hops: MAX_HOPS });
            let terms = Terms { priority, relay: relay.clone(), subscription: None };
            let best = plan.entry((queue.clone(), selector)).or_insert(terms);
            if best.relay.as_ref().is_some_and(|best| best.path.len() > path.len() + 1) {
                best.relay = relay;
            }
        };
        known.iter().for_each(|queue| add(queue, None));
        for want in self.wants().filter(|want| want.destination.kind.is_queue()) {
            if want.destination.is_pattern() {
                known.iter().filter(|queue| want.destination.covers(queue)).for_each(|queue| add(queue, Some(want)));
            } else {
                add(&want.destination, Some(want));
            }
        }
    }

    /// A subscription may hold messages, so it stays while any of its topics is wanted, and is never replaced.
    fn plan_topics(&self, plan: &mut BTreeMap<Source, Terms>) {
        let needs = self.needs();
        let wider = Vec::from_iter(needs.keys().chain(self.subscribed).filter(|pattern| pattern.is_pattern()));
        let is_served = |pattern: &Destination| {
            wider.iter().any(|wider| *wider != pattern && wider.includes(pattern) && !self.refused.contains(wider))
        };
        for pattern in self.subscribed.iter().chain(needs.keys().filter(|pattern| !is_served(pattern))) {
            let others =
                if pattern.is_pattern() { Vec::from_iter(needs.keys()) } else { [&*wider, &[pattern]].concat() };
            let served = others.into_iter().filter(|other| other.overlaps(pattern)).filter_map(|it| needs.get(it));
            if let Some(relay) = self.merge(&Vec::from_iter(served.flatten())) {
                plan.insert((pattern.clone(), None), Terms { relay: Some(relay), ..Terms::default() });
            }
        }
    }

    fn needs(&self) -> BTreeMap<Destination, Vec<Need<'_>>> {
        let everything = Destination::topic(">");
        let is_upstream = self.link.role == Role::Upstream;
        let has_own_feed =
            |want: &Want| is_upstream && want.subscribed.as_ref().is_some_and(|it| self.link.drains_subscription(it));
        let wanted =
            self.wants().filter(|want| !has_own_feed(want)).map(|want| (want.destination.clone(), &*want.path));
        let pushed = (self.link.role == Role::Push).then_some((everything, [].as_slice()));
        let mut needs = BTreeMap::<_, Vec<_>>::new();
        for (destination, path) in wanted.chain(pushed) {
            for policy in self.link.topic_policies().filter(|policy| path.len() < policy.max_hops()) {
                for pattern in policy.overlap(&destination) {
                    needs.entry(pattern).or_default().push(Need { path, max_hops: policy.max_hops() });
                }
            }
        }
        needs
    }

    /// The shortest path, naming only the sites that all the paths have: any other may have messages for someone.
    fn merge(&self, needs: &[&Need]) -> Option<Relay> {
        let shortest = needs.iter().map(|need| need.path).min_by_key(|path| path.len())?;
        let is_common = |site: &Text| needs.iter().all(|need| need.path.contains(site));
        let sites = shortest.iter().map(|site| if is_common(site) { site.clone() } else { SOME_SITE.into() });
        let max_hops = needs.iter().map(|need| need.max_hops).max()?;
        Some(Relay { path: sites.chain([self.to.clone()]).collect(), max_hops })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::tests::{place, policy};
    use crate::{Policy, Remote};

    /// Wants and the plan are written `destination[ if selector][ via site,site]`. Messages go from `far` to `near`.
    fn check(policies: &[Policy], subscribed: &[&str], wants: &[&str], expected: &[&str]) {
        let want = |text: &&str| {
            let (text, path) = text.split_once(" via ").unwrap_or((text, ""));
            let (name, selector) = text.split_once(" if ").map_or((text, None), |(name, it)| (name, Some(it.into())));
            let path = path.split_terminator(',').map(Text::from).collect();
            Want { destination: place(name), selector, path, subscribed: None }
        };
        let (name, remote, policies) = ("link".into(), Remote::default(), policies.to_vec());
        let planner = Planner {
            link: &Link { name, role: Role::Upstream, remote, policies, trusts_user_id: false },
            from: &"far".into(),
            to: &"near".into(),
            wants: &wants.iter().map(want).collect(),
            queues: [&["q.listed", "other"].map(place).into(), &BTreeSet::new()],
            subscribed: &Vec::from_iter(subscribed.iter().copied().map(place)),
            refused: &[place("topic://t.refused.>")].into(),
        };
        let planned = planner.plan().into_iter().map(|((destination, selector), terms)| Want {
            destination,
            selector,
            path: terms.relay.unwrap().path,
            subscribed: None,
        });
        assert_eq!(BTreeSet::from_iter(planned), expected.iter().map(want).collect(), "{wants:?}");
    }

    #[test]
    fn queues_follow_each_selector_by_the_shortest_path() {
        let queues = [policy(&["q.>", "named"], &["q.local"])];
        check(&queues, &[], &["q.local", "other", "q.a via far", "q.b via far,b"], &[]);
        check(&queues, &[], &["q.a", "q.a if x", "q.a via b"], &["q.a via near", "q.a if x via near"]);
        check(&queues, &[], &["q.a via a,b", "q.a via c"], &["q.a via c,near"]);
        check(&queues, &[], &[">"], &["q.listed via near", "named via near"]);
        let drained = [Policy { drain: true, ..queues[0].clone() }];
        check(&drained, &[], &["q.a if x"], &["q.a via near", "q.listed via near", "named via near"]);
    }

    #[test]
    fn topics_have_the_fewest_subscriptions_that_lose_nothing() {
        let topics = [policy(&["topic://t.>"], &[])];
        check(&topics, &[], &["topic://t.a", "topic://>"], &["topic://t.> via near"]);
        check(&topics, &["topic://t.a"], &["topic://>"], &["topic://t.a via near", "topic://t.> via near"]);
        check(&topics, &["topic://t.>", "topic://t.b"], &["topic://t.a"], &["topic://t.> via near"]);
        let both = ["topic://t.refused.> via near", "topic://t.refused.a via near"];
        check(&topics, &[], &["topic://t.refused.>", "topic://t.refused.a"], &both);
        check(&topics, &["topic://t.a"], &["topic://t.a via far", "topic://t.b via a,b,c"], &[]);
        check(&topics, &[], &["topic://t.a via a,hub", "topic://t.a via b,hub"], &["topic://t.a via *,hub,near"]);
    }
}
