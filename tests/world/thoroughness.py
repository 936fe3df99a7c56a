"""`--thorough`: play the whole fault sweep and long runs of the state machines, not a sample."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import seed as seeded
from hypothesis.stateful import run_state_machine_as_test


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help=__doc__)


def pytest_generate_tests(metafunc):
    if "machine_seed" in metafunc.fixturenames:
        metafunc.parametrize("machine_seed", range(8 if metafunc.config.option.thorough else 1))


def play(new_machine, seed, config):
    chosen = settings(
        max_examples=25 if config.option.thorough else 8,
        stateful_step_count=40,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # shrinking would take minutes, and 40 steps can be read
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seeded(seed)(new_machine), settings=chosen)
