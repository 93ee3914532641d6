//! The prediction for one move.

use super::{Forecast, Scales, Simulation, steering::steer};
use crate::{cluster::PodRef, cycle::KeepReason, placement::Suitability};

/// The forecast if the move is likely to help; else the likeliest way in which it would not.
pub(in crate::cycle) fn predict_move<'a>(
    scales: &Scales<'_, 'a>,
    simulation: &mut Simulation<'a>,
) -> Result<Forecast<'a>, KeepReason> {
    let request = scales.request;
    let pod = request.pod;
    if pod.is_owned_by("DaemonSet") {
        // Its controller puts it straight back, unless the node no longer suits it.
        let tolerates = simulation
            .state()
            .index
            .tolerating(pod.get())
            .contains(request.from);
        if tolerates && pod.template.node_rules.admits(&request.from) {
            return Err(KeepReason::ComesBack);
        }
    }
    if !pod.gets_scheduled_replacement() {
        return Ok(Forecast::unplaced());
    }
    let forecast = match scales.weigh(simulation) {
        Ok(forecast) => Ok(forecast),
        Err(failure) if request.may_steer && failure.reason != KeepReason::FitsNowhere => {
            steer(scales, simulation, failure.bad_nodes).ok_or(failure.reason)
        }
        Err(failure) => Err(failure.reason),
    };
    if scales.goals.failure(request.strategy).is_some() {
        return Err(KeepReason::GoalFailed);
    }
    forecast
}

/// A restart has no goal. It is held back only if it could put the pod where it never starts.
pub(in crate::cycle) fn predict_restart<'a>(
    simulation: &Simulation<'a>,
    pod: PodRef<'a>,
) -> Result<Forecast<'a>, KeepReason> {
    let forecast = simulation.forecast(pod);
    if pod.gets_scheduled_replacement() {
        let suitability = Suitability::new(&simulation.state().index, pod);
        if let Some(misfit) = forecast
            .destinations()
            .find_map(|node| suitability.misfit(node))
        {
            return Err(KeepReason::Unsuitable(misfit));
        }
    }
    Ok(forecast)
}
