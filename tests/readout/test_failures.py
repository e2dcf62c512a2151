from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qiskit.primitives import PrimitiveJob, StatevectorSampler

from qrbf import measure
from qrbf.readout import failures


@pytest.fixture(autouse=True)
def _no_delays(monkeypatch):
    monkeypatch.setattr(failures, "RETRY_DELAYS_SECONDS", (0, 0, 0))


class MockSampler:
    """Takes one circuit of 100 shots a job. The dictionaries map a call's index to its error."""

    def __init__(self, submit_errors=(), result_errors=()):
        self.submit_errors, self.result_errors = dict(submit_errors), dict(result_errors)
        self.inner = StatevectorSampler(seed=np.random.default_rng(0))
        self.submit_count = self.result_count = 0

    def run(self, pubs, *, shots=None):
        if len(pubs) > 1 or shots > 100:
            raise ValueError("Too many circuits." if len(pubs) > 1 else "Too many shots.")
        self.submit_count += 1
        if error := self.submit_errors.get(self.submit_count - 1):
            raise error
        return self.create_job(lambda: self.fetch_result(pubs, shots))

    def create_job(self, fetch_result):
        return SimpleNamespace(result=fetch_result)

    def fetch_result(self, pubs, shots):
        self.result_count += 1
        if error := self.result_errors.get(self.result_count - 1):
            raise error
        return self.inner.run(pubs, shots=shots).result()


class MockLocalJobSampler(MockSampler):
    """Like BackendSamplerV2, whose job keeps the first error that it meets."""

    def create_job(self, fetch_result):
        job = PrimitiveJob(fetch_result)
        job._submit()
        return job


def wrap_error(cause):
    error = RuntimeError("The request for 2 circuits exceeded max retries.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    "message",
    [
        "The circuits do not match the target definition.",
        "Failed to execute 2 circuits with 1000 shots.",
        "The circuits exceed the maximum depth of 300.",
        "Quota exceeded: 50,000 shots this month.",
        "Too many requests for circuits.",
    ],
)
def test_an_error_that_states_no_exceeded_job_limit_is_not_resubmitted(qsvt, points, message):
    submissions = []

    def run(pubs, shots):
        submissions.append(shots)
        raise RuntimeError(message)

    with pytest.raises(RuntimeError, match=message):
        measure(qsvt, points, 1000, sampler=SimpleNamespace(run=run))
    assert submissions == [1000]


@pytest.mark.parametrize(
    ("message", "expected_unit"),
    [
        ("The number of circuits (400) exceeds the maximum (300).", failures.CIRCUITS),
        ("max_experiments is 100", failures.CIRCUITS),
        ("The number of shots exceeds the limit.", failures.SHOTS),
        ("shots must be between 1 and 10,000", failures.SHOTS),
        ("A job is limited to 10 million executions.", failures.EXECUTIONS),
    ],
)
def test_a_job_limit_is_recognized_with_its_unit(message, expected_unit):
    counts = {failures.CIRCUITS: 400, failures.SHOTS: 50_000, failures.EXECUTIONS: 20_000_000}
    error = ValueError(message)
    units = [unit for unit, count in counts.items() if failures.is_over_limit(error, unit, count)]
    assert units == [expected_unit]


@pytest.mark.parametrize(
    "error", [ConnectionResetError("while fetching circuits"), wrap_error(TimeoutError())]
)
@pytest.mark.parametrize(
    ("sampler_class", "failing_call", "expected_submissions"),
    [
        (MockSampler, "result_errors", 4),
        (MockSampler, "submit_errors", 6),
        (MockLocalJobSampler, "result_errors", 6),
    ],
)
def test_a_connection_error_repeats_only_the_failed_call(
    qsvt, points, error, sampler_class, failing_call, expected_submissions
):
    sampler = sampler_class(**{failing_call: {2: error, 3: error}})
    actual, expected = (measure(qsvt, points, 200, sampler=s) for s in (sampler, MockSampler()))
    assert_array_equal(actual.values, expected.values)
    assert sampler.submit_count == expected_submissions


@pytest.mark.parametrize("error_class", [ConnectionError, RuntimeError, KeyboardInterrupt])
def test_a_permanent_failure_carries_the_finished_jobs(qsvt, points, error_class):
    rows = np.tile(points[0], (3, 1))
    expected = measure(qsvt, rows, 200, sampler=MockSampler())
    sampler = MockSampler(result_errors={index: error_class() for index in range(3, 99)})
    with pytest.raises(error_class, match=r"partial_measurement.* 2 of 3 values") as raised:
        measure(qsvt, rows, 200, sampler=sampler)
    actual = raised.value.partial_measurement
    assert sampler.submit_count == 4
    assert (actual.values[0], actual.errors[0]) == (expected.values[0], expected.errors[0])
    assert actual.errors[1] == pytest.approx(2**0.5 * expected.errors[1], rel=0.1)
    assert np.isnan([actual.values[2], actual.errors[2]]).all()
