//! Chooses the segments that are worth compacting, among those that end by a given address.

use std::cmp::Reverse;

use super::reserve::Reserve;
use super::segments::{Segment, Span};
use super::state::State;
use crate::Disk;

/// The segments that are at most half used, once more space lies idle in them than is in use, and more than
/// `slack_bytes`. A backlog that is being drained in order has few such segments, so it is not copied.
pub(super) fn when_wasteful(state: &State<impl Disk>, end: u64, slack_bytes: u64) -> Vec<Span> {
    let gain: u64 = thin(state, end, 4).map(|it| it.span.bytes() - it.weight()).sum();
    let live: u64 = state.log.segments.before(end).iter().map(|it| it.weight().min(it.span.bytes())).sum();
    if gain > live.max(slack_bytes) { thin(state, end, 4).map(|it| it.span).collect() } else { Vec::new() }
}

/// The segments that are at most a quarter used.
pub(super) fn when_idle(state: &State<impl Disk>, end: u64) -> Vec<Span> {
    thin(state, end, 2).map(|it| it.span).collect()
}

/// The thinnest segments that surely fit in the room that is left, since a copy that stopped halfway would use it up
/// and free nothing. There are none unless they gain more than `price_bytes`, the cost of the checkpoint to follow.
pub(super) fn when_starved(state: &State<impl Disk>, end: u64, price_bytes: u64) -> Vec<Span> {
    let eighths = if Reserve::Messages.is_kept(state, state.log.segments.last_bytes(1) / 2) { 4 } else { 7 };
    let choose = |reserve: Reserve, live_bytes: fn(&Segment) -> u64| {
        let mut candidates: Vec<_> = thin(state, end, eighths).collect();
        candidates.sort_by_key(|it| Reverse((it.span.bytes() - live_bytes(it)) * 1000 / it.span.bytes()));
        let (mut victims, mut copied, mut gain) = (Vec::new(), 0, unneeded_bytes(state));
        for segment in candidates.into_iter().take_while(|it| live_bytes(it) < it.span.bytes()) {
            if gain <= 2 * price_bytes && reserve.is_kept(state, copied + segment.max_live_bytes()) {
                victims.push(segment.span);
                copied += segment.max_live_bytes();
                gain += segment.span.bytes() - live_bytes(segment);
            }
        }
        victims.sort();
        (gain > price_bytes && !victims.is_empty()).then_some(victims)
    };
    // What shared messages need is known only once they have been copied, which is tried while there is room to lose.
    let sure = choose(Reserve::Removals, Segment::max_live_bytes);
    sure.or_else(|| choose(Reserve::Bookkeeping, Segment::weight)).unwrap_or_default()
}

/// The size of the segments that a checkpoint would free.
pub(super) fn unneeded_bytes(state: &State<impl Disk>) -> u64 {
    let segments = state.log.segments.before(state.log.head());
    segments.iter().filter(|it| it.weight() == 0).map(|it| it.span.bytes()).sum()
}

fn thin<D: Disk>(state: &State<D>, end: u64, max_eighths: u64) -> impl Iterator<Item = &Segment> {
    let movable = state.log.segments.before(end).iter().filter(|it| ![0, it.immovable_weight].contains(&it.weight()));
    movable.filter(move |it| it.weight() * 8 <= it.span.bytes() * max_eighths)
}
