//! Values that tasks keep current, for one reader that is woken when any of them changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use towline_zookeeper::View;

/// The pause after a failure, which doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A value from the registry or from a provider. Its task tries until it has the value, and ends when this is dropped.
pub(super) struct Feed<T>(watch::Receiver<Progress<T>>);

enum Progress<T> {
    Pending,
    Failed(String),
    Ready(T),
}

impl<T: Clone + Send + Sync + 'static> Feed<T> {
    /// Follows the view that `open` gives, passing each of its values through `read`.
    pub(super) fn follow<V, F>(
        wake: &Arc<Notify>,
        open: impl Fn() -> F + Send + 'static,
        mut read: impl FnMut(&V) -> T + Send + 'static,
    ) -> Self
    where
        V: Send + Sync + 'static,
        F: Future<Output = Result<View<V>, towline_zookeeper::Error>> + Send,
    {
        Self::spawn(wake, |outlet| async move {
            let mut view = outlet.insist(open).await;
            loop {
                outlet.publish(Progress::Ready(read(&view.borrow_and_update())));
                if view.changed().await.is_err() {
                    return;
                }
            }
        })
    }

    /// Gets a value that never changes.
    pub(super) fn fetch<F>(wake: &Arc<Notify>, fetch: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<T, String>> + Send,
    {
        Self::spawn(wake, |outlet| async move { outlet.publish(Progress::Ready(outlet.insist(fetch).await)) })
    }

    fn spawn<F>(wake: &Arc<Notify>, work: impl FnOnce(Outlet<T>) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, receiver) = watch::channel(Progress::Pending);
        let work = work(Outlet { sender: sender.clone(), wake: wake.clone() });
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                () = work => {}
            }
        });
        Self(receiver)
    }

    pub(super) fn value(&self) -> Option<T> {
        match &*self.0.borrow() {
            Progress::Ready(value) => Some(value.clone()),
            Progress::Pending | Progress::Failed(_) => None,
        }
    }

    /// Why there is no value yet, once a try has failed.
    pub(super) fn failure(&self) -> Option<String> {
        match &*self.0.borrow() {
            Progress::Failed(cause) => Some(cause.clone()),
            Progress::Pending | Progress::Ready(_) => None,
        }
    }

    /// Whether the first try is still under way.
    pub(super) fn is_pending(&self) -> bool {
        matches!(*self.0.borrow(), Progress::Pending)
    }
}

struct Outlet<T> {
    sender: watch::Sender<Progress<T>>,
    wake: Arc<Notify>,
}

impl<T> Outlet<T> {
    fn publish(&self, progress: Progress<T>) {
        self.sender.send_replace(progress);
        self.wake.notify_one();
    }

    async fn insist<V, E: ToString, F: Future<Output = Result<V, E>>>(&self, attempt: impl Fn() -> F) -> V {
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(cause) => self.publish(Progress::Failed(cause.to_string())),
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
