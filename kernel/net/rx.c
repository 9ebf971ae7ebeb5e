// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Walks the packets of a received skb, parses each and checks its ICRC, and hands them to the
 * transport. rx.h has the interface.
 */
#include "compat/compiler.h"
#include "net/rx.h"

static rove_rx_handler *rx_handler __read_mostly;
static rove_rx_stray_handler *rx_stray_handler __read_mostly;

/* Call before any endpoint is opened. */
void rove_rx_set_handlers(rove_rx_handler *handler, rove_rx_stray_handler *stray_handler)
{
	rx_handler = handler;
	rx_stray_handler = stray_handler;
}

static void rx_find_piece(struct rove_rx *rx, u32 offset)
{
	while (offset < rx->block_start) {
		rx->piece--;
		rx->block = rx->piece[-1].iov_base;
		rx->block_end = rx->block_start;
		rx->block_start -= rx->piece[-1].iov_len;
	}
	for (; offset >= rx->block_end; rx->piece++) {
		rx->block = rx->piece->iov_base;
		rx->block_start = rx->block_end;
		rx->block_end += rx->piece->iov_len;
	}
}

/* Return: the bytes at @offset, with *@len cut to what is contiguous; 0 if none are. */
static const u8 *rx_bytes_at(struct rove_rx *rx, u32 offset, u32 *len)
{
	if (rx->pieces)
		rx_find_piece(rx, offset);
	if (offset < rx->block_start) {
		skb_abort_seq_read(&rx->seq);
		skb_prepare_seq_read(rx->skb, 0, rx->skb->len, &rx->seq);
		rx->block_end = 0;
	}
	if (offset >= rx->block_end) {
		rx->block_start = offset;
		rx->block_end = offset + skb_seq_read(offset, &rx->block, &rx->seq);
	}
	*len = min(*len, rx->block_end - offset);
	return rx->block + (offset - rx->block_start);
}

/* Copies a range to @dst or, if that is NULL, adds it to the CRC. */
bool rove_rx_consume_pieces(struct rove_rx *rx, u32 offset, u32 len, void *dst)
{
	u32 done, piece;

	for (done = 0; done < len; done += piece) {
		const u8 *bytes;

		piece = len - done;
		bytes = rx_bytes_at(rx, offset + done, &piece);
		if (unlikely(!piece))
			return false;
		if (dst)
			rove_crc32_move(&rx->crc, dst + done, bytes, piece);
		else
			rove_crc32_update(&rx->crc, bytes, piece);
	}
	return true;
}

/* The packets usually begin in the head or, if that has only IP and UDP, in the first fragment. */
static __always_inline void rx_begin_skb(struct rove_rx *rx, struct sk_buff *skb)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;

	rx->skb = skb;
	rx->len = skb->len;
	rx->segment_len = skb->len;
	rx->next = rove_frame_bth_offset(skb);
	rx->index = -1;
	rx->block = skb->data;
	rx->block_start = 0;
	rx->block_end = skb_headlen(skb);
	if (rx->block_end <= rx->next && skb_shinfo(skb)->nr_frags && skb_frag_address_safe(frag)) {
		rx->block = skb_frag_address(frag);
		rx->block_start = rx->block_end;
		rx->block_end += skb_frag_size(frag);
	}
	skb_prepare_seq_read(skb, 0, skb->len, &rx->seq);
}

void rove_rx_next_frame(struct rove_rx *rx)
{
	skb_abort_seq_read(&rx->seq);
	rx_begin_skb(rx, rx->skb->next);
}

static u16 rx_ip_id(const struct rove_rx *rx)
{
	return rove_frame_ip_id(rx->skb) + rx->index * rx->ip_id_step;
}

static __always_inline bool rx_icrc_ok(struct rove_rx *rx, u32 header_len)
{
	u32 len = rx->next - ROVE_ICRC_LEN - rx->payload;
	__le32 icrc;

	rove_icrc_start(&rx->crc, &rx->headers, header_len, rx->wire_len, rx_ip_id(rx));
	if (likely(rove_rx_in_block(rx, rx->payload, len + ROVE_ICRC_LEN))) {
		const u8 *payload = rove_rx_at(rx, rx->payload);

		rove_crc32_update(&rx->crc, payload, len);
		memcpy(&icrc, payload + len, sizeof(icrc));
	} else if (!rove_rx_consume_pieces(rx, rx->payload, len, NULL) ||
		   !rove_rx_consume_pieces(rx, rx->payload + len, sizeof(icrc), &icrc)) {
		return false;
	}
	return icrc == rove_icrc_finish(rx->crc.value);
}

/* GRO merges packets whose IP IDs count up or are all alike, and does not say which it was. */
static noinline bool rx_icrc_ok_with_other_id(struct rove_rx *rx, u32 header_len)
{
	if (!rx->index || !rx->headers.is_ipv4)
		return false;

	rx->ip_id_step ^= 1;
	if (rx_icrc_ok(rx, header_len))
		return true;
	rx->ip_id_step ^= 1;
	return false;
}

/* Parses the packet at @start. Return: ROVE_RX_PACKETS if it is good, or else an error counter. */
static enum rove_counter rx_check_packet(struct rove_rx *rx, u32 start, struct rove_packet *pkt)
{
	const u32 longest = sizeof(rx->headers.transport);
	__be32 *header = rx->headers.transport;

	/*
	 * The headers are copied once for both parsing and the ICRC, as a fragment may be a page
	 * that a user can change.
	 */
	if (likely(rove_rx_in_block(rx, start, longest)))
		memcpy(header, rove_rx_at(rx, start), longest);
	else if (!rove_rx_consume_pieces(rx, start, min(rx->wire_len, longest), header))
		return ROVE_RX_MALFORMED;
	if (unlikely(!rove_packet_parse(pkt, header, rx->wire_len)))
		return ROVE_RX_MALFORMED;

	rx->payload = start + pkt->header_len;
	if (unlikely(rx->pieces) || likely(rx_icrc_ok(rx, pkt->header_len)) ||
	    rx_icrc_ok_with_other_id(rx, pkt->header_len))
		return ROVE_RX_PACKETS;
	return ROVE_RX_ICRC_ERRORS;
}

static noinline void rx_refuse(const struct rove_gid *gid, const struct in6_addr *remote,
			       enum rove_counter counter, u32 wire_len)
{
	const struct rove_owner nobody = { .port = gid->port, .peer = remote };

	rove_count(nobody.port, counter);
	if (counter == ROVE_RX_MALFORMED)
		rove_why(&nobody, ROVE_ERR_MALFORMED,
			 "a packet from {peer} has a length, version, opcode or IP option that RoCE does not allow");
	else
		rove_why(&nobody, ROVE_ERR_ICRC,
			 "a packet of %u bytes from {peer} has a wrong ICRC", wire_len);
}

/* Finds the next good packet, and counts the others. Return: false at the end. */
bool rove_rx_find_next(struct rove_rx *rx, struct rove_packet *pkt)
{
	u32 wire_len;

	while ((wire_len = rove_rx_next_len(rx))) {
		u32 start = rx->next;
		enum rove_counter result;

		rove_rx_clear_run(rx);
		rx->wire_len = wire_len;
		rx->next += wire_len;
		rx->index++;
		result = rx_check_packet(rx, start, pkt);
		if (likely(result == ROVE_RX_PACKETS))
			return true;
		rx_refuse(rx->gid, &rx->remote, result, wire_len);
	}
	return false;
}

/* Return: the packet of a single frame, if it has @len bytes and they are in one piece. */
static const u8 *rx_packet_of_frame(const struct sk_buff *skb, u32 len)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;
	u32 offset = rove_frame_bth_offset(skb);

	if (skb->len - offset != len)
		return NULL;
	if (!skb_is_nonlinear(skb))
		return skb->data + offset;
	return skb_shinfo(skb)->nr_frags && skb_frag_size(frag) == len &&
	       skb_headlen(skb) == offset ? skb_frag_address_safe(frag) : NULL;
}

/* Return: the next packet, if it has the length of one in the run and is in one piece. */
static __always_inline const u8 *rx_peek(struct rove_rx *rx)
{
	u32 wire_len = rove_run_wire_len(rx->run.template.mtu);
	u32 wanted = unlikely(rx->pieces) ? ROVE_BTH_LEN : wire_len, len = wanted;
	const struct sk_buff *frame = rx->skb->next;
	const u8 *packet;

	if (rx->next == rx->len && frame) {
		rove_run_set_ip_id(&rx->run.template, rove_frame_ip_id(frame));
		return rx_packet_of_frame(frame, wire_len);
	}
	if (min(rx->segment_len, rx->len - rx->next) != wire_len)
		return NULL;
	if (unlikely(rx->pieces))
		rx_find_piece(rx, rx->next);
	if (likely(rove_rx_in_block(rx, rx->next, len)))
		return rove_rx_at(rx, rx->next);
	packet = rx_bytes_at(rx, rx->next, &len);
	return len == wanted ? packet : NULL;
}

/* Sees whether the next packet fits the template, and if so begins its ICRC. */
static __always_inline void rx_look_ahead(struct rove_rx *rx)
{
	struct rove_rx_run *run = &rx->run;
	const __be32 *wanted = run->template.bth;
	__be32 bth[ARRAY_SIZE(run->template.bth)];
	const u8 *packet = run->packets * run->template.mtu < run->bytes ? rx_peek(rx) : NULL;

	run->placed = 0;
	run->ahead = NULL;
	if (!packet)
		return;
	memcpy(bth, packet, sizeof(bth));
	if (bth[0] != wanted[0] || (bth[1] & ~ROVE_BTH_VARIANT) != wanted[1] ||
	    (bth[2] & ~ROVE_BTH_ACK_REQUEST) != wanted[2])
		return;
	run->ahead = packet + ROVE_BTH_LEN;
	run->ahead_wants_ack = bth[2] & ROVE_BTH_ACK_REQUEST;
	rx->crc.value = run->template.crc ^ (run->ahead_wants_ack ? rove_run_terms.ack_request : 0);
}

void rove_rx_begin_run(struct rove_rx *rx, const struct rove_packet *pkt, u32 most)
{
	struct rove_run *template = &rx->run.template;
	u32 mtu = pkt->payload_len;

	rove_run_init(template, rx->headers.transport, mtu);
	/* Each MIDDLE opcode comes just after its FIRST. */
	if (pkt->traits & ROVE_IS_FIRST)
		be32_add_cpu(&template->bth[0], 1 << 24);
	template->ip_id_counts = false;
	if (likely(!rx->pieces)) {
		template->ip_id = rx_ip_id(rx);
		template->ip_id_counts = rx->ip_id_step && rx->headers.is_ipv4;
		memcpy(rx->headers.transport, template->bth, ROVE_BTH_LEN);
		rove_icrc_start(&rx->crc, &rx->headers, ROVE_BTH_LEN, rove_run_wire_len(mtu),
				template->ip_id);
	}
	template->crc = rx->crc.value;
	rove_run_next(template);

	rx->run.payload = rove_rx_take(rx, mtu);
	rx->run.bytes = mtu * min_t(u32, most, rx->skb->next ? NAPI_POLL_WEIGHT :
				    (rx->len - rx->next) / rove_run_wire_len(mtu));
	rx_look_ahead(rx);
	if (rx->run.ahead)
		return;
	rx->run.bytes = 0;
	rove_rx_rewind(rx, pkt);
}

/*
 * Makes the next packet of the run the current one. Return: false if there is none, or it is
 * damaged.
 */
static __always_inline bool rx_continue_run(struct rove_rx *rx)
{
	struct rove_rx_run *run = &rx->run;
	__le32 icrc = rove_icrc_finish(rx->crc.value);

	if (!run->ahead ||
	    (likely(!rx->pieces) && memcmp(run->ahead + run->template.mtu, &icrc, sizeof(icrc))))
		return false;
	rx->wire_len = rove_rx_next_len(rx);
	rx->payload = rx->next + ROVE_BTH_LEN;
	rx->next += rx->wire_len;
	rx->index++;

	run->packets++;
	run->wants_ack |= run->ahead_wants_ack;
	run->payload = run->ahead;
	if (unlikely(rx->pieces)) {
		rx_find_piece(rx, rx->payload);
		run->payload = rove_rx_take(rx, run->template.mtu);
	}
	rove_run_next(&run->template);
	rx_look_ahead(rx);
	return true;
}

/* As rove_rx_read(), but goes on into the run, and stops at its end. */
void rove_rx_read_run(struct rove_rx *rx, void *dst, u32 len)
{
	struct rove_rx_run *run = &rx->run;
	u32 done, piece;

	for (done = 0; done < len; done += piece, run->placed += piece) {
		const u8 *unchecked;

		if (run->placed == run->template.mtu && !rx_continue_run(rx))
			break;
		piece = min(len - done, run->template.mtu - run->placed);
		unchecked = run->ahead && likely(!rx->pieces) ? run->ahead + run->placed : NULL;
		if (likely(run->payload && unchecked)) {
			rove_crc32_beside(&rx->crc, unchecked, piece, dst + done,
					  run->payload + run->placed);
			continue;
		}
		if (run->payload)
			rove_crc32_move(&rx->crc, dst + done, run->payload + run->placed, piece);
		else
			rove_rx_read(rx, dst + done, piece);
		if (unchecked)
			rove_crc32_update(&rx->crc, unchecked, piece);
	}
}

/* A packet that has been placed only in part is left for rove_rx_next(). */
void rove_rx_end_run(struct rove_rx *rx)
{
	if (!rx->run.packets || rx->run.placed == rx->run.template.mtu)
		return;
	rx->run.packets--;
	rx->next -= rx->wire_len;
	rx->index--;
}

void rove_rx_grh(const struct rove_rx *rx, union rdma_network_hdr *grh)
{
	rove_frame_grh(rx->skb, rx->wire_len, rx_ip_id(rx), grh);
}

/*
 * @skb has passed the checks of IP and UDP. Call under RCU with BHs off.
 * Return: the GID that it is for; or NULL, and then it has been dropped.
 */
const struct rove_gid *rove_rx_admit(struct sk_buff *skb, struct net *net, struct in6_addr *remote)
{
	const struct rove_gid *gid = rove_frame_find_gid(skb, net, remote);

	/* The device of a multicast group may lack RoCEv1. */
	if (unlikely(!gid || (rove_frame_is_v1(skb) && !gid->port->has_v1))) {
		rx_stray_handler(skb);
		kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
		return NULL;
	}
	skb_mark_not_on_list(skb);
	if (unlikely(!rove_frame_is_plain(skb) || rove_frame_bth_offset(skb) >= skb->len))
		rx_refuse(gid, remote, ROVE_RX_MALFORMED, 0);
	else if (rove_rules_in_use(&gid->port->rules) && rove_rules_cut_off(gid->port, remote))
		rove_count(gid->port, ROVE_INJECTED_DROPS);
	else
		return gid;
	napi_consume_skb(skb, 1);
	return NULL;
}

/* Consumes a train or a list of frames, which have been admitted. Call under RCU with BHs off. */
void rove_rx_deliver(struct sk_buff *skb, const struct rove_gid *gid, const struct in6_addr *remote,
		     bool is_behind)
{
	struct rove_rx rx __uninitialized;
	struct sk_buff *next;

	rx.gid = gid;
	rx.remote = *remote;
	rx.is_behind = is_behind;
	rx.pieces = NULL;
	rx.ip_id_step = 1;
	rx.crc = (struct rove_crc32){};
	rove_frame_init_icrc(skb, &rx.headers);
	rx_begin_skb(&rx, skb);
	if (skb_is_gso(skb) && skb_shinfo(skb)->gso_size < skb->len - rx.next) {
		rx.segment_len = skb_shinfo(skb)->gso_size;
		rove_count(gid->port, ROVE_RX_TRAINS);
	}

	rx_handler(&rx);
	rove_rx_end_fpu(&rx);
	skb_abort_seq_read(&rx.seq);
	skb_list_walk_safe(skb, skb, next) {
		skb_mark_not_on_list(skb);
		napi_consume_skb(skb, 1);
	}
}

/* For a direct train, of @len bytes in @pieces. @skb has its IP header, and is not consumed. */
void rove_rx_deliver_direct(struct sk_buff *skb, const struct rove_gid *gid,
			    const struct kvec *pieces, u32 len, u32 segment_len)
{
	struct rove_rx rx __uninitialized;

	rx.gid = gid;
	rove_frame_source(skb, &rx.remote);
	rx.is_behind = false;
	rx.len = len;
	rx.pieces = pieces;
	rx.piece = pieces + 1;
	rove_rx_replay(&rx, pieces->iov_base, pieces->iov_len);
	rx.skb = skb;
	rx.segment_len = segment_len;
	rx.next = 0;
	rx.index = -1;
	rx.ip_id_step = 1;
	if (len > segment_len)
		rove_count(gid->port, ROVE_RX_TRAINS);
	rx_handler(&rx);
	rove_rx_end_fpu(&rx);
}
