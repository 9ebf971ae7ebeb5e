// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/crc32.h>
#include <linux/kernel.h>

#include "proto/run.h"

struct rove_run_terms rove_run_terms __read_mostly;

void rove_runs_init(void)
{
	struct {
		struct iphdr ip;
		struct udphdr udp;
		u8 bth[ROVE_BTH_LEN];
	} headers = {};
	__be32 word = ROVE_BTH_ACK_REQUEST;
	u32 bit;

	rove_run_terms.ack_request = crc32_le(0, (u8 *)&word, sizeof(word));
	for (bit = 0; bit < ARRAY_SIZE(rove_run_terms.psn); bit++) {
		word = cpu_to_be32(GENMASK(bit, 0));
		rove_run_terms.psn[bit] = crc32_le(0, (u8 *)&word, sizeof(word));
	}
	for (bit = 0; bit < ARRAY_SIZE(rove_run_terms.ip_id); bit++) {
		headers.ip.id = htons(GENMASK(bit, 0));
		rove_run_terms.ip_id[bit] = crc32_le(0, (u8 *)&headers, sizeof(headers));
	}
}
