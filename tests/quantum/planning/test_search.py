import pytest

from qrbf.quantum.planning.search import find_min_feasible


def run_search(min_feasible, start, guess):
    evaluated = []

    def compute_error(value):
        evaluated.append(value)
        return 0.99 if value >= min_feasible else 1.01

    return find_min_feasible(compute_error, guess, start, (0, 1000), slack=0.03), evaluated


@pytest.mark.parametrize("min_feasible", [0, 7, 500, 995, 1000])
@pytest.mark.parametrize("start", [0, 520, 990])
def test_result_was_evaluated_and_is_within_slack(min_feasible, start):
    actual, evaluated = run_search(min_feasible, start, lambda value, error: value)
    assert actual in evaluated
    assert 0.97 * actual <= min_feasible <= actual


def test_steps_shorter_than_slack_are_extended():
    assert len(run_search(500, 503, lambda value, error: value - 1)[1]) == 2
