//! All that reseat asks of the API server, and of Prometheus.

mod access;
mod cache;
mod changes;
mod cordon;
mod eviction;
mod evictor;
mod forbidden;
mod gate;
mod guard;
mod history;
mod lease;
pub(crate) mod list;
mod pause;
mod prometheus;
mod reflector;
mod refresh_schedule;
mod shared_view;
mod state;
mod usage;

pub(crate) use access::{check_cordon_permission, check_move_permissions};
pub(crate) use cache::{Cache, CacheError};
pub(crate) use cordon::{cordon, try_cordon};
pub(crate) use eviction::{Eviction, STOP_GRACE};
pub(crate) use evictor::{ClusterLink, LiveEvictor, MoveQueue};
use forbidden::permitted;
pub(crate) use forbidden::{Denials, Forbidden};
pub(crate) use gate::{Gate, LedgerStore, Passage};
pub(crate) use guard::Guard;
pub(crate) use history::{Action, Entry, History, Record, Totals};
pub(crate) use lease::{Election, Elector, LeaseDeadline};
pub(crate) use pause::{Pause, read_pause, write_pause};
pub(crate) use state::{CycleTiming, LastCycle, State, StateStore};
pub(crate) use usage::{LiveUsage, MetricsApi};
