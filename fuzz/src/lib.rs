//! What the fuzz targets share. `docs/testing.md` says how to run them.

/// Runs `check`, and panics if it ever holds more than `max_bytes` of heap.
///
/// libFuzzer's own limit on allocations needs a sanitizer, and its limit on memory misses pages that are never touched.
#[track_caller]
pub fn within_memory(max_bytes: usize, check: impl FnOnce()) {
    let held = allocation_counter::measure(check).bytes_max;
    assert!(held <= max_bytes as u64, "held {held} bytes, which is over the limit of {max_bytes}");
}
