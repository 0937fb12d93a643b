//! Watches and announcements in ZooKeeper.
