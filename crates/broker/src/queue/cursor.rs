use std::ops::Range;

use towline_store::Position;

/// How far one consumer has looked through a queue. It wants nothing that waits before its cursor.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    at: Position,
    /// A stretch further on that it has been through already. Without it, every message that came back to the head
    /// of the queue would send a selective consumer through the whole backlog again.
    seen: Option<Range<Position>>,
}

impl Cursor {
    pub(crate) fn at(&self) -> Position {
        self.at
    }

    pub(crate) fn advance(&mut self, to: Position) {
        self.at = self.at.max(to);
        if let Some(seen) = self.seen.take_if(|seen| seen.start <= self.at) {
            self.at = self.at.max(seen.end);
        }
    }

    /// One message has appeared at `position`.
    pub(crate) fn revisit(&mut self, position: Position) {
        match &mut self.seen {
            Some(seen) if seen.contains(&position) => seen.start = position.next(),
            None if position < self.at => self.seen = Some(position.next()..self.at),
            _ => {}
        }
        self.at = self.at.min(position);
    }

    /// Anything from `position` on may now be wanted.
    pub(crate) fn rewind(&mut self, position: Position) {
        self.at = self.at.min(position);
        self.seen = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn position(sequence: u64) -> Position {
        Position { rank: 0, sequence }
    }

    #[test]
    fn skips_what_it_saw_after_looking_at_returned_messages() {
        let mut cursor = Cursor::default();
        cursor.advance(position(1000));
        cursor.revisit(position(3));
        cursor.revisit(position(7));
        cursor.advance(position(5));
        assert_eq!(cursor.at(), position(5));
        cursor.advance(position(8));
        assert_eq!(cursor.at(), position(1000));
    }
}
