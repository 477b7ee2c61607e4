import pytest


@pytest.fixture
def condor(use_cluster):
    return use_cluster("htcondor")
