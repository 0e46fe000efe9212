"""The accuracy figures of a site."""

import numpy as np

from vap_edge.config.decisions import settings_for
from vap_edge.model.bundle import load_bundle
from vap_edge_bench.accuracy.cutoffs import MIN_SILENCES_S, TIMEOUTS_S, Policy
from vap_edge_bench.accuracy.report import CurvePoint, Report, Site, TurnEnds
from vap_edge_bench.accuracy.statistics import auc, estimate
from vap_edge_bench.accuracy.tally import BUDGETS
from vap_edge_bench.accuracy.tuning import Tuned
from vap_edge_bench.site.sweep import SiteSweep
from vap_edge_bench.site.visits import Visits


def as_configured(visits: Visits, sweep: SiteSweep) -> Tuned:
    settings = settings_for(load_bundle(visits.config.model).manifest.thresholds, visits.config.decisions)
    return sweep.outcome_of(Policy(settings.min_silence_s, settings.take_threshold, settings.timeout_s))


def site_report(visits: Visits) -> Report:
    """The curve has only the shares of cut-offs that there are enough pauses to judge."""
    sweep = SiteSweep(visits, max(BUDGETS))
    budgets = [budget for budget in BUDGETS if sweep.can_judge(budget)]
    model, timeout = (sweep.best(budgets, silences_s, TIMEOUTS_S) for silences_s in (MIN_SILENCES_S, ()))
    curve = [
        CurvePoint(budget, *(tuned.wait_s if tuned else None for tuned in pair))
        for budget, *pair in zip(budgets, model, timeout, strict=True)
    ]
    scores, ends = np.array([(pause.shift[0], not pause.is_mid_turn) for pause in sweep.pauses]).T
    area = (
        None
        if ends.all()
        else estimate(lambda chosen: auc(scores[chosen], ends[chosen] > 0), np.zeros(len(ends), int))
    )
    now = as_configured(visits, sweep)
    turn_ends, site = TurnEnds(sweep.ends, sweep.holds, area, curve), Site(now.cut_offs, now.wait_s)
    return Report(
        visits.model, "unlabelled visits", visits.recordings, None, {}, turn_ends, None, None, site=site
    )
