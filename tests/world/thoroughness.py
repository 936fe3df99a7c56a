"""`--thorough`: play the whole fault sweep and long runs of the state machines, not a sample."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import seed as seeded
from hypothesis.stateful import run_state_machine_as_test


# The module's docstring is the option's help text. The fault sweep and the state machines are the
# tests in tests/promises/.
def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help=__doc__)


def pytest_generate_tests(metafunc):
    """Run each test that takes `machine_seed` with one seed, or with eight under `--thorough`."""
    if "machine_seed" in metafunc.fixturenames:
        metafunc.parametrize("machine_seed", range(8 if metafunc.config.option.thorough else 1))


def play(new_machine, seed, config):
    """Run the Hypothesis state machine that `new_machine` makes, with this random seed."""
    run_settings = settings(
        max_examples=25 if config.option.thorough else 8,
        stateful_step_count=40,
        database=None,
        deadline=None,
        # A failure is not shrunk. That would take minutes, and 40 steps are few enough to read.
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seeded(seed)(new_machine), settings=run_settings)
