# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The corpus of tests/programs/bugs/, between two of the lab's hosts."""
import shlex

import pytest
from rig import image

BUGS = image.BUILD / "rove-bugs"


@pytest.fixture(scope="module", autouse=True)
def corpus():
    image.make(str(BUGS.relative_to(image.TOP)))


def judging(*names):
    return shlex.join(["/usr/bin/python3", "-B", f"{image.TOP}/tests/support/bugs.py", str(BUGS),
                       *names])


def test_every_bug_is_found_and_no_correct_program_is_accused(lab):
    output = lab("--strict --virtual-time --seed 1 --timeout 900", judging()).stdout
    assert output.count("right bug ") >= 25 and "right lawful " in output
    assert "right litmus " in output


def test_the_same_seed_gives_the_same_outcomes(lab):
    def outcomes(seed):
        return lab(f"--strict --virtual-time --seed {seed}",
                   judging("writes_of_two_qps", "within_a_relaxed_write", "read_then_write",
                           "read_then_write_from_its_buffer", "atomic_against_the_cpu")).stdout

    assert outcomes(2) == outcomes(2) != outcomes(3)
