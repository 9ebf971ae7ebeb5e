/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What rove does only for the sake of other implementations. Nothing on the wire says what a peer
 * is, so each quirk applies to every peer, and none breaks the specification. The code tests the
 * name, so that a search finds all that a quirk costs, and setting it to false shows what it buys.
 */
#ifndef ROVE_PROTO_QUIRKS_H
#define ROVE_PROTO_QUIRKS_H

/* Of responders. */

/*
 * rxe follows an RNR NAK with a sequence NAK, for the packets behind the one that it refused.
 * That NAK shows no loss, and is ignored.
 */
#define ROVE_QUIRK_SEQUENCE_NAK_AFTER_RNR	true

/*
 * rxe begins a resumed READ with a MIDDLE response, where others begin it with FIRST. So once a
 * gap has been asked for again, a response with any opcode may be the answer.
 */
#define ROVE_QUIRK_READ_RESUMES_WITH_MIDDLE	true

/*
 * Some responders ignore a duplicate READ that asks for less than the rest of the first one. So if
 * a request for a gap goes unanswered through this many probes, the requester goes back N.
 */
#define ROVE_QUIRK_PROBES_FOR_READ_GAP		2

/* Of requesters that go back N. */

/*
 * Such a requester can lose its place if an ACK overtakes the packets that it is resending. So an
 * ACK jumps past held packets only if the packet that fills the hole has AckReq, as rove's own
 * repairs do. Otherwise the held packets are acknowledged when they come again.
 */
#define ROVE_QUIRK_ACK_MUST_NOT_OVERTAKE	true

/*
 * rxe stops its timer for good if a message is acknowledged while it is still resending that
 * message. So a duplicate that may be part of a go-back-N draws an ACK only if it has AckReq.
 */
#define ROVE_QUIRK_NO_ACK_WHILE_GOING_BACK	true

/*
 * Once rxe has gone back, it ignores every NAK until it has had an ACK. So the first duplicate
 * after a hole is acknowledged by itself.
 */
#define ROVE_QUIRK_NAK_NEEDS_EARLIER_ACK	true

/*
 * Such a requester waits for its whole timeout if the first response to a resumed READ is lost. So
 * that response is sent twice, and rove's own requester must not take the second for a sign that
 * it asked needlessly.
 */
#define ROVE_QUIRK_RESUMED_READ_BEGINS_TWICE	true

#endif /* ROVE_PROTO_QUIRKS_H */
