//! Keeps count of what became of each line, so that a failed run can be resumed.

use std::fmt::Display;

use towline_client::Outcome;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) confirmed: u64,
    unknown: u64,
    /// The earliest line that was not confirmed, and why.
    first_failure: Option<(u64, String)>,
}

impl Tally {
    pub(super) fn fail(&mut self, line: u64, outcome: Outcome, cause: impl Display) {
        self.unknown += u64::from(outcome == Outcome::Unknown);
        if self.first_failure.as_ref().is_none_or(|(first, _)| line < *first) {
            self.first_failure = Some((line, cause.to_string()));
        }
    }

    /// Once every send has ended: what went wrong, if anything.
    pub(super) fn verdict(&self) -> Result<(), String> {
        let Some((line, cause)) = &self.first_failure else { return Ok(()) };
        let (before, unknown) = (line - 1, self.unknown);
        let mut verdict = format!("line {line}: {cause}; {} confirmed before it", lines(before));
        if self.confirmed > before {
            verdict += &format!(" and {} after it", self.confirmed - before);
        }
        if unknown > 0 {
            verdict += &format!("; {} sent with unknown outcome", lines(unknown));
        }
        Err(verdict)
    }
}

fn lines(count: u64) -> String {
    if count == 1 { "1 line was".into() } else { format!("{count} lines were") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_failure_is_named_with_what_followed_it() {
        let mut tally = Tally { confirmed: 5, ..Tally::default() };
        assert_eq!(tally.verdict(), Ok(()));
        tally.fail(7, Outcome::Unknown, "late");
        tally.fail(4, Outcome::NotDone, "refused");
        let expected = "line 4: refused; 3 lines were confirmed before it and 2 after it; \
                        1 line was sent with unknown outcome";
        assert_eq!(tally.verdict(), Err(expected.into()));
    }
}
