import subprocess
import sys

CHECK = """
from echowatch.dsp import spectral_prior
from echowatch.monitor import ghosts, sizing, strain
from echowatch.monitor.warm_up import warm_up

warm_up()
for kernel in (spectral_prior._rescore, strain.temper, ghosts.strongest_new, sizing._advance):
    assert kernel.signatures, kernel
"""


def test_kernels_that_a_channel_seldom_needs_are_ready_before_its_first_reading():
    subprocess.run([sys.executable, "-c", CHECK], check=True, timeout=200)
