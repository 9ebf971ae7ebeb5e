/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The InfiniBand transport headers of a RoCEv2 packet: from the BTH to the payload. */
#ifndef ROVE_PROTO_PACKET_H
#define ROVE_PROTO_PACKET_H

#include <linux/bits.h>
#include <linux/types.h>

#define ROVE_BTH_LEN		12
#define ROVE_ICRC_LEN		4
#define ROVE_MAX_HEADER_WORDS	11	/* BTH, XRCETH and AtomicETH */
#define ROVE_MAX_MESSAGE	BIT(31)
#define ROVE_QPN_MASK		0xffffffU
#define ROVE_MULTICAST_QPN	0xffffffU
#define ROVE_DEFAULT_PKEY	0xffff

/* The top three bits of an opcode. */
enum rove_service {
	ROVE_SERVICE_RC		= 0x00,
	ROVE_SERVICE_UC		= 0x20,
	ROVE_SERVICE_UD		= 0x60,
	ROVE_SERVICE_CNP	= 0x80,
	ROVE_SERVICE_XRC	= 0xa0,
	ROVE_SERVICE_MASK	= 0xe0,
};

/* The other five. */
enum rove_operation {
	ROVE_OP_SEND_FIRST,
	ROVE_OP_SEND_MIDDLE,
	ROVE_OP_SEND_LAST,
	ROVE_OP_SEND_LAST_IMM,
	ROVE_OP_SEND_ONLY,
	ROVE_OP_SEND_ONLY_IMM,
	ROVE_OP_WRITE_FIRST,
	ROVE_OP_WRITE_MIDDLE,
	ROVE_OP_WRITE_LAST,
	ROVE_OP_WRITE_LAST_IMM,
	ROVE_OP_WRITE_ONLY,
	ROVE_OP_WRITE_ONLY_IMM,
	ROVE_OP_READ_REQUEST,
	ROVE_OP_READ_FIRST,
	ROVE_OP_READ_MIDDLE,
	ROVE_OP_READ_LAST,
	ROVE_OP_READ_ONLY,
	ROVE_OP_ACK,
	ROVE_OP_ATOMIC_ACK,
	ROVE_OP_COMPARE_SWAP,
	ROVE_OP_FETCH_ADD,
	ROVE_OP_SEND_LAST_INV	= 0x16,
	ROVE_OP_SEND_ONLY_INV,
	ROVE_OP_FLUSH		= 0x1c,
	ROVE_OP_ATOMIC_WRITE,
	ROVE_OP_COUNT		= 0x20,
};

#define ROVE_OPCODE_CNP		0x81
#define ROVE_CNP_RESERVED_LEN	16

/* What an opcode implies. */
enum rove_trait {
	/* Its extension headers, in wire order. */
	ROVE_HAS_DETH		= BIT(0),
	ROVE_HAS_XRCETH		= BIT(1),
	ROVE_HAS_FETH		= BIT(2),
	ROVE_HAS_RETH		= BIT(3),
	ROVE_HAS_ATOMIC_ETH	= BIT(4),
	ROVE_HAS_AETH		= BIT(5),
	ROVE_HAS_ATOMIC_ACK	= BIT(6),
	ROVE_HAS_IMM		= BIT(7),
	ROVE_HAS_IETH		= BIT(8),
	ROVE_HAS_PAYLOAD	= BIT(9),
	/* Its place in a message. */
	ROVE_IS_FIRST		= BIT(10),
	ROVE_IS_LAST		= BIT(11),
	/* Its kind. The CNP has none. */
	ROVE_IS_SEND		= BIT(12),
	ROVE_IS_WRITE		= BIT(13),
	ROVE_IS_READ		= BIT(14),
	ROVE_IS_ATOMIC		= BIT(15),
	ROVE_IS_PLACEMENT	= BIT(16),	/* FLUSH or ATOMIC WRITE */
	ROVE_IS_RESPONSE	= BIT(17),

	/* The requests that an ACK does not complete. */
	ROVE_NEEDS_REPLY	= ROVE_IS_READ | ROVE_IS_ATOMIC | ROVE_IS_PLACEMENT,
};

/* An AETH syndrome is a class in the top three bits and a detail in the rest. */
enum rove_syndrome {
	ROVE_SYNDROME_DETAIL	= 0x1f,
	ROVE_CLASS_ACK		= 0x00,
	ROVE_CLASS_RNR		= 0x20,

	ROVE_ACK		= 0x1f,	/* with no credit count */
	ROVE_NAK_SEQUENCE	= 0x60,
	ROVE_NAK_INVALID	= 0x61,
	ROVE_NAK_ACCESS		= 0x62,
	ROVE_NAK_OPERATION	= 0x63,
	ROVE_NAK_INVALID_XRC	= 0x64,
};

/* The two fields of an FETH. */
#define ROVE_PLACEMENT_GLOBAL	BIT(0)
#define ROVE_PLACEMENT_MAX	15
#define ROVE_SELECT_RANGE	0
#define ROVE_SELECT_WHOLE_MR	1

/* Fields of headers that the opcode lacks are neither read nor written. */
struct rove_packet {
	u32 traits;
	u32 payload_len;	/* without padding */
	u8 header_len;
	u8 opcode;
	bool solicited;
	bool ack_request;
	u8 syndrome;
	u8 placement;
	u8 selectivity;
	u16 pkey;
	u32 dest_qpn;
	u32 psn;
	u32 msn;
	u32 qkey;
	u32 src_qpn;
	u32 srqn;
	u32 rkey;
	u32 invalidate_key;
	u32 dma_len;
	__be32 imm;
	u64 addr;
	u64 swap_add;
	u64 compare;
	u64 original;		/* the result of an atomic */
};

u32 rove_opcode_traits(u8 opcode);
u32 rove_header_len(u32 traits);
void rove_packet_write(const struct rove_packet *pkt, __be32 *header);
bool rove_packet_parse(struct rove_packet *pkt, const __be32 *header, u32 wire_len);

static inline u32 rove_pad_len(u32 payload_len)
{
	return -payload_len & 3;
}

/* From the BTH to the ICRC, which is the UDP payload. */
static inline u32 rove_packet_wire_len(const struct rove_packet *pkt)
{
	return pkt->header_len + pkt->payload_len + rove_pad_len(pkt->payload_len) + ROVE_ICRC_LEN;
}

static inline void rove_packet_init(struct rove_packet *pkt, u8 opcode, u32 dest_qpn, u32 psn,
				    u32 payload_len)
{
	pkt->traits = rove_opcode_traits(opcode);
	pkt->header_len = rove_header_len(pkt->traits);
	pkt->payload_len = payload_len;
	pkt->opcode = opcode;
	pkt->solicited = false;
	pkt->ack_request = false;
	pkt->pkey = ROVE_DEFAULT_PKEY;
	pkt->dest_qpn = dest_qpn;
	pkt->psn = psn;
}

static inline enum rove_operation rove_packet_operation(const struct rove_packet *pkt)
{
	return pkt->opcode % ROVE_OP_COUNT;
}

/* For a packet of a message with these @traits. SENDs and WRITEs are numbered alike. */
static inline u8 rove_data_operation(u32 traits, bool first, bool last)
{
	u8 base = traits & ROVE_IS_WRITE ? ROVE_OP_WRITE_FIRST : 0;

	if (!last)
		return base + (first ? ROVE_OP_SEND_FIRST : ROVE_OP_SEND_MIDDLE);
	if (traits & ROVE_HAS_IETH)
		return first ? ROVE_OP_SEND_ONLY_INV : ROVE_OP_SEND_LAST_INV;
	return base + (first ? ROVE_OP_SEND_ONLY : ROVE_OP_SEND_LAST) + !!(traits & ROVE_HAS_IMM);
}

static inline u8 rove_read_response_operation(bool first, bool last)
{
	if (!last)
		return first ? ROVE_OP_READ_FIRST : ROVE_OP_READ_MIDDLE;
	return first ? ROVE_OP_READ_ONLY : ROVE_OP_READ_LAST;
}

/* Only a message's last packet may be short, and only an empty message's empty. */
static inline bool rove_payload_fits_mtu(const struct rove_packet *pkt, u32 mtu)
{
	if (!(pkt->traits & ROVE_IS_LAST))
		return pkt->payload_len == mtu;
	return pkt->payload_len <= mtu && (pkt->payload_len || (pkt->traits & ROVE_IS_FIRST));
}

static inline u8 rove_syndrome_class(u8 syndrome)
{
	return syndrome & ~ROVE_SYNDROME_DETAIL;
}

#endif /* ROVE_PROTO_PACKET_H */
