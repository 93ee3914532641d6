//! Runs the strategies of a policy over a snapshot, in order.

use super::{
    Cycle, CycleInput, EnabledStrategy, Evictor, Kept, Ledger, Observer, Summary,
    admission::{check_protections, node_in_scope},
    compiled::CompiledPolicy,
    context::Context,
    decider::Decider,
    executor::Executor,
    history::{History, follow_up},
    panics::catch_panic,
    prediction::Simulation,
    strategy::Strategy,
};
use crate::{
    cluster::{NodeRef, PodRef},
    text::count,
};

impl<'a> CycleInput<'a> {
    /// Runs one cycle.
    pub fn run(
        self,
        evictor: &'a mut dyn Evictor,
        observer: &'a mut dyn Observer,
        ledger: &'a mut Ledger,
    ) -> Summary {
        ledger.expire(self.now, self.retry);
        let halt = self.reason_to_skip();
        let first = self.policy.strategies.first().filter(|_| halt.is_none());
        if first.is_none() || !self.prediction {
            // Nothing will look for the replacements in this cycle.
            ledger.forget_lost_moves(self.now);
        }
        let Some(first) = first else {
            return Summary {
                halt,
                ..Summary::default()
            };
        };

        let mut cycle = self.start(first, std::mem::take(ledger));
        cycle.executor.evictor = Some(evictor);
        cycle.executor.report.observer = Some(observer);
        if self.prediction {
            report_earlier_moves(&mut cycle.executor);
        }
        run_strategies(&mut cycle, self.policy);
        // An eviction with no clear answer may have been cut short by a stop.
        if cycle.executor.report.summary.unknown > 0 {
            cycle.executor.stop_reason();
        }
        *ledger = cycle.executor.decider.history.into_ledger();
        cycle.executor.report.summary
    }

    /// A cycle that knows every strategy's goal, and has no evictor or observer yet.
    fn start(&self, strategy: &'a EnabledStrategy, ledger: Ledger) -> Cycle<'a> {
        let executor = Executor::new(strategy, self.decider_without_goals(ledger));
        let mut cycle = Cycle { executor };
        for enabled in &self.policy.strategies {
            cycle.executor.strategy = enabled;
            let goal = catch_panic(|| self.policy.implementation(enabled).goal(&cycle));
            cycle.executor.decider.goals.add(enabled, goal);
        }
        cycle
    }

    /// A decider that knows every strategy's goal.
    pub(super) fn decider(&self, ledger: Ledger) -> Decider<'a> {
        match self.policy.strategies.first() {
            Some(first) => self.start(first, ledger).executor.decider,
            None => self.decider_without_goals(ledger),
        }
    }

    fn decider_without_goals(&self, ledger: Ledger) -> Decider<'a> {
        let state = self.cluster_state();
        let context = Context::new(
            self.policy,
            &state.index,
            self.usage,
            self.prices,
            self.now,
            self.prediction,
        );
        let history = History::new(ledger, &context, self.retry, self.dry_run, self.migrations);
        Decider::new(context, history, state, self.queue)
    }

    /// Where the replacements of some pods would land, for a plan that was made with prediction off.
    pub fn landings(self, evicted: &[PodRef<'a>]) -> Vec<Option<NodeRef<'a>>> {
        let mut simulation = Simulation::new(self.cluster_state(), self.policy.grace_period);
        simulation.assume_awaited_pods();
        let mut destinations = Vec::new();
        for pod in evicted {
            let forecast = simulation.forecast(*pod);
            destinations.push(simulation.evict(*pod, &forecast));
        }
        destinations
    }
}

/// Pairs earlier moves with their replacements, and reports how each ended.
fn report_earlier_moves(executor: &mut Executor<'_>) {
    let followed = executor.decider.history.take_followed();
    for (workload, mut moves) in followed {
        let decider = &executor.decider;
        let ended = follow_up(&workload, &mut moves, &decider.context, |pod, node| {
            decider
                .goals
                .would_move_on(&decider.context, decider.state(), pod, node)
        });
        for followed in &ended {
            let to = followed.to.map(|node| node.get().name());
            executor.report.tell(|observer| {
                observer.followed(&followed.moved, &workload, followed.result, to)
            });
        }
        executor.decider.history.settle(workload, moves, &ended);
    }
}

fn run_strategies<'a>(cycle: &mut Cycle<'a>, policy: &'a CompiledPolicy) {
    let mut succeeded = Vec::new();
    for strategy in &policy.strategies {
        if cycle.executor.stop_reason().is_some() {
            break;
        }
        cycle.executor.strategy = strategy;
        let report = &mut cycle.executor.report;
        report.tell(|observer| observer.strategy_began(strategy));
        let implementation = policy.implementation(strategy);
        let result = if cycle.executor.in_dry_run_profile() {
            run_on_paper(cycle, implementation)
        } else {
            run_strategy(cycle, implementation)
        };
        let report = &mut cycle.executor.report;
        match &result {
            Ok(()) => succeeded.push(strategy),
            Err(_) => report.summary.failed_strategies += 1,
        }
        let error = result.err();
        report.tell(|observer| observer.strategy_ended(strategy, error.as_deref()));
    }
    // A goal can panic after its own strategy's turn, when another's move is weighed.
    let report = &mut cycle.executor.report;
    for strategy in succeeded {
        if let Some(failure) = cycle.executor.decider.goals.failure(strategy) {
            report.summary.failed_strategies += 1;
            report.tell(|observer| observer.goal_failed(strategy, failure));
        }
    }
}

/// What a profile with `dryRun` evicts, only its own later strategies see.
fn run_on_paper(cycle: &mut Cycle<'_>, implementation: &dyn Strategy) -> Result<(), String> {
    let executor = &mut cycle.executor;
    let before = executor.decider.checkpoint();
    for (profile, approval) in &executor.on_paper {
        if *profile == executor.strategy.profile
            && !executor.decider.state().is_evicted(approval.pick.pod)
        {
            executor.decider.apply(approval);
        }
    }
    let result = run_strategy(cycle, implementation);
    cycle.executor.decider.rollback(before);
    result
}

fn run_strategy(cycle: &mut Cycle<'_>, implementation: &dyn Strategy) -> Result<(), String> {
    let enabled = cycle.executor.strategy;
    report_protection_of_subject(cycle);
    let goal_is_sound = |cycle: &Cycle<'_>| match cycle.executor.decider.goals.failure(enabled) {
        Some(failure) => Err(failure.to_owned()),
        None => Ok(()),
    };
    goal_is_sound(cycle)?;

    let earlier_picks = cycle.executor.report.picks;
    cycle.executor.report.idle_because = None;
    catch_panic(|| implementation.run(cycle).map_err(|error| error.to_string()))??;
    if cycle.executor.report.picks == earlier_picks {
        let why = why_idle(cycle);
        let report = &mut cycle.executor.report;
        report.tell(|observer| observer.picked_nothing(enabled, &why));
    }
    goal_is_sound(cycle)
}

/// Tells `reseat explain` what would keep its pod, in case the strategy does not pick it.
fn report_protection_of_subject(cycle: &mut Cycle<'_>) {
    let observer = cycle.executor.report.observer.as_ref();
    let Some(id) = observer.and_then(|observer| observer.subject()) else {
        return;
    };
    let pod = cycle.executor.decider.context.snapshot.pod(id);
    let candidate = cycle.executor.candidate(pod);
    let verdict = node_in_scope(&candidate).and_then(|()| check_protections(&candidate));
    let report = &mut cycle.executor.report;
    report.tell(|observer| observer.screened(verdict.err().map(Kept)));
}

/// One line on why the running strategy picked no pod.
fn why_idle(cycle: &mut Cycle<'_>) -> String {
    let selected = cycle.nodes().len();
    let context = &cycle.executor.decider.context;
    let all = context.snapshot.nodes().len();
    let has_selector = !context.policy.node_selector.is_empty()
        || !cycle.executor.profile().node_selector.is_empty();
    let selection = format!("{selected} of {all} nodes are ready and match nodeSelector");
    if selected == 0 {
        return selection;
    }
    let why = match cycle.executor.report.idle_because.take() {
        Some(why) => why,
        None => format!(
            "it found nothing to do among {} on {}",
            count(cycle.pods().len(), "pod"),
            count(selected, "node")
        ),
    };
    if has_selector {
        format!("{why} ({selection})")
    } else {
        why
    }
}
