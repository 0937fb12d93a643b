//! Who may use the room that is left in the log.

use super::error::Result;
use super::state::State;
use super::supply::Supply;
use crate::Disk;

/// The room that something must leave, from least to most.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reserve {
    /// Left by removals, and by compaction on a full disk: one checkpoint, which is what turns them into room.
    Removals,
    /// Left by writes that only add links or records.
    Bookkeeping,
    /// Left by inserts. Removals use up the segment that the last message is in, then fill a second, and go on in a
    /// third while a checkpoint frees the second. They may also rewrite every index page, twice over, before
    /// compaction finds anything to gain.
    Messages,
    /// What is kept ready, so that an insert need not wait for a file.
    Ready,
    /// With this much, the last segment is not needed.
    Surplus,
}

impl Reserve {
    pub(super) fn is_kept(self, state: &State<impl Disk>, bytes: u64) -> bool {
        self.shortfall(state, bytes) == 0
    }

    /// Adds segments until `bytes` more fit, and returns whether they do.
    pub(super) fn secure(self, state: &mut State<impl Disk>, supply: &mut Supply, bytes: u64) -> Result<bool> {
        loop {
            match self.shortfall(state, bytes) {
                0 => return Ok(true),
                lacking if !supply.grow_now(&mut state.log, lacking)? => return Ok(false),
                _ => {}
            }
        }
    }

    /// How much room is lacking for `bytes` more.
    fn shortfall(self, state: &State<impl Disk>, bytes: u64) -> u64 {
        let (checkpoint, segments) = (state.checkpoint_room(), |count| state.log.segments.last_bytes(count));
        let reserved = match self {
            Self::Removals => checkpoint,
            Self::Bookkeeping => 2 * checkpoint + segments(1) / 2,
            Self::Messages => 3 * checkpoint + segments(3),
            Self::Ready => 3 * checkpoint + segments(4),
            Self::Surplus => 3 * checkpoint + segments(5),
        };
        (bytes + reserved).saturating_sub(state.log.room())
    }
}
