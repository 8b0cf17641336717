import numpy as np
import pytest
from pytest import approx

import fracjax as fj
from fracjax.orientation import normal


def only(model):
    (found,) = model.sets.values()
    return found


def test_the_mean_radius_and_p32_are_unbiased(cut_discs):
    ratios, covered = [], []
    for seed in range(30):
        network, p32 = cut_discs(seed)
        found = only(fj.dfn_model(network, (90, 60, 50), models="lognormal"))
        ratios.append([found.radii.mean / np.exp(0.125), found.p32 / p32])
        covered.append(found.p32_interval()[0] < p32 < found.p32_interval()[1])
    assert np.mean(ratios, axis=0) == approx([1, 1], abs=0.02)
    assert sum(covered) >= 26


def test_the_table_holds_the_truth_within_its_limits(model):
    row = model.table.iloc[0]
    assert row.mean_radius_low < np.exp(0.125) < row.mean_radius_high < 1.2 * row.mean_radius_low
    assert "flat discs" in str(model)


def test_the_loop_closes_on_true_discs(model):
    table = model.check().table
    assert table.within.all()
    assert table.simulated.tolist() == approx(table.observed.tolist(), rel=0.05)


def test_a_realisation_has_the_models_p32_and_poles(model):
    table, box = model.draw(40).table, model.box(40)
    inside = table[
        ((table[["x", "y", "z"]] > box[0]) & (table[["x", "y", "z"]] < box[1])).all(axis=1)
    ]
    assert inside["area"].sum() / 40**3 == approx(only(model).p32, rel=0.04)
    row = fj.find_sets(inside[["dip_direction", "dip"]][:2000], 1).table.loc[1]
    assert (row.dip_direction, row.dip, row.fisher_kappa) == approx((90, 60, 50), rel=0.06)


def test_a_clouds_set_is_matched_by_its_traces(model):
    rng = np.random.default_rng(0)
    poles = np.repeat(normal(np.array([90, 0]), np.array([60, 85])), 50, axis=0)
    sets = fj.find_sets(poles + rng.normal(0, 0.1, poles.shape))
    found = only(fj.dfn_model(model.network, sets, models="lognormal"))
    assert found.poles[:2] == approx((90, 60), abs=3)
    assert found.p32_error > only(model).p32_error


@pytest.mark.parametrize(
    ("dips", "words"),
    [(None, "no dips"), ((0, 60), "not the strike"), (5, "within 10°"), ({"b": 60}, "'b'")],
)
def test_impossible_dips_are_refused(model, dips, words):
    with pytest.raises(fj.InputError, match=words):
        fj.dfn_model(model.network, dips)


def test_a_map_with_no_trace_in_a_set_is_refused(model):
    with pytest.raises(fj.InputError, match="No trace is in a set"):
        fj.dfn_model(model.network.with_sets({"east": (89.9, 90)}), 60)
