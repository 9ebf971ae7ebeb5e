# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Whole connections between two real adapters, with rove in the place of either one."""
import pytest
from captures import connections
from network import Host, linked
from replay import replay

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
CONNECTIONS = {"mlx-cm-send.pcap": 1, "mlx-cm-write.pcap": 1, "mlx-cm-read.pcap": 1,
               "mlx-nvme-discover.pcap": 1, "mlx-nvme-discover-2.pcap": 1, "mlx-nvme-io.pcap": 3,
               "mlx-send-stream.pcap": 16, "mlx-send-stream-v1-and-v2.pcap": 16}


def anything(theirs, ours):
    return True


# The fields that may differ, and how. Documentation/adapters.md gives the reason for each.
EXPLAINED = {
    # Each device or connection has its own.
    "guid": anything, "ip_id": anything, "CM psn": anything,
    "flow_label": lambda theirs, ours: theirs == 0,
    "udp_source_port": lambda theirs, ours: ours >= 0xc000,
    # Linux chooses these, and the adapters' hosts had other releases of it.
    "local_cm_timeout": lambda *values: values == (22, 20),
    "remote_cm_timeout": lambda *values: values == (22, 20),
    "ack_timeout": lambda theirs, ours: theirs == 19 and ours in (17, 19),
    "packet_rate": anything,
    # One adapter had been set to use DSCP 26, and one pair to use ECT(1).
    "dscp": lambda *values: values == (26, 0),
    "ecn": lambda *values: values == (1, 2),
    # These are rove's own ways.
    "CM ecn": lambda *values: values == (2, 0),
    "credits": lambda theirs, ours: ours == 31,
    "target_ack_delay": lambda *values: values == (16, 10),
    "udp_checksum": lambda theirs, ours: theirs == 0,
    "ack_request": anything,
}


@pytest.fixture(scope="module")
def hosts():
    with linked(Host("a", 1, roce=1), Host("b", 2, None, in_first_namespace=True)) as (a, b):
        a.split_trains()
        a.sh(f"ethtool -K {a.netdev} tx off")
        yield a, b


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("name", CONNECTIONS)
def test_rove_sends_what_the_adapter_sent(hosts, name, side):
    found = connections(name)
    assert len(found) == CONNECTIONS[name]
    for packets in found:
        address = sorted({packet["source"] for packet in packets})[side]
        assert {(field, *values) for field, pairs in replay(*hosts, packets, address).items()
                for values in pairs
                if field not in EXPLAINED or not EXPLAINED[field](*values)} == set()
