import pytest
from pytest import approx

import fracjax as fj


@pytest.mark.parametrize("model", ["weibull", "power_law"])
def test_a_batch_equals_single_fits(model, draw):
    sizes = [700, 6, 40, 3000, 12_000, 128, 300, 55, 90, 1500, 31]
    samples = [draw(size, size, with_ends=size % 2) for size in sizes]
    fits = fj.fit_many(iter(samples), model)
    assert len(fits) == len(sizes)
    for sample, batched in zip(samples, fits, strict=True):
        single = fj.fit(sample, model)
        assert batched.method == single.method
        assert batched.params == approx(single.params, rel=1e-9)
        assert batched.stderr == approx(single.stderr, rel=1e-5)


def test_a_failure_is_a_row_and_changes_no_other(draw):
    good = draw(80)
    fits = fj.fit_many({"good": good, "cut": fj.Sample([1, 2], [1, 1])}, "weibull")
    assert fits.n_failed == 1
    assert fits.table.converged.to_dict() == {"good": True, "cut": False}
    assert fits.table.loc["good", "scale"] == approx(fj.fit(good, "weibull").params["scale"])
    assert "1 failed" in repr(fits)
    with pytest.raises(fj.FitError, match=r"'cut'.*every length is censored"):
        fits["cut"]
