//! Lends control planes to one test at a time: a wipe takes milliseconds, and a start seconds.

use std::ops::{Deref, DerefMut};
use std::thread;

use parking_lot::Mutex;

use super::plane::ControlPlane;

/// Never dropped: each process's janitor kills it when the tests end.
static IDLE: Mutex<Vec<ControlPlane>> = Mutex::new(Vec::new());

/// An empty control plane, which goes back to the pool on drop.
pub struct Loan(Option<ControlPlane>);

/// Takes an idle control plane, or starts one.
pub fn borrow() -> Loan {
    let idle = IDLE.lock().pop();
    let wiped = idle.inspect(|plane| plane.store.wipe());
    Loan(Some(wiped.unwrap_or_else(ControlPlane::start)))
}

impl Deref for Loan {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        self.0.as_ref().expect("held until drop")
    }
}

impl DerefMut for Loan {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        self.0.as_mut().expect("held until drop")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A failed test may have left it in any state.
        if !thread::panicking() && self.is_ready() {
            IDLE.lock().extend(self.0.take());
        }
    }
}
