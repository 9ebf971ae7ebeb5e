# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Puts rove in the place of one of the two adapters of a captured connection.

The other adapter's frames are sent to rove as they were captured. On rove's side, a program makes
the calls that the first adapter's program must have made. Each frame that rove then sends is
compared, field by field, with the frame that the adapter sent at that point.

Only what each end chooses for itself is translated: its QP number, the first PSN that it expects,
its communication and transaction IDs, and the key and address of its memory.
"""
import contextlib
import ipaddress
import socket
from collections import defaultdict

import pyverbs.cm_enums as cm
import pyverbs.enums as e
from captures import is_request, is_response
from endpoint import Endpoint
from fields import DREP, DREQ, REP, REQ, RTU, UD_SEND, build, parse
from pyverbs.cmid import CMID, AddrInfo, CMEvent, CMEventChannel, ConnParam
from wire import Op, Tap

SLOT = 8192  # holds any captured message
DEPTH = 256
PSNS = 1 << 24
SENDS = Op.SEND_FIRST, Op.SEND_ONLY
WRITES = Op.WRITE_FIRST, Op.WRITE_ONLY
ENDS = Op.SEND_LAST, Op.SEND_ONLY, Op.WRITE_LAST, Op.WRITE_ONLY, Op.READ


def _text(address):
    return str(ipaddress.IPv4Address(address))


def _identity(packet):
    if packet["opcode"] == UD_SEND:
        return "CM", packet["attribute"]
    return "response" if is_response(packet) else "request", packet["psn"]


class Connector:
    """The rdma_cm calls of rove's program. Each uses the parameters of the captured message."""

    def __init__(self, end, undo):
        self.end, self.undo = end, undo
        self.channel = undo.enter_context(contextlib.closing(CMEventChannel()))
        self.id = undo.enter_context(contextlib.closing(CMID(creator=self.channel)))

    def expect(self, kind, then=lambda event: None):
        event = CMEvent(self.channel)
        assert event.event_type == kind, event.event_str()
        then(event)
        event.ack_cm_event()

    def move_qp(self, *states):
        for state in states:
            self.end.qp.modify(*self.id.init_qp_attr(state))

    def parameters(self, message):
        private = message["payload"].rstrip(b"\0")
        parameters = ConnParam(message["responder_resources"], message["initiator_depth"],
                               message["flow_control"], message.get("retry_count", 0),
                               message["rnr_retry_count"], message["srq"], self.end.qpn,
                               len(private))
        if private:
            parameters.set_private_data(private)
        return parameters

    def listen(self, request):
        port = request["service"] & 0xffff
        self.id.bind_addr(AddrInfo(src=self.end.address, src_service=str(port),
                                   port_space=cm.RDMA_PS_TCP, flags=cm.RAI_PASSIVE))
        self.id.listen()

    def connect(self, request):
        self.id.resolve_addr(AddrInfo(
            src=self.end.address, src_service=str(request["cma_port"]),
            dst=_text(request["destination"]), dst_service=str(request["service"] & 0xffff),
            port_space=cm.RDMA_PS_TCP))
        self.expect(cm.RDMA_CM_EVENT_ADDR_RESOLVED)
        self.id.resolve_route()
        self.expect(cm.RDMA_CM_EVENT_ROUTE_RESOLVED)
        self.move_qp(e.IBV_QPS_INIT)
        self.id.connect(self.parameters(request))

    def accept(self, reply):
        def adopt(event):
            self.id = self.undo.enter_context(
                contextlib.closing(CMID(creator=event, listen_id=self.id)))

        self.expect(cm.RDMA_CM_EVENT_CONNECT_REQUEST, adopt)
        self.move_qp(e.IBV_QPS_INIT, e.IBV_QPS_RTR, e.IBV_QPS_RTS)
        self.id.accept(self.parameters(reply))

    def establish(self, ready):
        self.expect(cm.RDMA_CM_EVENT_CONNECT_RESPONSE)
        self.move_qp(e.IBV_QPS_INIT, e.IBV_QPS_RTR, e.IBV_QPS_RTS)
        self.id.establish()

    def disconnect(self, message):
        if message["attribute"] == DREP:
            self.expect(cm.RDMA_CM_EVENT_DISCONNECTED)
        self.id.disconnect()

    def send(self, message):
        {REQ: self.connect, REP: self.accept, RTU: self.establish, DREQ: self.disconnect,
         DREP: self.disconnect}[message["attribute"]](message)


class Replay:
    def __init__(self, host, far, packets, address, undo):
        """`address` is that of the adapter whose place rove takes."""
        self.host, self.far, self.packets, self.address = host, far, packets, address
        self.ours = [each for each in packets if each["source"] == address]
        self.theirs = [each for each in packets if each["source"] != address]
        self.is_v1 = self.ours[0]["is_v1"]
        self.tap = undo.enter_context(Tap(far.netdev))
        self.sent = {}  # by rove, under their identities
        self.renamed = defaultdict(dict)  # for each kind of number, from the adapter's to rove's
        self.psn_shift, self.msn_shift = 0, None
        self.differences = defaultdict(set)  # for each field, the adapter's and rove's values
        self.sends, self.receives = [], []  # what each completion is to leave in memory
        self.slots = iter(range(0, 2 * DEPTH * SLOT, SLOT))

        peer = _text(self.theirs[0]["source"])
        host.sh(f"ip address add {_text(address)}/24 dev {host.netdev}\n"
                f"ip neighbour replace {peer} lladdr {far.mac} dev {host.netdev}")
        undo.callback(host.sh, f"ip address delete {_text(address)}/24 dev {host.netdev}")
        undo.enter_context(host.entered())
        host.roce = 1 if self.is_v1 else 2
        self.end = undo.enter_context(contextlib.closing(
            Endpoint(host, size=2 * DEPTH * SLOT, depth=DEPTH, address=_text(address))))
        if packets[0]["opcode"] == UD_SEND:
            self.connector = Connector(self.end, undo)
            if packets[0]["source"] != address:
                self.connector.listen(packets[0])
        else:
            self.connect_by_hand(peer)

    def connect_by_hand(self, peer):
        """For a connection that is older than the capture."""
        def first_psn(packets):
            return next(each["psn"] for each in packets if is_request(each))

        model = self.ours[0]
        self.renamed["qpn"][self.theirs[0]["qpn"]] = self.end.qpn
        self.end.to_init()
        self.end.to_rtr(peer, model["qpn"], first_psn(self.theirs), hop_limit=model["ttl"],
                        traffic_class=model["dscp"] << 2 | model["ecn"])
        self.end.modify(qp_state=e.IBV_QPS_RTS, sq_psn=first_psn(self.ours), timeout=20,
                        retry_cnt=7, rnr_retry=7, max_rd_atomic=1)

    def message(self, first):
        """The bytes of the SEND or WRITE that begins with this packet, or that the READ gets."""
        kind, psn = _identity(first)
        if first["opcode"] == Op.READ:
            return next(each["payload"] for each in self.packets
                        if _identity(each) == ("response", psn))
        rest = [each for each in self.packets if each["source"] == first["source"]
                and is_request(each) and each["psn"] >= psn]
        size = 1 + next(index for index, each in enumerate(rest) if each["opcode"] in ENDS)
        return b"".join(each["payload"] for each in rest[:size])

    def translated(self, packet):
        """With rove's own numbers in place of those of the adapter that it stands in for."""
        new, is_ours = dict(packet), packet["source"] == self.address
        kinds = ({"local_id": "id", "local_qpn": "qpn"} if is_ours else
                 {"remote_id": "id", "remote_qpn": "qpn", "qpn": "qpn"})
        for name, kind in {**kinds, "transaction": "transaction"}.items():
            if name in packet:
                new[name] = self.renamed[kind].get(packet[name], packet[name])
        if is_response(packet) if is_ours else is_request(packet):
            new["psn"] = (packet["psn"] + self.psn_shift) % PSNS
        return new

    def play(self, packet):
        """Sends a packet of the other adapter, once rove's program is ready for it."""
        new = {**self.translated(packet), "is_v1": self.is_v1}
        if packet["opcode"] in (*SENDS, *WRITES, Op.READ):
            offset, data = next(self.slots), self.message(packet)
            self.receives.append((offset, data))
            if packet["opcode"] in SENDS:
                self.end.post_recv([self.end.sge(offset, SLOT)], wr_id=len(data))
            else:
                new["rkey"], new["address"] = self.end.target(offset)
            if packet["opcode"] == Op.READ:
                self.end.write(offset, data)
        self.tap.socket.send(bytes.fromhex((self.host.mac + self.far.mac).replace(":", ""))
                             + build(new))
        if packet.get("attribute") == RTU:
            self.connector.expect(cm.RDMA_CM_EVENT_ESTABLISHED)

    def cause(self, packet):
        """Has rove's program make the call that began this packet's message."""
        if packet["opcode"] == UD_SEND:
            self.connector.send(packet)
        elif packet["opcode"] in (*SENDS, *WRITES, Op.READ):
            offset, data = next(self.slots), self.message(packet)
            opcode = (e.IBV_WR_SEND if packet["opcode"] in SENDS else
                      e.IBV_WR_RDMA_WRITE if packet["opcode"] in WRITES else e.IBV_WR_RDMA_READ)
            if opcode != e.IBV_WR_RDMA_READ:
                self.end.write(offset, data)
            self.sends.append((offset, data))
            self.end.post(opcode, [self.end.sge(offset, len(data))],
                          (packet["rkey"], packet["address"]) if "rkey" in packet else None)

    def await_frame(self, identity):
        """rove may repeat a packet while this script is slow to answer it; the first counts."""
        self.tap.socket.settimeout(20)
        while identity not in self.sent:
            frame, (_, _, direction, _, _) = self.tap.socket.recvfrom(2048)
            if direction != socket.PACKET_OUTGOING and (packet := parse(frame)):
                self.sent.setdefault(_identity(packet), packet)
        return self.sent[identity]

    def compare(self, packet):
        got = self.await_frame(_identity(self.translated(packet)))
        if packet.get("made_up"):
            return
        if packet.get("attribute") in (REQ, REP):
            self.renamed["id"][packet["local_id"]] = got["local_id"]
            self.renamed["qpn"][packet["local_qpn"]] = self.end.qpn
            self.psn_shift = got["starting_psn"] - packet["starting_psn"]
            packet = {**packet, "starting_psn": got["starting_psn"]}
        if packet.get("attribute") in (REQ, DREQ):
            self.renamed["transaction"][packet["transaction"]] = got["transaction"]
        if "msn" in packet:
            # A connection that is older than the capture has counted messages before it.
            if self.msn_shift is None:
                self.msn_shift = 0 if hasattr(self, "connector") else got["msn"] - packet["msn"]
            packet = {**packet, "msn": packet["msn"] + self.msn_shift}
        wanted = self.translated(packet)
        for name in wanted.keys() | got.keys():
            if wanted.get(name) != got.get(name):
                kind = "CM " if packet["opcode"] == UD_SEND and name in ("psn", "ecn") else ""
                self.differences[kind + name].add((wanted.get(name), got.get(name)))

    def check_completions(self):
        """Every request has succeeded, and every message has left the right bytes in memory."""
        lengths = [len(self.message(each)) for each in self.theirs if each["opcode"] in SENDS]
        completions = [self.end.completion() for _ in range(len(self.sends) + len(lengths))]
        assert [each.byte_len for each in completions if each.opcode & e.IBV_WC_RECV] == lengths
        for offset, data in self.sends + self.receives:
            assert self.end.read(offset, len(data)) == data

    def run(self):
        waiting = {_identity(each): each for each in self.ours if is_response(each)}
        for packet in self.packets:
            if packet["source"] != self.address:
                self.play(packet)
                # At once, or rove might answer this request and the next with a single ACK.
                if is_request(packet) and ("response", packet["psn"]) in waiting:
                    self.compare(waiting["response", packet["psn"]])
            elif not is_response(packet):
                self.cause(packet)
                self.compare(packet)
        self.check_completions()
        while packet := self.tap.next(timeout=0.01):
            self.sent.setdefault(_identity(parse(packet.raw)), None)
        assert self.sent.keys() == {_identity(self.translated(each)) for each in self.ours}, (
            "rove has sent a packet that the adapter did not")
        return self.differences


def replay(host, far, packets, address):
    """Returns the fields in which rove's frames differ, each with pairs of the two values."""
    with contextlib.ExitStack() as undo:
        return Replay(host, far, packets, address, undo).run()
