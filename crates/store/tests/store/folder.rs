//! The journal in a real folder.

use std::fs;

use towline_store::{Error, Journal, JournalError, JournalOptions, RealDisk, Store};

use crate::support::*;

#[test]
fn a_folder_is_made_and_has_one_owner_at_a_time() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("var/données du courtier");
    let mut journal = Journal::open(&folder).unwrap();
    commit(&mut journal, &[insert(1, 1, 10)]);

    let Err(Error::Failed(cause)) = Journal::open(&folder) else { panic!("it opened twice") };
    assert!(matches!(cause.downcast_ref(), Some(JournalError::Locked(locked)) if *locked == folder), "{cause}");
    drop(journal);
    assert_eq!(sequences(&mut Journal::open(&folder).unwrap(), 1), [1]);
}

#[test]
fn a_folder_that_cannot_be_used_is_named() {
    let parent = tempfile::tempdir().unwrap();
    let (file, unwritable) = (parent.path().join("file"), parent.path().join("unwritable"));
    fs::write(&file, "").unwrap();
    // Permissions would not stop root, but nobody can open a folder as the lock file.
    fs::create_dir_all(unwritable.join("lock")).unwrap();
    for (folder, phrase) in [(file, "cannot open the data folder"), (unwritable, "cannot write to the data folder")] {
        let error = Journal::open(&folder).err().unwrap().to_string();
        assert!(error.contains(&format!("{phrase} {}", folder.display())), "{error}");
    }
}

#[test]
fn other_files_are_left_alone_while_many_segments_come_and_go() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.segment"), "mine").unwrap();
    let open = || Journal::open_on(RealDisk::new(folder.path()).unwrap(), JournalOptions::TINY).unwrap();
    let mut journal = open();
    (0..100).for_each(|sequence| commit(&mut journal, &[insert(1, sequence, 7000)]));
    drop(journal);

    let mut journal = open();
    assert_eq!(sequences(&mut journal, 1), numbers(0..100));
    (0..100).for_each(|sequence| commit(&mut journal, &[remove(1, sequence)]));
    journal.close().unwrap();
    assert!(fs::read_dir(folder.path()).unwrap().count() < 20);
    assert_eq!(fs::read(folder.path().join("notes.segment")).unwrap(), b"mine");
}

#[test]
fn impossible_options_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let options = JournalOptions { page_entries: 0, ..JournalOptions::default() };
    let error = Journal::open_on(RealDisk::new(folder.path()).unwrap(), options).err().unwrap();
    assert_eq!(error.to_string(), "the journal's index pages must hold from 4 to 4,096 entries");
}
