//! ActiveMQ Classic's Jakarta client, which sends a fixed set of sample messages or checks one.
//!
//! The samples, in order:
//!
//! | `JMSType` | Body |
//! |---|---|
//! | `empty` | none |
//! | `text` | the text `"Grüße \0 😀"` |
//! | `long text` | the text `"é"` 100,000 times |
//! | `bytes` | the bytes 0 to 255 |
//! | `map` | a map of all the values below, by name |
//! | `stream` | a stream of all the values below, in order |
//! | `object` | the serialized `String` "towline": `b"\xAC\xED\x00\x05\x74\x00\x07towline"`; Java adds a reset mark, `y` |
//!
//! Each sample has the first nine of these values as properties:
//!
//! | Name | Value |
//! |---|---|
//! | `boolean` | `true` |
//! | `byte` | `-8_i8` |
//! | `short` | `-1_600_i16` |
//! | `int` | `-320_000_i32` |
//! | `long` | `-6_400_000_000_i64` |
//! | `float` | `1.5_f32` |
//! | `double` | `-2.25_f64` |
//! | `string` | `"Grüße €"` |
//! | `longString` | `"x"` 10,000 times, which is past the short encoding |
//! | `char` | `'é'` |
//! | `bytes` | `[0, 1, 255]` |
//!
//! Each is persistent, with priority 7, an hour to live, the correlation id `order-7`, the queue `replies` to reply
//! to, the group `group-1` and the group sequence 3.

use crate::process::Process;
use crate::programs;

/// Sends the samples to a queue, with compressed bodies or plain ones.
pub fn send_samples(url: &str, queue: &str, compressed: bool) {
    samples(&["send", url, queue, &compressed.to_string()]).unwrap_or_else(|cause| panic!("Java failed:\n{cause}"));
}

/// Takes one set of samples from a queue, compressed or not, and panics with their [`differences`], if any.
pub fn check_samples(url: &str, queue: &str) {
    if let Some(differences) = differences(url, queue) {
        panic!("Java did not receive the samples:\n{differences}");
    }
}

/// Takes one set of samples from a queue, and says how they differ from the right ones.
pub fn differences(url: &str, queue: &str) -> Option<String> {
    samples(&["check", url, queue]).err()
}

/// A Java application that works until it is told to finish. It sends the numbers from 0 up to the queue `java.in`, and
/// moves each from there to `java.out` in a transaction.
pub struct Load(Process);

impl Load {
    /// Starts it on a URL, which is mostly a `failover:` one.
    pub fn start(url: &str) -> Self {
        let mut command = programs::classic("Load");
        command.arg(url);
        Self(Process::start(command))
    }

    /// Waits until it has had more sends and more commits confirmed than can have been under way.
    pub fn await_progress(&self) {
        for line in ["sending", "moving"].repeat(2) {
            self.0.log.await_any(self.0.log.text().len(), &[line]);
        }
    }

    /// Waits for it to end, which a message to the queue `java.finish` asks for. Returns how many numbers it sent.
    pub fn finish(self) -> u64 {
        let log = self.0.log.clone();
        self.0.finish().unwrap_or_else(|cause| panic!("Java failed:\n{cause}"));
        log.text().lines().find_map(|line| line.strip_prefix("sent ")?.parse().ok()).unwrap()
    }
}

fn samples(arguments: &[&str]) -> Result<(), String> {
    let mut command = programs::classic("Samples");
    command.args(arguments);
    Process::start(command).finish()
}
