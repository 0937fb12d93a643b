//! Counts the orders at both ends. They are numbered from 0.

use std::collections::BTreeSet;
use std::fmt;

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    pub(super) sent: u64,
    pub(super) confirmed: u64,
    pub(super) received: u64,
    repeated: u64,
    out_of_order: u64,
    /// One past the highest number received.
    expected: u64,
    /// The lower numbers that have not come.
    overtaken: BTreeSet<u64>,
}

impl Ledger {
    pub(super) fn next_number(&mut self) -> u64 {
        self.sent += 1;
        self.sent - 1
    }

    pub(super) fn receive(&mut self, number: u64) {
        self.received += 1;
        if number >= self.expected {
            self.overtaken.extend(self.expected..number);
            self.expected = number + 1;
        } else if self.overtaken.remove(&number) {
            self.out_of_order += 1;
        } else {
            self.repeated += 1;
        }
    }

    /// Those that were sent and have not come.
    pub(super) fn missing(&self) -> u64 {
        self.sent.saturating_sub(self.received - self.repeated)
    }

    pub(super) fn is_flawless(&self) -> bool {
        [self.confirmed, self.received] == [self.sent; 2]
            && [self.missing(), self.repeated, self.out_of_order] == [0; 3]
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sent, confirmed, received, repeated, out_of_order, .. } = self;
        write!(f, "{sent} sent, {confirmed} confirmed, {received} received: ")?;
        write!(f, "{} lost, {repeated} repeated, {out_of_order} out of order", self.missing())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_each_kind_of_flaw_even_when_the_totals_agree() {
        let mut ledger = Ledger { sent: 5, confirmed: 5, ..Ledger::default() };
        [0, 2, 1, 2, 4].into_iter().for_each(|number| ledger.receive(number));
        assert_eq!(ledger.to_string(), "5 sent, 5 confirmed, 5 received: 1 lost, 1 repeated, 1 out of order");
        assert!(!ledger.is_flawless());
    }
}
