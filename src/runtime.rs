//! Runs a command's work.

use tokio::runtime::Builder;

use crate::failure::Failure;

/// Returns as soon as `work` ends. Dropping the runtime would wait for a stalled name lookup or list of URIs.
pub(crate) fn run<T>(builder: &mut Builder, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_stalled_lookup_does_not_hold_up_the_end() {
        let ((started, has_started), (answer, answered)) = (mpsc::channel(), mpsc::channel());
        let work = async {
            tokio::task::spawn_blocking(move || {
                started.send(()).unwrap();
                answered.recv_timeout(Duration::from_secs(30))
            });
            has_started.recv().map_err(Failure::failed)
        };
        run(&mut Builder::new_current_thread(), work).unwrap();
        assert_eq!(answer.send(()), Ok(()), "it waited until the lookup gave up");
    }
}
