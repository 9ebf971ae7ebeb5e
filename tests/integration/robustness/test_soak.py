# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Mixed operations over a bad network, while connections come and go. Every byte is checked."""
import time

import pytest
from network import Host, linked, sh
from stress import Stress

pytestmark = [pytest.mark.debug_kernel, pytest.mark.soak]

DAMAGE = "loss 1% corrupt 1% duplicate 1% delay 200us reorder 2%"


def test_mixed_operations_with_damage_and_churn(seed, amount):
    with linked(Host("a", 1), Host("b", 2), switch=True) as (a, b):
        sh("".join(f"tc -n switch qdisc add dev to_{name} root netem limit 5000 {DAMAGE}\n"
                   for name in "ab"))
        # Without a UDP checksum, only the ICRC stands between corruption and memory.
        a.set_segmentation("off")
        end = time.monotonic() + amount(3, 1800)
        with Stress("churn", a, b, seed, 17) as stress:
            while time.monotonic() < end or not b.counter("rx_icrc_encapsulated"):
                stress.await_traffic()
                # This queries QPs while they are being destroyed.
                sh("rdma resource show qp -dd; sleep 1")
            figures = stress.stop()
        print(figures, {name: a.counter(name) + b.counter(name)
                        for name in ("rx_packets", "rx_icrc_encapsulated", "out_of_sequence")})
        assert figures["failed"] == 0
        assert figures["bytes"] > 0 and figures["destroyed"] > 0
        assert a.counter("out_of_sequence") + b.counter("out_of_sequence") > 0
