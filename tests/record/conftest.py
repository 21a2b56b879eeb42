import pytest
from support.programs import compile_program
from support.recording import ENDLESS
from support.tools import unavailable

from reperf.record.refusals import blanket_refusal


@pytest.fixture(scope="session")
def can_record():
    if cause := blanket_refusal():
        unavailable(cause)


@pytest.fixture(scope="session")
def three_calls(tmp_path_factory, can_record):
    return compile_program(tmp_path_factory.mktemp("program") / "three-calls")


@pytest.fixture(scope="session")
def endless(tmp_path_factory, can_record):
    return compile_program(tmp_path_factory.mktemp("program") / "endless", ENDLESS)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"
