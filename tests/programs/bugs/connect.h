/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the harness's own files share. */
#ifndef ROVE_BUGS_CONNECT_H
#define ROVE_BUGS_CONNECT_H

#include "harness.h"

#define QKEY 0x1234
#define ALL_ACCESS                                                                                 \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |               \
	 IBV_ACCESS_REMOTE_ATOMIC)

struct end {
	union ibv_gid gid;
	uint32_t qpns[QUEUES];
	char *slots;
	uint32_t key;
	uint32_t relaxed_key;
};

extern struct end self, peer;
extern struct ibv_ah *ah;

void connect_to_peer(void);
void put_on_socket(const void *data, size_t length);
void get_from_socket(void *data, size_t length);

#endif /* ROVE_BUGS_CONNECT_H */
