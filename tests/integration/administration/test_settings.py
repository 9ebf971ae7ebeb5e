# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The files of /sys/class/infiniband/DEV/."""
import errno

import pytest

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
MILLION = 1000000
# The default, the least and the greatest.
NUMBERS = {
    "traffic_class": (0, 0, 255), "np_enable": (255, 0, 255), "rp_enable": (255, 0, 255),
    "np_cnp_dscp": (48, 0, 63), "np_cnp_prio": (6, 0, 7), "np_cnp_prio_mode": (0, 0, 1),
    "np_min_time_between_cnps": (4, 0, MILLION), "rp_dce_tcp_g": (992, 0, 1023),
    "rp_dce_tcp_rtt": ("auto", 1, MILLION), "rp_initial_alpha_value": (256, 0, 1024),
    "rp_rate_to_set_on_first_cnp": ("auto", 0, MILLION), "rp_gd": (11, 10, 11),
    "rp_min_dec_fac": (50, 0, 100), "rp_min_rate": (1, 1, MILLION), "rp_max_rate": (0, 0, MILLION),
    "rp_rate_reduce_monitor_period": ("auto", 0, MILLION), "rp_clamp_tgt_rate": (1, 0, 1),
    "rp_clamp_tgt_rate_ati": (1, 0, 1), "rp_time_reset": ("auto", 1, MILLION),
    "rp_byte_reset": ("auto", 0, 1 << 24), "rp_threshold": (1, 0, 31),
    "rp_ai_rate": ("auto", 0, MILLION), "rp_hai_rate": ("auto", 0, MILLION),
    "delay_target_us": ("auto", 10, MILLION), "strict_seed": (0, 0, 2**31 - 1),
}
JUNK = " ", "1x", "1 1", "1.0", "0x", "1\0002", str(2**32 - 1), str(2**32), "1" * 200


def refuses(path, text):
    before = path.read_text()
    with pytest.raises(OSError) as error:
        path.write_text(text)
    return error.value.errno == errno.EINVAL and path.read_text() == before


def reads_back(path, text):
    path.write_text(text)
    return path.read_text()


def test_numbers_keep_to_their_ranges(lone_host):
    for name, (default, least, greatest) in NUMBERS.items():
        path = lone_host[0].sysfs / name
        assert path.read_text() == f"{default}\n", name
        for text in str(least - 1), str(greatest + 1), *JUNK:
            assert refuses(path, text), (name, text)
        assert default == "auto" or refuses(path, "auto")
        for value in least, greatest, default:
            assert reads_back(path, str(value)) == f"{value}\n", name


@pytest.mark.parametrize("name, text, value", [
    ("traffic_class", "0x6a\n", "106"), ("traffic_class", " 0106\r\n", "106"),
    ("rp_time_reset", "AUTO\n", "auto"), ("trust", "PCP\n", "pcp"),
])
def test_a_value_may_be_spelt_in_other_ways(lone_host, settings, name, text, value):
    settings(lone_host[0], **{name: text})
    assert (lone_host[0].sysfs / name).read_text() == f"{value}\n"


@pytest.mark.parametrize("name, words", [("congestion_control", ["auto", "dcqcn", "delay"]),
                                         ("repath", ["on", "off"]), ("busy_poll", ["on", "off"]),
                                         ("strict", ["off", "on"]),
                                         ("nak_whole_messages", ["off", "on"])])
def test_a_choice_takes_only_its_words(lone_host, name, words):
    path = lone_host[0].sysfs / name
    assert path.read_text() == f"{words[0]}\n"
    assert all(refuses(path, text) for text in ("cubic", *JUNK))
    for word in reversed(words):
        assert reads_back(path, word) == f"{word}\n"


def test_dscp2prio_takes_one_entry_or_all(lone_host, settings):
    path = lone_host[0].sysfs / "dscp2prio"
    priorities = [str(dscp // 8) for dscp in range(64)]
    assert path.read_text().split() == priorities

    settings(lone_host[0], dscp2prio="26, 7\n")
    priorities[26] = "7"
    assert path.read_text().split() == priorities
    for text in "64,0", "0,8", "1,", ",1", "1,2,3", "1 " * 63, "1 " * 65, "1 " * 63 + "8", *JUNK:
        assert refuses(path, text), text
    assert reads_back(path, "2  " * 64).split() == ["2"] * 64
    assert refuses(lone_host[0].sysfs / "trust", "both")
