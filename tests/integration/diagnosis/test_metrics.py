# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What node_exporter and rovectl's own exporter show."""
import re
import subprocess
import urllib.request

import pytest
from network import Host, linked, run_load, sh
from programs import next_port, output_of, running, wait_for_listener
from tool import AS_NOBODY, run

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
MOVED = 20 * 65536


@pytest.fixture
def hosts():
    with linked(Host("a", 1, in_first_namespace=True), Host("b", 2)) as pair:
        yield pair


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=120) as reply:
        return reply.read().decode()


def sample(text, series):
    return float(re.search(f"^{re.escape(series)} (.*)$", text, re.MULTILINE)[1])


def test_node_exporter_shows_bytes_that_rise(hosts):
    a, b = hosts
    port = next_port()
    with running(a, ["prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}",
                     "--collector.disable-defaults", "--collector.infiniband"]) as exporter:
        wait_for_listener(a, exporter, port)
        before = scrape(port)
        run_load(a, b, op="write", size=65536, count=20)
        after = scrape(port)
    for series in ('node_infiniband_port_data_transmitted_bytes_total{device="rove_a",port="1"}',
                   'node_infiniband_port_data_received_bytes_total{device="rove_b",port="1"}'):
        assert sample(after, series) - sample(before, series) >= MOVED
    assert 'node_infiniband_info{board_id="rove",device="rove_a"' in after


def test_rovectl_exporter(hosts):
    a, b = hosts
    series = 'rove_tx_bytes_total{device="rove_a",netdev="a0"}'
    with running(a, [*AS_NOBODY.split(), "rovectl", "exporter"]) as exporter:
        wait_for_listener(a, exporter, 9791)
        assert sh("ss -Hltn sport = 9791").split()[3] == "127.0.0.1:9791"
        assert sample(scrape(9791), series) == 0
        run_load(a, b, op="write", size=65536, count=20)
        assert sample(scrape(9791), series) == a.counter("tx_bytes") >= MOVED

        sh(r"""rdma dev set rove_a name "$(printf 'q"\\\351')" """)
        text = scrape(9791)
        assert sample(text, 'rove_port_active{device="q\\"\\\\\ufffd",netdev="a0"}') == 1
        assert 'device="rove_b"' not in text
        subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)

        assert "the port is taken" in run(a, "exporter", "--listen", "9791", status=1)
        exporter.terminate()
        output_of(exporter)
    assert "--listen takes" in run(a, "exporter", "--listen", "127.0.0.1", status=1)
