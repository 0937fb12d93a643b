//! The window, with the test as the connection's task.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, advance};
use towline_transport::{Error, ErrorKind, Pending, RequestError, Room, Window};

use crate::client::SECOND;

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    pin!(tokio::task::coop::unconstrained(future)).poll(&mut Context::from_waker(Waker::noop()))
}

/// One turn of the connection's task. Gives the requests that it holds afterwards.
fn turn(pending: &mut Pending<usize, usize>) -> Vec<usize> {
    while pending.poll_expired(&mut Context::from_waker(Waker::noop()), || None).is_ready() {}
    let mut requests = Vec::new();
    pending.for_each(|entry| requests.push(*entry.request()));
    requests
}

fn answer_all(pending: &mut Pending<usize, usize>) {
    pending.for_each(|entry| _ = entry.complete(0));
}

/// AMQ-3352.
#[tokio::test(start_paused = true)]
async fn room_is_bounded_in_bytes_and_given_in_turn_and_a_huge_request_goes_alone() {
    let (window, mut pending) = Window::new(10, 100);
    let deadline = Instant::now() + SECOND;
    let mut calls =
        [60, usize::MAX, 1, 99, 2].map(|bytes| Box::pin(window.submit(bytes, Room::bytes(bytes), deadline)));
    assert_eq!(calls.each_mut().map(|call| poll(call.as_mut()).is_ready()), [true, false, false, false, false]);
    window.post(0, deadline);
    for expected in [&[60, 0][..], &[usize::MAX], &[1, 99], &[2]] {
        assert_eq!(turn(&mut pending), expected);
        answer_all(&mut pending);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_stops_waiting_lets_the_next_in() {
    let (window, mut pending) = Window::new(10, 100);
    let submit = |bytes| Box::pin(window.submit(bytes, Room::bytes(bytes), Instant::now() + SECOND));
    let [mut first, mut large, mut small] = [50, 90, 10].map(submit);
    assert!(poll(first.as_mut()).is_ready() && poll(large.as_mut()).is_pending() && poll(small.as_mut()).is_pending());
    drop(large);
    assert_eq!(turn(&mut pending), [50, 10]);
}

#[tokio::test(start_paused = true)]
async fn flush_waits_for_earlier_requests_only() {
    let (window, mut pending) = Window::new(10, 100);
    window.post(1, Instant::now() + SECOND);
    let mut flush = pin!(window.flush());
    assert!(poll(flush.as_mut()).is_pending());
    window.post(2, Instant::now() + SECOND);
    assert_eq!(turn(&mut pending), [1, 2]);
    assert!(poll(flush.as_mut()).is_pending());
    pending.next_unsent().unwrap().complete(0);
    assert_eq!(turn(&mut pending), [2]);
    assert!(poll(flush).is_ready());
}

#[tokio::test(start_paused = true)]
async fn close_drains_what_is_in_and_turns_the_rest_away() {
    let (window, mut pending) = Window::new(1, 100);
    let submit = |request| window.submit(request, Room::bytes(1), Instant::now() + SECOND);
    let (admitted, mut waiting) = (submit(1).await, pin!(submit(2)));
    assert!(poll(waiting.as_mut()).is_pending());
    window.close();
    for turned_away in [waiting.await, submit(3).await] {
        assert_eq!(turned_away.await.unwrap_err().to_string(), "not done: the connection is closed");
    }
    assert_eq!((turn(&mut pending), pending.is_finished()), (vec![1], false));
    answer_all(&mut pending);
    assert_eq!((admitted.await.unwrap(), pending.is_finished()), (0, true));
}

#[tokio::test(start_paused = true)]
async fn nobody_waits_for_a_task_that_is_gone() {
    let (window, mut pending) = Window::new(10, 100);
    let sent = window.push(1, Instant::now() + SECOND);
    turn(&mut pending);
    pending.next_unsent().unwrap().sent();
    let unseen = window.push(2, Instant::now() + SECOND);
    drop(pending);
    window.flush().await;
    let late = window.push(3, Instant::now() + SECOND);
    let outcomes = [sent.await, unseen.await, late.await];
    assert_eq!(outcomes.map(|outcome| outcome.unwrap_err().is_outcome_unknown()), [true, false, false]);
}

#[tokio::test(start_paused = true)]
async fn a_request_costs_one_allocation() {
    let (window, mut pending) = Window::new(1000, 1 << 20);
    let deadline = Instant::now() + SECOND;
    let mut batch = || {
        for number in 0..1000_usize {
            assert!(poll(pin!(window.submit(number, Room::bytes(1024), deadline))).is_ready());
        }
        let mut cx = Context::from_waker(Waker::noop());
        assert!(pending.poll_expired(&mut cx, || None).is_pending());
        while let Some(entry) = pending.next_unsent() {
            entry.complete(0);
        }
        assert!(pending.poll_expired(&mut cx, || None).is_pending());
    };
    (0..2).for_each(|_| batch());
    assert_eq!(allocation_counter::measure(batch).count_total, 1000);
}

const MAX_REQUESTS: usize = 5;
const MAX_BYTES: usize = 100;

struct Call {
    bytes: usize,
    deadline: Instant,
    was_sent: bool,
    ends: Vec<(Instant, Result<usize, RequestError>)>,
}

async fn run(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (window, mut pending) = Window::new(MAX_REQUESTS, MAX_BYTES);
    let calls = Arc::new(Mutex::new(Vec::<Call>::new()));
    let (mut waiting, mut last_sent) = (Vec::new(), None);
    for step in 0..400 {
        match rng.u8(0..12) {
            0..4 if step < 300 => {
                let (number, bytes) = (calls.lock().len(), rng.choice([0, 10, 30, 60, 150]).unwrap());
                let deadline = Instant::now() + Duration::from_millis(rng.u64(0..20));
                calls.lock().push(Call { bytes, deadline, was_sent: false, ends: Vec::new() });
                let (calls, panics) = (Arc::clone(&calls), rng.u8(0..10) == 0);
                let mut call = Box::pin(window.submit_with(number, Room::bytes(bytes), deadline, move |outcome| {
                    calls.lock()[number].ends.push((Instant::now(), outcome));
                    if panics {
                        std::panic::resume_unwind(Box::new(()));
                    }
                }));
                if poll(call.as_mut()).is_pending() {
                    waiting.push(call);
                }
            }
            4 if !waiting.is_empty() => drop(waiting.swap_remove(rng.usize(..waiting.len()))),
            5..7 => {
                if let Some(entry) = pending.next_unsent() {
                    assert!(last_sent.replace(*entry.request()) < last_sent, "seed {seed}: out of order");
                    calls.lock()[*entry.request()].was_sent = true;
                    entry.sent();
                }
            }
            7 => pending.for_each(|entry| match (*entry.request(), rng.u8(0..6)) {
                (number, 0..2) if entry.was_sent() => _ = entry.complete(number),
                (_, 2) => _ = entry.fail(Error::new(ErrorKind::Io, "broken")),
                _ => {}
            }),
            8 => {
                pending.rewind();
                last_sent = None;
            }
            _ => advance(Duration::from_millis(1)).await,
        }
        let weights: Vec<_> = turn(&mut pending).into_iter().map(|number| calls.lock()[number].bytes).collect();
        assert!(weights.len() <= MAX_REQUESTS && (weights.len() == 1 || weights.iter().sum::<usize>() <= MAX_BYTES));
        waiting.retain_mut(|call| poll(call.as_mut()).is_pending());
    }

    assert!(waiting.is_empty() && pending.is_empty() && pending.in_flight() == 0, "seed {seed}");
    for (number, call) in calls.lock().iter().enumerate() {
        let [(time, outcome)] = &call.ends[..] else { panic!("seed {seed}: {number} ended as {:?}", call.ends) };
        assert!(*time <= call.deadline, "seed {seed}: {number} ended late");
        match outcome {
            Ok(answer) => assert_eq!(*answer, number),
            Err(error) => {
                assert_eq!(error.is_outcome_unknown(), call.was_sent, "seed {seed}");
                assert!(error.cause().kind() != ErrorKind::TimedOut || *time == call.deadline, "seed {seed}: early");
            }
        }
    }
    for _ in 0..MAX_REQUESTS {
        let call = window.submit(0, Room::bytes(MAX_BYTES / MAX_REQUESTS), Instant::now() + SECOND);
        assert!(poll(pin!(call)).is_ready(), "seed {seed}: room has leaked");
    }
}

#[tokio::test(start_paused = true)]
async fn under_any_faults_each_call_ends_once_by_its_deadline_and_all_room_returns() {
    for seed in 0..200 {
        run(seed).await;
    }
}
