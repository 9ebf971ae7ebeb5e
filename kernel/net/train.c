// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Builds a train: copies each packet's headers and payload into this CPU's pages, computing its
 * ICRC in the same pass, and sends the skb. train.h has the order of the calls.
 */
#include "net/next_hop.h"
#include "net/pages.h"
#include "net/train.h"
#include "proto/psn.h"

/* A direct train copies a payload that is shorter than this, which is cheaper than listing it. */
#define LEAST_BORROWED	256

/* Takes this CPU's pages, until rove_train_close(). */
void rove_train_open(struct rove_train *train, struct rove_flow *flow,
		     struct rove_counters __percpu *counters, struct rove_class class,
		     u32 max_packets)
{
	rove_pages_lock();
	train->counters = counters;
	train->flow = flow;
	train->class = class;
	train->charged = false;
	train->as_frames = false;
	train->next_hop = ROVE_NEXT_HOP_TRUST;
	train->packets = 0;
	train->max_packets = max_packets;
	train->bytes = 0;
	train->skb = NULL;
	train->direct = NULL;
	train->room_len = 0;
	train->page = NULL;
	train->crc = (struct rove_crc32){};
}

static noinline void train_start_skb(struct rove_train *train)
{
	u32 linear_len = train->wire_len <= ROVE_FRAME_LINEAR_MAX ? train->wire_len : 0;

	train->skb = rove_frame_alloc(train->flow, train->class, train->segment_len, linear_len,
				      &train->net);
	if (unlikely(!train->skb))
		return;
	train->room = __skb_put(train->skb, linear_len);
	train->room_len = linear_len;
	if (unlikely(rove_frame_is_for_lo(train->skb)))
		train->direct = rove_direct_create(train->flow, train->skb, train->net,
						   train->max_packets);
	if (likely(!train->direct)) {
		rove_frame_init_icrc(train->skb, &train->headers);
		return;
	}
	train->direct->unlisted = train->room;
	/* A direct train is never cut. */
	if (train->as_frames)
		train->max_packets = 1;
}

static bool train_drop_skb(struct rove_train *train)
{
	kfree_skb_reason(train->skb, SKB_DROP_REASON_NOMEM);
	if (train->direct)
		rove_direct_free(train->direct);
	train->skb = NULL;
	train->direct = NULL;
	train->room_len = 0;
	return false;
}

/* Adds what has been written to the current page as a fragment, and gives the rest back. */
static void train_add_frag(struct rove_train *train)
{
	struct page_frag *page = train->page;
	struct sk_buff *skb = train->skb;
	u32 len;

	if (!page)
		return;
	len = page->size - page->offset - train->room_len;
	get_page(page->page);
	skb_fill_page_desc(skb, skb_shinfo(skb)->nr_frags, page->page, page->offset, len);
	skb_len_add(skb, len);
	page->offset += len;
	train->page = NULL;
	train->room_len = 0;
}

/* Makes all that is left of a page the new room. Return: false if the train is lost. */
static bool train_next_page(struct rove_train *train, u32 wanted)
{
	struct page_frag *page;

	if (unlikely(!train->skb))
		return false;
	train_add_frag(train);
	page = skb_shinfo(train->skb)->nr_frags < MAX_SKB_FRAGS ? rove_pages_next(wanted) : NULL;
	if (unlikely(!page))
		return train_drop_skb(train);

	if (unlikely(train->direct))
		rove_direct_list(train->direct, train->room,
				 page_address(page->page) + page->offset);
	train->page = page;
	train->room = page_address(page->page) + page->offset;
	train->room_len = page->size - page->offset;
	return true;
}

/*
 * Moves to a new page if the next packet would otherwise be split for no need. Return: false if the
 * train is lost.
 */
static bool train_make_room(struct rove_train *train)
{
	if (train->page && !rove_page_is_spent(train->page, train->room_len, train->wire_len))
		return true;
	return train_next_page(train, train->wire_len);
}

static void *train_put(struct rove_train *train, u32 len)
{
	train->room += len;
	train->room_len -= len;
	return train->room - len;
}

static noinline void train_copy_slow(struct rove_train *train, const void *data, u32 len,
				     bool with_crc)
{
	u32 piece;

	for (; len && (train->room_len || train_next_page(train, 1)); data += piece, len -= piece) {
		piece = min(len, train->room_len);
		if (with_crc && !train->direct)
			rove_crc32_copy(&train->crc, train_put(train, piece), data, piece);
		else
			memcpy(train_put(train, piece), data, piece);
	}
}

/* Appends bytes without adding them to the ICRC. */
static __always_inline void train_copy(struct rove_train *train, const void *data, u32 len)
{
	if (likely(len <= train->room_len))
		memcpy(train_put(train, len), data, len);
	else
		train_copy_slow(train, data, len, false);
}

/* Begins a packet for which rove_train_fits(). */
void rove_train_add(struct rove_train *train, const struct rove_packet *pkt)
{
	u32 header_len = pkt->header_len;

	train->pad_len = rove_pad_len(pkt->payload_len);
	train->wire_len = rove_packet_wire_len(pkt);
	train->payload_left = pkt->payload_len;
	train->run_bytes = 0;
	if (!train->packets) {
		train->segment_len = train->wire_len;
		train->first_psn = pkt->psn;
		train->begins_message = pkt->traits & ROVE_IS_FIRST;
		train_start_skb(train);
	}
	train->last_psn = pkt->psn;
	if (unlikely(train->room_len < train->wire_len) && !train_make_room(train))
		return;

	rove_packet_write(pkt, train->headers.transport);
	/* Copying the longest header takes only a few moves. The payload overwrites the excess. */
	if (likely(train->room_len >= sizeof(train->headers.transport)))
		memcpy(train_put(train, header_len), train->headers.transport,
		       sizeof(train->headers.transport));
	else
		train_copy_slow(train, train->headers.transport, header_len, false);
	if (likely(!train->direct))
		rove_icrc_start(&train->crc, &train->headers, header_len, train->wire_len,
				train->flow->ip_id);
}

/* The packet just added is a MIDDLE one without AckReq. Lets up to @most more follow it. */
void rove_train_allow_run(struct rove_train *train, u32 most)
{
	u32 mtu = train->payload_left;

	if (unlikely(!train->skb) || train->wire_len != rove_run_wire_len(mtu) ||
	    train->wire_len != train->segment_len)
		return;
	train->run_bytes = mtu * min3(most, train->max_packets - train->packets - 1,
				      (ROVE_TRAIN_MAX_BYTES - train->bytes) / train->wire_len - 1);
	rove_run_init(&train->run, train->headers.transport, mtu);
	train->run.crc = train->crc.value;
	train->run.ip_id = train->flow->ip_id;
	train->run.ip_id_counts = !train->direct && train->headers.is_ipv4;
}

static __always_inline void train_end_packet(struct rove_train *train)
{
	__le32 icrc = rove_icrc_finish(train->crc.value);

	train_copy(train, &icrc, sizeof(icrc));
	train->flow->ip_id++;
	train->bytes += train->wire_len;
	train->packets++;
}

static __always_inline void train_continue_run(struct rove_train *train)
{
	struct rove_run *run = &train->run;

	train_end_packet(train);
	if (unlikely(train->room_len < train->wire_len))
		train_make_room(train);
	rove_run_next(run);
	train_copy(train, run->bth, ROVE_BTH_LEN);
	train->crc.value = run->crc;
	train->payload_left = run->mtu;
	train->last_psn++;
}

static __always_inline void train_add_payload(struct rove_train *train, const void *data, u32 len,
					      bool may_lend)
{
	struct rove_direct *direct = train->direct;

	if (likely(!direct && len <= train->room_len)) {
		rove_crc32_copy(&train->crc, train_put(train, len), data, len);
	} else if (direct && may_lend && len >= LEAST_BORROWED &&
		   direct->count < direct->may_borrow) {
		rove_direct_list(direct, train->room, train->room);
		rove_direct_add(direct, data, len);
	} else {
		train_copy_slow(train, data, len, true);
	}
}

/*
 * Adds to the payload that the packet stated, and then to that of its run. If @may_lend, the bytes
 * stay where they are until the train has been sent.
 */
void rove_train_append(struct rove_train *train, const void *data, u32 len, bool may_lend)
{
	u32 piece;

	for (; len; data += piece, len -= piece) {
		if (!train->payload_left)
			train_continue_run(train);
		piece = min(len, train->payload_left);
		train->payload_left -= piece;
		train_add_payload(train, data, piece, may_lend);
	}
}

static noinline void train_remove_packet(struct rove_train *train)
{
	struct sk_buff *skb = train->skb;

	train_add_frag(train);
	if (skb && (!train->packets ||
		    (!train->direct && pskb_trim(skb, rove_frame_bth_offset(skb) + train->bytes))))
		train_drop_skb(train);
	train->max_packets = train->packets;
	train->last_psn--;
}

/* Ends the run. A packet that lacks part of its payload is removed, and no other may follow. */
void rove_train_seal(struct rove_train *train)
{
	static const u8 padding[3];

	if (unlikely(train->payload_left)) {
		train_remove_packet(train);
		return;
	}
	if (train->pad_len)
		train_add_payload(train, padding, train->pad_len, false);
	train_end_packet(train);
	if (train->wire_len < train->segment_len)
		train->max_packets = train->packets;
}

/*
 * Finishes the headers of @skb, which has so many of the train's @packets, and charges it to the
 * QP's socket.
 */
static __always_inline void train_finish(const struct rove_train *train, struct sk_buff *skb,
					 u32 packets)
{
	rove_frame_finish(skb, packets, train->segment_len, train->checksum);
	if (train->charged)
		skb_set_owner_w(skb, train->flow->sk);
}

/*
 * Ends the building, and gives this CPU's pages back. A single frame gets a UDP checksum only if
 * @checksum is set.
 */
void rove_train_close(struct rove_train *train, bool checksum)
{
	rove_crc32_end_fpu(&train->crc);
	train_add_frag(train);
	rove_pages_unlock();
	if (!train->skb)
		return;
	if (unlikely(train->direct)) {
		rove_direct_list(train->direct, train->room, NULL);
		return;
	}

	train->checksum = checksum;
	if (train->packets == 1)
		train->as_frames = false;
	if (!train->as_frames)
		train_finish(train, train->skb, train->packets);
}

/*
 * Consumes @skb, which has so many of the train's @packets and @bytes, or is NULL if they are lost.
 * Return: false if a full queue has dropped it.
 */
static __always_inline bool train_xmit(struct rove_train *train, struct sk_buff *skb, u32 packets,
				       u32 bytes)
{
	int result = likely(skb) ? rove_frame_xmit(train->net, skb) : -ENOMEM;

	if (likely(!net_xmit_eval(result))) {
		rove_train_count_sent(train, packets, bytes);
		return true;
	}
	rove_counters_add(train->counters, ROVE_TX_LOCAL_DROPS, packets);
	if (result == NET_XMIT_DROP || result == -ENOBUFS)
		return false;
	if (skb)
		rove_why(train->flow->owner, ROVE_ERR_HOST_DROP,
			 "this host's %s has dropped a packet, with error %d",
			 result == -EPERM ? "firewall" : "IP stack", -result);
	return true;
}

/* The packet at @offset has been dropped, and those after it are not going to be sent. */
static void train_note_drop(struct rove_train *train, u32 offset)
{
	__be32 bth[ROVE_BTH_LEN / sizeof(__be32)];

	skb_copy_bits(train->skb, rove_frame_bth_offset(train->skb) + offset, bth, sizeof(bth));
	train->begins_message = rove_opcode_traits(ntohl(bth[0]) >> 24) & ROVE_IS_FIRST;
	train->first_psn = rove_psn_widen(ntohl(bth[2]) & ROVE_PSN_MASK, train->first_psn);
}

static noinline bool train_xmit_as_frames(struct rove_train *train)
{
	u32 index, offset = 0;
	bool sent = true;

	for (index = 0; sent && index < train->packets; index++, offset += train->segment_len) {
		u32 len = min(train->segment_len, train->bytes - offset);
		struct sk_buff *skb = rove_frame_cut(train->skb, index, offset, len);

		if (likely(skb))
			train_finish(train, skb, 1);
		sent = train_xmit(train, skb, 1, len);
		if (unlikely(!sent))
			train_note_drop(train, offset);
	}
	napi_consume_skb(train->skb, 1);
	return sent;
}

/*
 * No lock is held, so the flow may be changing, but for its owner and its socket.
 * Return: false if this host has no room just now, and has dropped the train from first_psn on.
 */
bool rove_train_send(struct rove_train *train)
{
	if (!train->packets)
		return true;
	if (unlikely(train->direct)) {
		rove_train_count_sent(train, train->packets, train->bytes);
		rove_direct_deliver(train->direct, train->skb, train->bytes, train->segment_len);
		return true;
	}
	if (unlikely(train->as_frames) && train->skb)
		return train_xmit_as_frames(train);

	if (unlikely(train->next_hop) && train->skb && skb_dst(train->skb) &&
	    rove_next_hop_is_due(train->skb) && train->next_hop == ROVE_NEXT_HOP_AWAIT) {
		consume_skb(train->skb);
		return false;
	}
	return train_xmit(train, train->skb, train->packets, train->bytes);
}
