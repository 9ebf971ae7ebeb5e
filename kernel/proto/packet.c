// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Every transport header is a whole number of big-endian 32-bit words. */
#include <linux/bitfield.h>
#include <linux/kernel.h>

#include "proto/packet.h"

#define BTH0_OPCODE	GENMASK(31, 24)
#define BTH0_SOLICITED	BIT(23)
#define BTH0_MIGRATED	BIT(22)
#define BTH0_PAD	GENMASK(21, 20)
#define BTH0_VERSION	GENMASK(19, 16)
#define BTH0_PKEY	GENMASK(15, 0)
#define BTH1_BECN	BIT(30)
#define BTH2_ACK_REQ	BIT(31)
#define AETH_SYNDROME	GENMASK(31, 24)
#define FETH_PLACEMENT	GENMASK(3, 0)
#define FETH_SELECT	GENMASK(5, 4)
#define LOW_24		GENMASK(23, 0)

#define ONLY		(ROVE_IS_FIRST | ROVE_IS_LAST)
#define SEND		(ROVE_IS_SEND | ROVE_HAS_PAYLOAD)
#define WRITE_DATA	(ROVE_IS_WRITE | ROVE_HAS_PAYLOAD)
#define READ_DATA	(ROVE_IS_READ | ROVE_IS_RESPONSE | ROVE_HAS_PAYLOAD)
#define ACK		(ROVE_IS_RESPONSE | ROVE_HAS_AETH | ONLY)
#define ATOMIC		(ROVE_IS_ATOMIC | ROVE_HAS_ATOMIC_ETH | ONLY)

static const u32 operation_traits[ROVE_OP_COUNT] = {
	[ROVE_OP_SEND_FIRST]	 = SEND | ROVE_IS_FIRST,
	[ROVE_OP_SEND_MIDDLE]	 = SEND,
	[ROVE_OP_SEND_LAST]	 = SEND | ROVE_IS_LAST,
	[ROVE_OP_SEND_LAST_IMM]	 = SEND | ROVE_IS_LAST | ROVE_HAS_IMM,
	[ROVE_OP_SEND_LAST_INV]	 = SEND | ROVE_IS_LAST | ROVE_HAS_IETH,
	[ROVE_OP_SEND_ONLY]	 = SEND | ONLY,
	[ROVE_OP_SEND_ONLY_IMM]	 = SEND | ONLY | ROVE_HAS_IMM,
	[ROVE_OP_SEND_ONLY_INV]	 = SEND | ONLY | ROVE_HAS_IETH,
	[ROVE_OP_WRITE_FIRST]	 = WRITE_DATA | ROVE_IS_FIRST | ROVE_HAS_RETH,
	[ROVE_OP_WRITE_MIDDLE]	 = WRITE_DATA,
	[ROVE_OP_WRITE_LAST]	 = WRITE_DATA | ROVE_IS_LAST,
	[ROVE_OP_WRITE_LAST_IMM] = WRITE_DATA | ROVE_IS_LAST | ROVE_HAS_IMM,
	[ROVE_OP_WRITE_ONLY]	 = WRITE_DATA | ONLY | ROVE_HAS_RETH,
	[ROVE_OP_WRITE_ONLY_IMM] = WRITE_DATA | ONLY | ROVE_HAS_RETH | ROVE_HAS_IMM,
	[ROVE_OP_READ_REQUEST]	 = ROVE_IS_READ | ONLY | ROVE_HAS_RETH,
	[ROVE_OP_READ_FIRST]	 = READ_DATA | ROVE_IS_FIRST | ROVE_HAS_AETH,
	[ROVE_OP_READ_MIDDLE]	 = READ_DATA,
	[ROVE_OP_READ_LAST]	 = READ_DATA | ROVE_IS_LAST | ROVE_HAS_AETH,
	[ROVE_OP_READ_ONLY]	 = READ_DATA | ONLY | ROVE_HAS_AETH,
	[ROVE_OP_ACK]		 = ACK,
	[ROVE_OP_ATOMIC_ACK]	 = ACK | ROVE_IS_ATOMIC | ROVE_HAS_ATOMIC_ACK,
	[ROVE_OP_COMPARE_SWAP]	 = ATOMIC,
	[ROVE_OP_FETCH_ADD]	 = ATOMIC,
	[ROVE_OP_FLUSH]		 = ROVE_IS_PLACEMENT | ONLY | ROVE_HAS_FETH | ROVE_HAS_RETH,
	[ROVE_OP_ATOMIC_WRITE]	 = ROVE_IS_PLACEMENT | ONLY | ROVE_HAS_RETH | ROVE_HAS_PAYLOAD,
};

/* Return: a set of enum rove_trait, which is empty for an unknown opcode. */
u32 rove_opcode_traits(u8 opcode)
{
	u8 operation = opcode % ROVE_OP_COUNT;
	u32 traits = operation_traits[operation];

	switch (opcode & ROVE_SERVICE_MASK) {
	case ROVE_SERVICE_RC:
		return traits;
	case ROVE_SERVICE_XRC:
		return !traits || (traits & ROVE_IS_RESPONSE) ? traits : traits | ROVE_HAS_XRCETH;
	case ROVE_SERVICE_UC:
		return operation < ROVE_OP_READ_REQUEST ? traits : 0;
	case ROVE_SERVICE_UD:
		if (operation != ROVE_OP_SEND_ONLY && operation != ROVE_OP_SEND_ONLY_IMM)
			return 0;
		return traits | ROVE_HAS_DETH;
	default:
		/* A CNP's 16 reserved bytes pass as payload. */
		return opcode == ROVE_OPCODE_CNP ? ONLY | ROVE_HAS_PAYLOAD : 0;
	}
}

u32 rove_header_len(u32 traits)
{
	/* In the order of the ROVE_HAS_ bits. */
	static const u8 extension_len[] = { 8, 4, 4, 16, 28, 4, 8, 4, 4 };
	u32 extensions = traits & GENMASK(ARRAY_SIZE(extension_len) - 1, 0);
	u32 len = ROVE_BTH_LEN;

	for (; extensions; extensions &= extensions - 1)
		len += extension_len[__ffs(extensions)];
	return len;
}

static void put32(__be32 **word, u32 value)
{
	*(*word)++ = cpu_to_be32(value);
}

static void put64(__be32 **word, u64 value)
{
	put32(word, upper_32_bits(value));
	put32(word, lower_32_bits(value));
}

/* Writes header_len bytes. */
void rove_packet_write(const struct rove_packet *pkt, __be32 *header)
{
	bool is_cnp = pkt->opcode == ROVE_OPCODE_CNP;

	put32(&header, FIELD_PREP(BTH0_OPCODE, pkt->opcode) | (is_cnp ? 0 : BTH0_MIGRATED) |
		       (pkt->solicited ? BTH0_SOLICITED : 0) |
		       FIELD_PREP(BTH0_PAD, rove_pad_len(pkt->payload_len)) | pkt->pkey);
	put32(&header, (is_cnp ? BTH1_BECN : 0) | (pkt->dest_qpn & LOW_24));
	put32(&header, (pkt->ack_request ? BTH2_ACK_REQ : 0) | (pkt->psn & LOW_24));
	if (pkt->header_len == ROVE_BTH_LEN)
		return;

	if (pkt->traits & ROVE_HAS_DETH) {
		put32(&header, pkt->qkey);
		put32(&header, pkt->src_qpn & LOW_24);
	}
	if (pkt->traits & ROVE_HAS_XRCETH)
		put32(&header, pkt->srqn & LOW_24);
	if (pkt->traits & ROVE_HAS_FETH)
		put32(&header, FIELD_PREP(FETH_PLACEMENT, pkt->placement) |
			       FIELD_PREP(FETH_SELECT, pkt->selectivity));
	if (pkt->traits & (ROVE_HAS_RETH | ROVE_HAS_ATOMIC_ETH)) {
		put64(&header, pkt->addr);
		put32(&header, pkt->rkey);
	}
	if (pkt->traits & ROVE_HAS_RETH)
		put32(&header, pkt->dma_len);
	if (pkt->traits & ROVE_HAS_ATOMIC_ETH) {
		put64(&header, pkt->swap_add);
		put64(&header, pkt->compare);
	}
	if (pkt->traits & ROVE_HAS_AETH)
		put32(&header, FIELD_PREP(AETH_SYNDROME, pkt->syndrome) | (pkt->msn & LOW_24));
	if (pkt->traits & ROVE_HAS_ATOMIC_ACK)
		put64(&header, pkt->original);
	if (pkt->traits & ROVE_HAS_IMM)
		*header = pkt->imm;
	if (pkt->traits & ROVE_HAS_IETH)
		put32(&header, pkt->invalidate_key);
}

static u32 get32(const __be32 **word)
{
	return be32_to_cpu(*(*word)++);
}

static u64 get64(const __be32 **word)
{
	u64 high = get32(word);

	return high << 32 | get32(word);
}

static void parse_extensions(struct rove_packet *pkt, const __be32 *header)
{
	if (pkt->traits & ROVE_HAS_DETH) {
		pkt->qkey = get32(&header);
		pkt->src_qpn = get32(&header) & LOW_24;
	}
	if (pkt->traits & ROVE_HAS_XRCETH)
		pkt->srqn = get32(&header) & LOW_24;
	if (pkt->traits & ROVE_HAS_FETH) {
		u32 feth = get32(&header);

		pkt->placement = FIELD_GET(FETH_PLACEMENT, feth);
		pkt->selectivity = FIELD_GET(FETH_SELECT, feth);
	}
	if (pkt->traits & (ROVE_HAS_RETH | ROVE_HAS_ATOMIC_ETH)) {
		pkt->addr = get64(&header);
		pkt->rkey = get32(&header);
	}
	if (pkt->traits & ROVE_HAS_RETH)
		pkt->dma_len = get32(&header);
	if (pkt->traits & ROVE_HAS_ATOMIC_ETH) {
		pkt->swap_add = get64(&header);
		pkt->compare = get64(&header);
	}
	if (pkt->traits & ROVE_HAS_AETH) {
		u32 aeth = get32(&header);

		pkt->syndrome = FIELD_GET(AETH_SYNDROME, aeth);
		pkt->msn = aeth & LOW_24;
	}
	if (pkt->traits & ROVE_HAS_ATOMIC_ACK)
		pkt->original = get64(&header);
	if (pkt->traits & ROVE_HAS_IMM)
		pkt->imm = *header;
	if (pkt->traits & ROVE_HAS_IETH)
		pkt->invalidate_key = get32(&header);
}

/**
 * rove_packet_parse() - check and decode a packet's headers
 * @pkt: the result
 * @header: the packet's first ROVE_MAX_HEADER_WORDS words, or all if it has fewer
 * @wire_len: its length from the BTH to the end of the ICRC
 *
 * Reserved bits, MigReq, FECN and BECN are ignored: adapters set them all.
 *
 * Return: whether the packet is well formed.
 */
bool rove_packet_parse(struct rove_packet *pkt, const __be32 *header, u32 wire_len)
{
	u32 word, overhead;

	if (wire_len < ROVE_BTH_LEN + ROVE_ICRC_LEN || wire_len % 4)
		return false;

	word = get32(&header);
	pkt->opcode = FIELD_GET(BTH0_OPCODE, word);
	pkt->solicited = word & BTH0_SOLICITED;
	pkt->pkey = FIELD_GET(BTH0_PKEY, word);
	pkt->traits = rove_opcode_traits(pkt->opcode);
	if (!pkt->traits || (word & BTH0_VERSION))
		return false;

	pkt->header_len = rove_header_len(pkt->traits);
	overhead = pkt->header_len + FIELD_GET(BTH0_PAD, word) + ROVE_ICRC_LEN;
	if (wire_len < overhead)
		return false;
	pkt->payload_len = wire_len - overhead;
	if (pkt->payload_len && !(pkt->traits & ROVE_HAS_PAYLOAD))
		return false;

	pkt->dest_qpn = get32(&header) & LOW_24;
	word = get32(&header);
	pkt->ack_request = word & BTH2_ACK_REQ;
	pkt->psn = word & LOW_24;
	if (pkt->header_len > ROVE_BTH_LEN)
		parse_extensions(pkt, header);
	return true;
}
