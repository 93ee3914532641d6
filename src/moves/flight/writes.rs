//! The next write of a move in flight, and what the answer does to it.

use super::*;
use crate::cluster::marks::ReplicaSetRef;

impl Flight {
    /// `is_refused` tells whether the API server has refused to let an object be marked.
    pub fn next_write(&self, is_refused: impl Fn(&Target) -> bool, now: Millis) -> Option<Write> {
        let pod = self.pod.as_ref()?;
        let is_due = self
            .setback
            .as_ref()
            .is_none_or(|setback| now >= setback.retry_at);
        match (self.phase, self.method) {
            (Phase::Starting, Method::Surge) => Some(self.release(pod)),
            (Phase::Starting | Phase::Evicting | Phase::SteppingDown, _) if is_due => {
                Some(Write::Evict {
                    may_migrate: self.terms.may_migrate,
                    info: Arc::clone(&self.info),
                    grace_period: self.terms.grace_period,
                })
            }
            (Phase::Undoing(_), _) => {
                let mut mark = self.own_mark()?;
                if let (PodChange::Released(release), Some(successor)) =
                    (&mut mark.change, &self.successor)
                {
                    release.replica_set = Some(successor.clone());
                }
                let withdrawal = self
                    .withdraw(now)
                    .filter(|write| !is_refused(&write.target()));
                withdrawal.or(Some(Write::UnmarkPod {
                    pod: Arc::clone(pod),
                    mark,
                }))
            }
            _ => None,
        }
    }

    fn release(&self, pod: &Arc<Pod>) -> Write {
        let release = Release {
            hash: pod.labels.get(TEMPLATE_HASH).unwrap_or_default().into(),
            replica_set: pod.controller().map(|owner| ReplicaSetRef {
                name: owner.name.to_string(),
                uid: owner.uid.to_string(),
            }),
            strategy: self.info.strategy.clone(),
            profile: self.info.profile.clone(),
            before: self.before.pods.clone(),
            to: self.terms.good_destinations.shortened(),
            grace_period: self.terms.grace_period,
        };
        Write::MarkPod {
            pod: Arc::clone(pod),
            keeper: self.before.deployment.clone(),
            mark: PodMark::new(
                &self.terms.manager,
                self.deadline,
                PodChange::Released(release),
            ),
        }
    }

    /// With the pod back, the ReplicaSet has one too many, and deletes one with no budget asked.
    /// The replacement may be Ready by then, so it must be made the ReplicaSet's choice.
    fn withdraw(&self, now: Millis) -> Option<Write> {
        let replacement = self.replacement.as_ref()?;
        if self.is_withdrawn() {
            return None;
        }
        let cost = replacement
            .annotations
            .get(annotation::DELETION_COST)
            .map(String::from);
        let mark = PodMark::new(
            &self.terms.manager,
            now + RECOVERY_TIMEOUT,
            PodChange::Withdrawn { cost },
        );
        Some(Write::MarkPod {
            pod: Arc::clone(replacement),
            keeper: None,
            mark,
        })
    }

    /// Takes the answer to a write to the pod itself, and returns what there is to tell.
    pub fn on_answer(&mut self, write: &Write, answer: &Answer, now: Millis) -> Vec<Event> {
        let mut events = Vec::new();
        let info = Arc::clone(&self.info);
        match (write, answer) {
            (Write::Evict { .. }, _) => self.on_eviction(answer, now, &mut events),
            (Write::MarkPod { .. }, Answer::Done) => {
                self.phase = Phase::Releasing;
                events.push(Event::Surging {
                    info,
                    expected_on: self.expected_on.clone(),
                });
            }
            (Write::MarkPod { .. }, Answer::Unknown(_)) => self.phase = Phase::Releasing,
            (Write::MarkPod { .. }, Answer::Refused(_))
                if self.terms.urgency == Urgency::ForcedDrain =>
            {
                self.phase = Phase::NotReleased;
            }
            (_, Answer::Refused(_)) => {
                self.note_setback(answer, now);
                self.phase = Phase::Over(MoveResult::Refused);
            }
            _ => {}
        }
        events
    }

    fn on_eviction(&mut self, answer: &Answer, now: Millis, events: &mut Vec<Event>) {
        let is_done = matches!(answer, Answer::Done | Answer::Migrating);
        let is_refusal = matches!(answer, Answer::Refused(_) | Answer::PutOff(_));
        // A drain keeps asking, as kubectl does.
        let is_final = is_refusal && !answer.is_over_budget() && !self.is_drain();
        let steps_down = self.phase == Phase::SteppingDown && is_done;
        self.phase = match self.method {
            Method::Surge if steps_down => Phase::Arriving(Stall::None),
            Method::Surge if is_done => Phase::Leaving,
            Method::Surge if is_final => Phase::Undoing(MoveResult::Refused),
            Method::Surge => self.phase,
            Method::Evict if answer.may_be_done() => Phase::Arriving(Stall::None),
            Method::Evict if is_final => Phase::Over(MoveResult::Refused),
            Method::Evict => Phase::NotStarted,
        };
        if is_done {
            self.setback = None;
        } else {
            self.note_setback(answer, now);
        }

        if steps_down {
            self.method = Method::Evict;
            events.push(Event::SteppingDown {
                info: Arc::clone(&self.info),
            });
        }
        let bound_to = self
            .replacement
            .as_ref()
            .and_then(|pod| pod.node_name.clone());
        events.push(Event::Answered {
            info: Arc::clone(&self.info),
            answer: answer.clone(),
            to: bound_to.or(self.expected_on.clone()),
            downtime: self.terms.downtime || steps_down,
        });
    }

    fn note_setback(&mut self, answer: &Answer, now: Millis) {
        let wait = match &self.setback {
            Some(earlier) => (2 * earlier.wait).min(LONGEST_RETRY),
            None => FIRST_RETRY,
        };
        self.setback = Some(Setback {
            answer: answer.clone(),
            retry_at: now + wait,
            wait,
        });
    }

    /// The answer to its last eviction, if that did not go through.
    pub fn refusal(&self) -> Option<&Answer> {
        Some(&self.setback.as_ref()?.answer)
    }
}
