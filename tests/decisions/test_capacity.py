import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import likeliest as lk


@given(st.integers(0, 10**6), st.integers(2, 6), st.booleans(), st.booleans())
def test_the_total_risk_is_that_of_the_best_assignment(seed, actions, ties, all_capped):
    random = np.random.default_rng(seed)
    rows = random.integers(1, 80)
    risks = random.normal(size=(rows, actions)) + random.normal(size=actions)
    risks = risks.round() if ties else risks
    caps = random.multinomial(rows + random.integers(3), random.dirichlet(np.ones(actions)))
    if not all_capped:
        caps[random.integers(actions, size=2)] = rows
    decided = lk.Decisions.of(risks, list(range(actions)), dict(enumerate(caps)))
    seats = risks.repeat(caps, axis=1)
    assert decided.risk.sum() == pytest.approx(seats[linear_sum_assignment(seats)].sum())
    assert (np.bincount(decided.choices, minlength=actions) <= caps).all()


def test_a_cap_goes_to_the_rows_that_gain_most_and_not_to_the_least_sure():
    loss = lk.Loss({"approve": {"good": 0, "bad": "amount"}, "refer": 30, "decline": 300})
    proba, loans = [[0.5, 0.5], [0.1, 0.9], [0.2, 0.8]], {"amount": [100, 9000, 1000]}
    table = loss.decide(proba, ["bad", "good"], loans, capacity={"refer": 1}).table()
    assert table.columns == ["action", "risk", "risk_approve", "risk_refer", "risk_decline"]
    assert table.rows() == [
        ("approve", 50, 50, 30, 300),
        ("refer", 30, 900, 30, 300),
        ("approve", 200, 200, 30, 300),
    ]


@pytest.mark.parametrize(
    ("capacity", "cause"),
    [
        ({"refr": 1}, "Did you mean 'refer'"),
        ({"refer": 0.5}, "whole number"),
        ({"refer": -1}, "whole number"),
        ({"refer": np.nan}, "whole number"),
        ({"refer": 1, "go": 1}, "3 rows to decide, but capacity for only 2"),
    ],
)
def test_an_impossible_capacity_is_refused(capacity, cause):
    with pytest.raises(ValueError, match=cause):
        lk.Loss({"go": 0, "refer": 1}).decide([[0.5, 0.5]] * 3, "ab", capacity=capacity)
