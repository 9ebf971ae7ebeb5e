# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Finds the connections in a capture of two adapters, and puts each one's packets in order.

A packet is the dictionary of fields.py.
"""
from fields import UD_SEND, parse
from wire import Op, captured

RESPONSES = Op.ACK, Op.READ_ONLY
NEAR = 1 << 12  # the PSNs of one QP in one capture are closer together than this
STREAM_MESSAGE = [Op.SEND_FIRST, Op.SEND_MIDDLE, Op.SEND_MIDDLE, Op.SEND_LAST]


def is_response(packet):
    return packet["opcode"] in RESPONSES


def is_request(packet):
    return packet["opcode"] not in (*RESPONSES, UD_SEND)


def _by_connection(packets):
    """A response's PSN shows which QP's requests it answers, and so which QPs are a pair."""
    def end(packet):
        return packet["destination"], packet["qpn"]

    if any(packet["opcode"] == UD_SEND for packet in packets):
        return [packets]
    psns = {end(packet): packet["psn"] for packet in packets if is_request(packet)}
    pairs = {frozenset([end(packet), other]) for packet in packets if is_response(packet)
             for other, psn in psns.items()
             if other[0] == packet["source"] and abs(psn - packet["psn"]) < NEAR}
    connections = [[packet for packet in packets if end(packet) in pair]
                   for pair in sorted(pairs, key=sorted)]
    assert sum(map(len, connections)) == len(packets)
    return connections


def _in_order(packets):
    """A sniffer may list a response before its request. It then goes just after the request."""
    def place(index, packet):
        asked = [at for at, other in enumerate(packets)
                 if is_response(packet) and is_request(other)
                 and (other["destination"], other["psn"]) == (packet["source"], packet["psn"])]
        return max([index, *asked]), is_response(packet)

    return [packet for _, packet in sorted(enumerate(packets), key=lambda each: place(*each))]


def _filled_in(packets):
    """Of a stream, the sniffer has kept about one frame in eight. This makes up the others, each
    like its neighbours and marked "made_up", so that the frames that were kept can be replayed.
    """
    whole = []
    for source in sorted({packet["source"] for packet in packets}):
        requests = {each["psn"]: each for each in packets
                    if each["source"] == source and is_request(each)}
        acks = {each["psn"]: each for each in packets
                if each["source"] != source and is_response(each)}
        edge = next(each for each in requests.values() if each["opcode"] != Op.SEND_MIDDLE)
        start, size = edge["psn"] - STREAM_MESSAGE.index(edge["opcode"]), len(STREAM_MESSAGE)
        lowest, highest = min([*requests, *acks]), max([*requests, *acks])
        back = next(each for each in packets if each["source"] != source)
        for psn in range(lowest - (lowest - start) % size,
                         highest + size - (highest - start) % size):
            opcode = STREAM_MESSAGE[(psn - start) % size]
            is_last = opcode == Op.SEND_LAST
            whole.append(requests.get(psn) or {**edge, "opcode": opcode, "psn": psn,
                                               "ack_request": int(is_last), "made_up": True})
            if psn in acks or whole[-1]["ack_request"]:
                whole.append(acks.get(psn) or {
                    **back, "opcode": Op.ACK, "psn": psn, "ack_request": 0, "ack_kind": 0,
                    "credits": 31, "msn": 0, "payload": b"", "made_up": True})
    return whole


def connections(name):
    packets = list(filter(None, map(parse, captured(name))))
    return [_filled_in(each) if "stream" in name else _in_order(each)
            for each in _by_connection(packets)]
