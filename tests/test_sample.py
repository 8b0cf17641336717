import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

from fracjax import InputError, Sample


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf, None, "long", pd.NA])
def test_a_bad_length_names_its_row(bad):
    with pytest.raises(InputError, match=r"row 2 .*length"):
        Sample([1, 2, bad, 4])


@pytest.mark.parametrize(
    "column",
    [
        {"censored": [0, np.nan, 1]},
        {"censored": [1, 2, 1]},
        {"censored": pd.array([True, None, False])},
        {"censored": np.ma.array([0, 1, 0], mask=[0, 1, 0])},
        {"censored": [0, "no", 1]},
        {"censored_ends": [0, 3, 1]},
        {"censored_ends": [0, 0.5, 1]},
        {"censored_ends": [0, 1, 1], "censored": [0, 0, 1]},
        {"weights": [1, -1, 1]},
    ],
)
def test_a_bad_flag_or_weight_names_its_row(column):
    with pytest.raises(InputError, match="row 1 "):
        Sample([1, 2, 3], **column)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length": []}, "1 to 10,000,000"),
        ({"length": np.broadcast_to(1.0, 10_000_001)}, "1 to 10,000,000"),
        ({"length": [[1, 2]]}, "shape"),
        ({"length": [1, 2], "censored": [0]}, "each of 2"),
        ({"length": [1, 2], "weights": [0, 0]}, "Every weight"),
    ],
)
def test_wrong_sizes_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Sample(**arguments)


def test_row_errors_cross_processes():
    with pytest.raises(InputError) as caught:
        Sample([1, 0])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_sample_is_frozen_and_leaves_its_input_alone():
    length = np.array([1.0, 2.0])
    sample = Sample(length)
    length[0] = 9
    assert sample.length[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        sample.length[0] = 3
    with pytest.raises(dataclasses.FrozenInstanceError):
        sample.length = length


def test_summary():
    sample = Sample([1, 4, 6, 9, 99], censored_ends=[0, 0, 1, 2, 0], weights=[2, 1, 1, 1, 0])
    assert sample.summary().to_dict() == {
        "count": 5,
        "censored": 2,
        "censored_fraction": 0.4,
        "shortest": 1,
        "longest": 9,
        "longest_complete": 4,
        "longest_censored": 9,
        "model_free_mean": 2 * 21 / 7,
    }
    assert "2 censored (40.0 %)" in repr(sample)
