//! Lends control planes to one test at a time: a wipe takes milliseconds, and a start seconds.

use std::{
    ops::{Deref, DerefMut},
    thread,
};

use parking_lot::Mutex;

use super::plane::ControlPlane;

/// Never dropped: each process's janitor kills it when the tests end.
static IDLE: Mutex<Vec<ControlPlane>> = Mutex::new(Vec::new());

/// An empty control plane, which goes back to the pool on drop.
pub struct Loan {
    plane: Option<ControlPlane>,
    is_reusable: bool,
}

/// Takes an idle control plane, or starts one.
pub fn borrow() -> Loan {
    let idle = IDLE.lock().pop();
    let wiped = idle.inspect(|plane| plane.store.wipe());
    Loan {
        plane: Some(wiped.unwrap_or_else(ControlPlane::start)),
        is_reusable: true,
    }
}

/// Starts a control plane that no other test gets.
pub fn single_use() -> Loan {
    Loan {
        plane: Some(ControlPlane::start()),
        is_reusable: false,
    }
}

impl Deref for Loan {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        self.plane.as_ref().expect("held until drop")
    }
}

impl DerefMut for Loan {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        self.plane.as_mut().expect("held until drop")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A failed test may have left it in any state.
        if self.is_reusable && !thread::panicking() && self.is_ready() {
            IDLE.lock().extend(self.plane.take());
        }
    }
}
