//! A machine on a paused clock. Its threads take turns with the runtime, so none ever races another.

use std::{
    cell::{Cell, OnceCell},
    future::poll_fn,
    pin::pin,
    sync::mpsc::{Receiver, Sender, channel},
    task::{Context, Poll, Waker},
    thread::JoinHandle,
};

use anyhow::{Result, anyhow};
use tokio::{runtime::Handle, time::Instant};

use crate::cluster::{Millis, millis};

thread_local! {
    /// An instant of the runtime's clock, and the time that it stands for.
    static EPOCH: Cell<Option<(Instant, Millis)>> = const { Cell::new(None) };
    static TURNS: OnceCell<Turns> = const { OnceCell::new() };
}

/// A worker thread's side of taking turns.
struct Turns {
    /// Each waker gives it one turn.
    given: Receiver<Waker>,
    /// It has to wait for the runtime. Hanging up says that the work is done.
    given_back: Sender<()>,
    waker: Cell<Waker>,
}

/// From now on, this thread's time is that of the runtime.
pub(crate) fn start_clock(time: Millis) {
    EPOCH.set(Some((Instant::now(), time)));
}

pub(crate) fn now() -> Millis {
    match EPOCH.get() {
        Some((instant, time)) => time + millis(instant.elapsed()),
        None => chrono::Utc::now().timestamp_millis(),
    }
}

pub(crate) fn random_between(low: f64, high: f64) -> f64 {
    low.midpoint(high)
}

/// The runtime's side of taking turns. Dropping it ends the thread, as the end of a process does.
struct Worker<T> {
    turns: Option<Sender<Waker>>,
    thread: Option<JoinHandle<Option<T>>>,
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.turns = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (give, given) = channel::<Waker>();
    let (given_back, take_back) = channel();
    let runtime = Handle::current();
    let epoch = EPOCH.get();
    let thread = std::thread::spawn(move || {
        let _entered = runtime.enter();
        EPOCH.set(epoch);
        let waker = Cell::new(given.recv().ok()?);
        TURNS
            .with(|turns| {
                turns.set(Turns {
                    given,
                    given_back,
                    waker,
                })
            })
            .ok()?;
        Some(work())
    });

    let mut worker = Worker {
        turns: Some(give),
        thread: Some(thread),
    };
    poll_fn(|context| {
        worker
            .turns
            .as_ref()
            .unwrap()
            .send(context.waker().clone())
            .unwrap();
        match take_back.recv() {
            Ok(()) => Poll::Pending,
            Err(_) => Poll::Ready(()),
        }
    })
    .await;
    let joined = worker.thread.take().unwrap().join();
    joined.ok().flatten().ok_or(anyhow!("the work panicked"))
}

pub(crate) fn wait_for<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    TURNS.with(|turns| {
        let turns = turns.get().expect("only the work of run_blocking may wait");
        loop {
            let waker = turns.waker.replace(Waker::noop().clone());
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            turns.waker.set(waker);
            if let Poll::Ready(output) = polled {
                return output;
            }
            turns.given_back.send(()).unwrap_or_default();
            match turns.given.recv() {
                Ok(waker) => turns.waker.set(waker),
                Err(_) => std::panic::resume_unwind(Box::new("the process was killed")),
            }
        }
    })
}
