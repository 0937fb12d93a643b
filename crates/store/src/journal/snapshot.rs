//! A journal as it was at one moment, read without its lock and without a write.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use bytes::Bytes;
use towline_message::Message;

use super::control::{CONTROL_FILE, Control, IMPORT_FILE};
use super::error::{Context, JournalError, Result, unusable};
use super::inspection::{Flaw, Inspection};
use super::log::Log;
use super::options::JournalOptions;
use super::reading::Reader;
use super::record::{Extent, Kind};
use super::recovery::{has_been_used, segment_lengths};
use super::scan::Scanner;
use super::segments::{Segments, Span};
use super::state::State;
use crate::encoding::Decoder;
use crate::sorter::Sorter;
use crate::{Change, Disk, Error, ListSummary, Page, Place, Query, RealDisk, Store, Usage};

/// Pinning takes a moment and checkpoints are far apart, so even a second attempt is rare.
const MAX_ATTEMPTS: usize = 1000;

/// A [`Store`] that only reads. It holds every write that was synced before it was opened, each whole, and stays as it
/// is while a [`Journal`](super::Journal) goes on in the same folder.
///
/// It opens a damaged journal too, and holds what is left of it. [`flaws`](Self::flaws) says what is not.
pub struct Snapshot<D: Disk = RealDisk> {
    state: State<D>,
    reader: Reader,
    flaws: Vec<Flaw>,
}

impl Snapshot {
    /// Reads the journal in `folder`.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Self::open_on(RealDisk::existing(folder).map_err(unusable(folder))?, JournalOptions::default())
    }
}

impl<D: Disk> Snapshot<D> {
    /// Reads the journal on `disk`.
    pub fn open_on(disk: D, options: JournalOptions) -> Result<Self, Error> {
        options.check()?;
        let Pins { control, lengths, files } = Pins::take(&disk)?;
        let (state, flaws) = Inspection::run(Segments::pinned(disk, files), control, lengths, options)?;
        Ok(Self { state, reader: Reader::default(), flaws })
    }

    /// What is wrong with the journal's own structures. A damaged message shows only when it is read.
    pub fn flaws(&self) -> &[Flaw] {
        &self.flaws
    }

    /// Finds the whole, persistent messages in the files that no entry holds: those whose entries were lost to damage,
    /// but also those that were consumed or never committed, and have yet to be overwritten.
    pub fn strays(&mut self, mut visit: impl FnMut(Message) -> Result<(), Error>) -> Result<(), Error> {
        let State { log, index, .. } = &mut self.state;
        let mut held = Sorter::new();
        for key in index.directory.pages().keys().copied().collect::<Vec<_>>() {
            index.directory.load(log, key)?.items.iter().try_for_each(|item| held.push(item.address.to_be_bytes()))?;
            index.directory.trim(log, 0)?;
        }
        let mut held = held.finish()?;
        let mut next_held = held.pop()?.map(u64::from_be_bytes);
        let (mut scanner, mut decoder, mut from) = (Scanner::new(log.segments.files_end()), Decoder::default(), 0);
        while let Some((address, header)) = scanner.find(log, Kind::Message, from)? {
            while next_held.is_some_and(|it| it < address) {
                next_held = held.pop()?.map(u64::from_be_bytes);
            }
            from = address + 1;
            if next_held != Some(address)
                && let Some(message) = whole_message(log, header.extent(address), &mut decoder)?
                && message.persistent
            {
                visit(message)?;
            }
        }
        Ok(())
    }

    fn read_page(&mut self, query: &Query) -> Result<Page> {
        let page = self.reader.read(&mut self.state, query)?;
        for &position in &page.damaged {
            if let Some(item) = self.state.index.get(&mut self.state.log, Place { list: query.list, position })? {
                self.state.log.segments.require_current(item.extent().into())?;
            }
        }
        Ok(page)
    }
}

fn whole_message(log: &mut Log<impl Disk>, extent: Extent, decoder: &mut Decoder) -> Result<Option<Message>> {
    let record = Bytes::from(log.fetch(extent)?);
    let verified = log.salt.verify(&record, extent.address, Kind::Message);
    Ok(verified.and_then(|(_, payload)| decoder.decode(payload, |part| record.slice_ref(part)).ok()))
}

impl<D: Disk> Store for Snapshot<D> {
    fn write(&mut self, _: &[Change]) -> Result<(), Error> {
        Err(JournalError::Stopped("it was opened only for reading".into()).into())
    }

    fn sync(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn read(&mut self, query: &Query) -> Result<Page, Error> {
        Ok(self.read_page(query)?)
    }

    fn lists(&mut self) -> Result<Vec<ListSummary>, Error> {
        Ok(self.state.index.summaries())
    }

    fn records(&mut self, prefix: &[u8]) -> Result<Vec<(Bytes, Bytes)>, Error> {
        Ok(self.state.records.copies(prefix))
    }

    fn maintain(&mut self, _: bool) -> Result<bool, Error> {
        Ok(false)
    }

    fn usage(&self) -> Usage {
        Usage { live_bytes: self.state.index.directory.live_bytes, full: false }
    }

    fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// A control file, and all the segments that it leads to.
struct Pins<D: Disk> {
    /// Fails only if the file is missing or damaged.
    control: Result<Control>,
    lengths: BTreeMap<Span, u64>,
    files: BTreeMap<Span, D::File>,
}

impl<D: Disk> Pins<D> {
    /// A segment goes only after the control file has moved on, so all are there if it has stood still meanwhile.
    fn take(disk: &D) -> Result<Self> {
        let mut files = BTreeMap::new();
        for _ in 0..MAX_ATTEMPTS {
            let control = read_control(disk)?;
            let mut lengths = list_segments(disk, &control)?;
            files.retain(|span, _| lengths.contains_key(span));
            for &span in lengths.keys() {
                if !files.contains_key(&span) {
                    files.extend(pin(disk, span)?.map(|file| (span, file)));
                }
            }
            if read_control(disk)?.ok() == control.as_ref().ok().copied() {
                lengths.retain(|span, _| files.contains_key(span));
                return Ok(Self { control, lengths, files });
            }
        }
        Err(JournalError::Overtaken(disk.folder().join(CONTROL_FILE)))
    }
}

/// The inner error is one that an inspection can get past.
fn read_control(disk: &impl Disk) -> Result<Result<Control>> {
    match Control::read(disk, CONTROL_FILE) {
        Err(JournalError::Io { cause, path, .. }) if cause.kind() == ErrorKind::NotFound => {
            Ok(Err(JournalError::Missing(path)))
        }
        Err(damage @ JournalError::Damaged { .. }) => Ok(Err(damage)),
        other => other.map(Ok),
    }
}

/// A listing may miss a file that is named meanwhile, and yet see the next. A second one has all up to there.
fn list_segments(disk: &impl Disk, control: &Result<Control>) -> Result<BTreeMap<Span, u64>> {
    let files = disk.list().context("list", disk, "")?;
    let (first, is_importing) = (segment_lengths(&files), files.iter().any(|(name, _)| name == IMPORT_FILE));
    if matches!(control, Err(JournalError::Missing(_))) && (is_importing || !has_been_used(disk, &first)?) {
        return Err(JournalError::NoJournal(disk.folder().into()));
    }
    let end = first.last_key_value().map_or(0, |(span, _)| span.end);
    let mut lengths = segment_lengths(&disk.list().context("list", disk, "")?);
    lengths.retain(|span, _| span.start < end);
    Ok(lengths)
}

fn pin<D: Disk>(disk: &D, span: Span) -> Result<Option<D::File>> {
    match disk.pin(&span.to_string()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).context("open", disk, span),
    }
}
