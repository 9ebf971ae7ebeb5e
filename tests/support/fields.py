# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Takes a RoCE frame apart into its named fields, down to those of the CM, and puts it together.

Every bit after the Ethernet header belongs to a field, but for the lengths and the checksums of
IP and RoCE, which follow from the rest.
"""
import struct

from wire import ETHERNET, PORT, Op, icrc

IPV4, ROCE_V1 = b"\x08\x00", b"\x89\x15"
UD_SEND, GRH_NEXT_BTH = 0x64, 0x1b
REQ, REP, RTU, DREQ, DREP = 0x10, 0x13, 0x14, 0x15, 0x16


def _layout(text):
    return [(name, int(bits)) for name, bits in (word.split(":") for word in text.split())]


IP_AND_UDP = _layout("""ip_version:8 dscp:6 ecn:2 _ip_length:16 ip_id:16 ip_flags:16 ttl:8
    protocol:8 _ip_checksum:16 source:32 destination:32 udp_source_port:16 udp_port:16
    _udp_length:16 udp_checksum:16""")
GRH = _layout("""grh_version:4 dscp:6 ecn:2 grh_flow_label:20 _grh_length:16 next_header:8 ttl:8
    source_prefix:96 source:32 destination_prefix:96 destination:32""")
BTH = _layout("""opcode:8 solicited:1 migrated:1 pad:2 version:4 pkey:16 congestion:8 qpn:24
    ack_request:1 bth_reserved:7 psn:24""")
RETH = _layout("address:64 rkey:32 length:32")
AETH = _layout("ack_kind:3 credits:5 msn:24")
DETH_AND_MAD = _layout("""qkey:32 source_qpn:32 mad_class_and_method:32 mad_status:32
    transaction:64 attribute:16 mad_modifier:48""")
EXTENSIONS = {Op.WRITE_FIRST: RETH, Op.WRITE_ONLY: RETH, Op.READ: RETH, Op.READ_ONLY: AETH,
              Op.ACK: AETH, UD_SEND: DETH_AND_MAD}
IDS = "local_id:32 remote_id:32"
# What follows these is the program's private data.
CM = {kind: _layout(text) for kind, text in {
    REQ: """local_id:32 vendor:32 service:64 guid:64 req_reserved:32 cm_qkey:32 local_qpn:24
        responder_resources:8 local_eecn:24 initiator_depth:8 remote_eecn:24 remote_cm_timeout:5
        transport:2 flow_control:1 starting_psn:24 local_cm_timeout:5 retry_count:3 cm_pkey:16
        path_mtu:4 rdc:1 rnr_retry_count:3 cm_retries:4 srq:1 extended_transport:3 lids:32
        local_gid:128 remote_gid:128 flow_label:20 path_reserved:6 packet_rate:6 traffic_class:8
        hop_limit:8 service_level:4 subnet_local:4 ack_timeout:5 timeout_reserved:3
        alternate_path:352 cma_version:16 cma_port:16 cma_source:128 cma_destination:128""",
    REP: f"""{IDS} cm_qkey:32 local_qpn:24 vendor_high:8 local_eecn:24 vendor_middle:8
        starting_psn:24 vendor_low:8 responder_resources:8 initiator_depth:8 target_ack_delay:5
        failover:2 flow_control:1 rnr_retry_count:3 srq:1 rep_reserved:4 guid:64""",
    RTU: IDS, DREQ: f"{IDS} remote_qpn:24 dreq_reserved:8", DREP: IDS}.items()}


def _take(layout, data, fields):
    left = sum(bits for _, bits in layout)
    size = left // 8
    value = int.from_bytes(data[:size], "big")
    for name, bits in layout:
        left -= bits
        if not name.startswith("_"):
            fields[name] = value >> left & (1 << bits) - 1
    return data[size:]


def _give(layout, fields):
    value = 0
    for name, bits in layout:
        value = value << bits | fields.get(name, 0)
    return value.to_bytes(sum(bits for _, bits in layout) // 8, "big")


def parse(frame):
    """Returns None unless it is RoCEv1, or RoCEv2 over IPv4. Its ICRC must be right."""
    fields, packet = {"is_v1": frame[12:14] == ROCE_V1}, frame[ETHERNET:]
    if not fields["is_v1"] and (frame[12:14], packet[9], packet[22:24]) != (
            IPV4, 17, PORT.to_bytes(2, "big")):
        return None
    assert icrc(packet, fields["is_v1"]) == packet[-4:]
    rest = _take(BTH, _take(GRH if fields["is_v1"] else IP_AND_UDP, packet[:-4], fields), fields)
    rest = _take(EXTENSIONS.get(fields["opcode"], []), rest, fields)
    rest = _take(CM.get(fields.get("attribute"), []), rest, fields)
    size = len(rest) - fields["pad"]
    return {**fields, "payload": rest[:size], "padding": rest[size:]}


def build(fields):
    """Returns the frame from its EtherType on. It may have been parsed as the other version."""
    transport = b"".join([
        *(_give(layout, fields) for layout in (BTH, EXTENSIONS.get(fields["opcode"], []),
                                               CM.get(fields.get("attribute"), []))),
        fields["payload"], fields["padding"], bytes(4)])
    if fields["is_v1"]:
        header = _give(GRH, {"grh_version": 6, "next_header": GRH_NEXT_BTH, "source_prefix": 0xffff,
                             "destination_prefix": 0xffff, "_grh_length": len(transport), **fields})
    else:
        fields = {"ip_version": 0x45, "protocol": 17, "udp_source_port": 49152, "udp_port": PORT,
                  "_ip_length": 28 + len(transport), "_udp_length": 8 + len(transport), **fields}
        total = sum(struct.unpack("!10H", _give(IP_AND_UDP, fields)[:20]))
        header = _give(IP_AND_UDP, {**fields, "_ip_checksum": 0xffff - (total % 0xffff or 0xffff)})
    packet = header + transport
    return (ROCE_V1 if fields["is_v1"] else IPV4) + packet[:-4] + icrc(packet, fields["is_v1"])
