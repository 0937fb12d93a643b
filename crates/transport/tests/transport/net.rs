//! Toy servers in memory, reached as `mem://name`, or as `vault://name` which counts as encrypted.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::broadcast;
use tokio::task::AbortHandle;
use towline_transport::{Registry, Target, Uri};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Mood {
    #[default]
    Down,
    Serves,
    /// Takes the connection, and says nothing.
    Frozen,
    Babbles,
    IgnoresLogin,
    RefusesLogin,
    /// Refuses the login for the time being.
    Busy,
    /// Answers no request.
    Hoards,
    /// Neither reads nor writes after the login.
    Stalls,
    /// Sends keep-alives after the login, but does not read.
    Deaf,
}

#[derive(Default)]
struct Host {
    mood: Mood,
    dials: Vec<String>,
    heard: Vec<String>,
    tasks: Vec<AbortHandle>,
    voice: Option<broadcast::Sender<String>>,
}

#[derive(Clone, Default)]
pub(crate) struct Net(Arc<Mutex<HashMap<String, Host>>>);

impl Net {
    pub(crate) fn with(hosts: &[(&str, Mood)]) -> Self {
        let net = Self::default();
        hosts.iter().for_each(|&(name, mood)| net.set(name, mood));
        net
    }

    fn host<T>(&self, name: &str, read: impl FnOnce(&mut Host) -> T) -> T {
        read(self.0.lock().entry(name.to_owned()).or_default())
    }

    /// Holds for new connections.
    pub(crate) fn set(&self, name: &str, mood: Mood) {
        self.host(name, |host| host.mood = mood);
    }

    pub(crate) fn kill(&self, name: &str) {
        self.set(name, Mood::Down);
        self.host(name, |host| host.tasks.drain(..).for_each(|task| task.abort()));
    }

    pub(crate) fn say(&self, name: &str, line: &str) {
        self.host(name, |host| host.voice.as_ref().unwrap().send(line.to_owned()).unwrap());
    }

    /// Each attempt's scheme, and its option `tag` if it had one.
    pub(crate) fn dials(&self, name: &str) -> Vec<String> {
        self.host(name, |host| host.dials.clone())
    }

    pub(crate) fn heard(&self, name: &str, prefix: &str) -> Vec<String> {
        self.host(name, |host| host.heard.iter().filter(|line| line.starts_with(prefix)).cloned().collect())
    }

    pub(crate) fn connections(&self, name: &str) -> usize {
        self.host(name, |host| host.tasks.iter().filter(|task| !task.is_finished()).count())
    }

    pub(crate) fn registry(&self) -> Registry {
        let (plain, encrypted) = (self.clone(), self.clone());
        Registry::new()
            .scheme("mem", move |uri| Ok(plain.target(uri)))
            .scheme("vault", move |uri| Ok(encrypted.target(uri).encrypted()))
    }

    fn target(&self, uri: &mut Uri) -> Target {
        let (net, name) = (self.clone(), uri.authority().to_owned());
        let dial = uri.options().text("tag").map_or(uri.scheme().to_owned(), |tag| format!("{} {tag}", uri.scheme()));
        Target::stream(move || async move {
            net.host(&name, |host| host.dials.push(dial));
            if net.host(&name, |host| host.mood) == Mood::Down {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            let (near, far) = tokio::io::duplex(4096);
            net.accept(&name, far);
            Ok(near)
        })
    }

    pub(crate) fn accept(&self, name: &str, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
        self.host(name, |host| {
            let voice = host.voice.get_or_insert_with(|| broadcast::channel(16).0).subscribe();
            host.tasks.push(tokio::spawn(self.clone().serve(name.to_owned(), host.mood, stream, voice)).abort_handle());
        });
    }

    async fn serve(
        self,
        name: String,
        mood: Mood,
        stream: impl AsyncRead + AsyncWrite,
        mut voice: broadcast::Receiver<String>,
    ) -> io::Result<()> {
        let (read, mut write) = tokio::io::split(stream);
        let mut lines = BufReader::new(read).lines();
        loop {
            let line = tokio::select! {
                biased;
                Ok(line) = voice.recv() => {
                    write.write_all(format!("{line}\n").as_bytes()).await?;
                    continue;
                }
                line = lines.next_line() => line?.ok_or(io::ErrorKind::UnexpectedEof)?,
            };
            let answer = match (line.split(' ').next().unwrap(), mood) {
                (_, Mood::Frozen) | ("login", Mood::IgnoresLogin) | ("ask", Mood::Hoards) => String::new(),
                (_, Mood::Babbles) => "HTTP/1.1 400 Bad Request\n".to_owned(),
                ("hello", _) => format!("hello 30000\nwelcome {name}\n"),
                ("login", Mood::RefusesLogin) => "refused\n".to_owned(),
                ("login", Mood::Busy) => "busy\n".to_owned(),
                ("login", _) => "accepted\n".to_owned(),
                ("ask", _) => format!("{} from {name}\n", line.replacen("ask", "answer", 1)),
                _ => "beat\n".to_owned(),
            };
            self.host(&name, |host| host.heard.push(line));
            write.write_all(answer.as_bytes()).await?;
            if answer == "accepted\n" && matches!(mood, Mood::Stalls | Mood::Deaf) {
                loop {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    write.write_all(if mood == Mood::Deaf { b"beat\n" } else { b"" }).await?;
                }
            }
        }
    }
}
