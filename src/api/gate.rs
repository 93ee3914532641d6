//! What every eviction waits for, whether a cycle or the queue of moves asks for it.
//!
//! ```text
//! look -> store the cooldown -> look -> take a token -> look -> send -> spend
//! ```
//!
//! Either wait can be long, so the caller looks at the cluster again after each.

use std::{pin::Pin, sync::Arc, time::Duration};

use super::Guard;
use crate::{
    client::Client,
    cluster::Pod,
    cycle::{Answer, Cooldown, Ledger, StopReason},
};

/// Keeps the ledger where the next leader will find it.
pub(crate) trait LedgerStore: Send + Sync {
    /// It is stored before the eviction that starts it, so that it holds after a `kill -9`. Returns
    /// whether that took a request.
    fn store_cooldown<'s>(
        &'s self,
        cooldown: &'s Cooldown,
        guard: &'s Guard,
    ) -> Pin<Box<dyn Future<Output = Result<bool, StopReason>> + 's>>;

    /// The eviction has been sent, so the cooldown counts from now.
    fn confirm_cooldown(&self, cooldown: &Cooldown);

    /// The eviction did not happen after all.
    fn withdraw_cooldown(&self, cooldown: &Cooldown);

    /// Takes in what a cycle's ledger says of this pod.
    fn remember(&self, pod: &Pod, ledger: &Ledger);
}

/// What [`Gate::approach`] did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passage {
    StoredCooldown,
    TookToken,
    /// It waited for nothing, so the caller's last look still holds. Send at once.
    Open,
}

pub(crate) struct Gate {
    pub client: Client,
    /// `None` for a command that keeps no cooldowns.
    ledger: Option<Arc<dyn LedgerStore>>,
    has_token: bool,
    /// It is stored, and its pod has not gone yet.
    cooldown: Option<Cooldown>,
}

impl Gate {
    pub fn new(client: Client, ledger: Option<Arc<dyn LedgerStore>>) -> Self {
        Self {
            client,
            ledger,
            has_token: false,
            cooldown: None,
        }
    }

    /// Waits for the next thing that a write needs. `cooldown` is the one that the write starts.
    pub async fn approach(
        &mut self,
        cooldown: Option<&Cooldown>,
        guard: &Guard,
    ) -> Result<Passage, StopReason> {
        if let (Some(cooldown), Some(ledger)) = (cooldown, self.ledger.clone())
            && self.unspent_cooldown() != Some(&cooldown.workload)
        {
            self.turn_back();
            self.cooldown = Some(cooldown.clone());
            let stored = ledger.store_cooldown(cooldown, guard).await;
            if stored.inspect_err(|_| self.turn_back())? {
                return Ok(Passage::StoredCooldown);
            }
        }
        if !self.has_token {
            guard.bound(Duration::ZERO, self.client.take_turn()).await?;
            self.has_token = true;
            return Ok(Passage::TookToken);
        }
        Ok(Passage::Open)
    }

    /// The write has been sent. Its cooldown stands only if the write may have been made.
    pub fn spend(&mut self, cooldown: Option<&Cooldown>, answer: &Answer) {
        self.has_token = false;
        let (Some(cooldown), Some(ledger)) = (cooldown, &self.ledger) else {
            return;
        };
        if answer.may_be_done() {
            ledger.confirm_cooldown(cooldown);
            self.cooldown = None;
        } else {
            self.turn_back();
        }
    }

    /// The workload whose cooldown is stored for a write that has not been sent.
    pub fn unspent_cooldown(&self) -> Option<&String> {
        Some(&self.cooldown.as_ref()?.workload)
    }

    /// That write will not be sent.
    pub fn turn_back(&mut self) {
        if let (Some(cooldown), Some(ledger)) = (self.cooldown.take(), &self.ledger) {
            ledger.withdraw_cooldown(&cooldown);
        }
    }
}
