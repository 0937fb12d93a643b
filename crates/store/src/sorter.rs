//! Sorts more keys than memory may hold, through a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::Error;

/// The memory for the keys that are sorted at a time, and later for the buffers of all the runs together.
const MEMORY_BYTES: usize = 2 << 20;

pub(crate) struct Sorter<const N: usize> {
    keys: Vec<[u8; N]>,
    file: Option<File>,
    /// Where each sorted run lies in the file.
    runs: Vec<Range<u64>>,
}

impl<const N: usize> Sorter<N> {
    pub(crate) fn new() -> Self {
        Self { keys: Vec::with_capacity(MEMORY_BYTES / N), file: None, runs: Vec::new() }
    }

    pub(crate) fn push(&mut self, key: [u8; N]) -> Result<(), Error> {
        if self.keys.len() == MEMORY_BYTES / N {
            self.spill().map_err(failure)?;
        }
        self.keys.push(key);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted<N>, Error> {
        self.keys.sort_unstable_by(|a, b| b.cmp(a));
        let buffer_keys = (MEMORY_BYTES / N / self.runs.len().max(1)).max(1);
        let in_file = self.runs.into_iter().map(|unread| Run { keys: Vec::new(), unread });
        let runs: Vec<_> = in_file.chain([Run { keys: self.keys, unread: 0..0 }]).collect();
        let mut sorted = Sorted { file: self.file, buffer_keys, runs, heads: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run)).map_err(failure)?;
        Ok(sorted)
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        self.keys.sort_unstable();
        file.write_all(self.keys.as_flattened())?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + (self.keys.len() * N) as u64);
        self.keys.clear();
        Ok(())
    }
}

struct Run<const N: usize> {
    /// The next comes last.
    keys: Vec<[u8; N]>,
    unread: Range<u64>,
}

pub(crate) struct Sorted<const N: usize> {
    file: Option<File>,
    buffer_keys: usize,
    runs: Vec<Run<N>>,
    /// The least key that is left of each run.
    heads: BinaryHeap<Reverse<([u8; N], usize)>>,
}

impl<const N: usize> Sorted<N> {
    pub(crate) fn peek(&self) -> Option<&[u8; N]> {
        self.heads.peek().map(|Reverse((key, _))| key)
    }

    /// Takes the least key.
    pub(crate) fn pop(&mut self) -> Result<Option<[u8; N]>, Error> {
        let Some(Reverse((key, run))) = self.heads.pop() else { return Ok(None) };
        self.advance(run).map_err(failure)?;
        Ok(Some(key))
    }

    fn advance(&mut self, index: usize) -> io::Result<()> {
        let Run { keys, unread } = &mut self.runs[index];
        if let Some(file) = &self.file
            && keys.is_empty()
        {
            keys.resize(self.buffer_keys.min((unread.end - unread.start) as usize / N), [0; N]);
            file.read_exact_at(keys.as_flattened_mut(), unread.start)?;
            unread.start += (keys.len() * N) as u64;
            keys.reverse();
        }
        self.heads.extend(keys.pop().map(|key| Reverse((key, index))));
        Ok(())
    }
}

fn failure(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::Failed(
        format!("cannot use a temporary file in {} (TMPDIR names another folder): {cause}", folder.display()).into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_back_in_order_from_any_number_of_runs() {
        const KEY_BYTES: usize = 32 << 10;
        let run = MEMORY_BYTES / KEY_BYTES;
        for count in [0, 1, run, run + 1, 5 * run + 7] {
            let mut numbers: Vec<u8> = (0..count).map(|index| (index * 167) as u8).collect();
            let mut sorter = Sorter::new();
            numbers.iter().for_each(|&number| sorter.push([number; KEY_BYTES]).unwrap());
            let mut sorted = sorter.finish().unwrap();
            numbers.sort_unstable();
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| sorted.pop().unwrap().map(|key| key[0]))), numbers);
        }
    }
}
