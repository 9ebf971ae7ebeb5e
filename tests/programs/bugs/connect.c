// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Opens this host's device, and connects its QPs to those of the other process. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "connect.h"

#define SLOTS 16
#define MAX_GIDS 16

struct end self, peer;
struct ibv_ah *ah;
struct ibv_pd *pd;
struct ibv_cq *cq;
struct ibv_qp *qps[QUEUES];

static struct ibv_mr *slot_mrs[2];

void fail(const char *what)
{
	fprintf(stderr, "round %d: %s\n", this_round, what);
	exit(1);
}

void put_on_socket(const void *data, size_t length)
{
	if (send(STDIN_FILENO, data, length, MSG_NOSIGNAL) != (ssize_t)length)
		fail("the peer has gone");
}

void get_from_socket(void *data, size_t length)
{
	if (recv(STDIN_FILENO, data, length, MSG_WAITALL) != (ssize_t)length)
		fail("the peer has gone");
}

static void *made(void *object)
{
	if (!object)
		fail("a verb has failed to make its object");
	return object;
}

static bool is_own_address(const union ibv_gid *gid)
{
	struct sockaddr_in address = {.sin_family = AF_INET};
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	bool is_own;

	memcpy(&address.sin_addr, gid->raw + 12, sizeof(address.sin_addr));
	is_own = gid->raw[10] == 0xff && !bind(fd, (void *)&address, sizeof(address));
	close(fd);
	return is_own;
}

/* The devices of other network namespaces may be listed too. */
static struct ibv_context *open_own_device(int *gid_index)
{
	static struct ibv_device **devices;
	int i;

	devices = made(ibv_get_device_list(NULL));
	for (i = 0; devices[i]; i++) {
		struct ibv_context *context = made(ibv_open_device(devices[i]));

		for (*gid_index = 0; *gid_index < MAX_GIDS; ++*gid_index)
			if (!ibv_query_gid(context, 1, *gid_index, &self.gid) &&
			    is_own_address(&self.gid))
				return context;
		ibv_close_device(context);
	}
	fail("no device has an IPv4 address of this host");
}

static void make_slots(void)
{
	self.slots = memset(made(aligned_alloc(PAGE, SLOTS * SLOT)), 0, SLOTS * SLOT);
	slot_mrs[0] = made(ibv_reg_mr(pd, self.slots, RELAXED * SLOT, ALL_ACCESS));
	slot_mrs[1] = made(ibv_reg_mr(pd, self.slots + RELAXED * SLOT, (SLOTS - RELAXED) * SLOT,
				      ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING));
	self.key = slot_mrs[0]->rkey;
	self.relaxed_key = slot_mrs[1]->rkey;
}

static void make_qp(enum queue queue)
{
	struct ibv_srq_init_attr shared = {.attr = {.max_wr = QUEUE_DEPTH, .max_sge = 1}};
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = queue == SHARED ? made(ibv_create_srq(pd, &shared)) : NULL,
		.cap = {QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 64},
		.qp_type = queue == DATAGRAMS ? IBV_QPT_UD : IBV_QPT_RC,
	};

	qps[queue] = made(ibv_create_qp(pd, &attr));
	self.qpns[queue] = qps[queue]->qp_num;
}

static void connect_qp(enum queue queue, const struct ibv_ah_attr *path)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	static const int ud_masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0,
				       IBV_QP_SQ_PSN};
	static const int rc_masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};
	const int *masks = queue == DATAGRAMS ? ud_masks : rc_masks;
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.qkey = QKEY,
		.dest_qp_num = peer.qpns[queue],
		.qp_access_flags = ALL_ACCESS,
		.ah_attr = *path,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	int step;

	for (step = 0; step < 3; step++) {
		attr.qp_state = states[step];
		if (ibv_modify_qp(qps[queue], &attr, IBV_QP_STATE | masks[step]))
			fail("ibv_modify_qp() has failed");
	}
}

void connect_to_peer(void)
{
	struct ibv_ah_attr path = {.grh.hop_limit = 64, .is_global = 1, .port_num = 1};
	int gid_index, queue;
	struct ibv_context *context = open_own_device(&gid_index);

	pd = made(ibv_alloc_pd(context));
	cq = made(ibv_create_cq(context, 2 * QUEUE_DEPTH, NULL,
				made(ibv_create_comp_channel(context)), 0));
	make_slots();
	for (queue = 0; queue < QUEUES; queue++)
		make_qp(queue);

	put_on_socket(&self, sizeof(self));
	get_from_socket(&peer, sizeof(peer));
	path.grh.dgid = peer.gid;
	path.grh.sgid_index = gid_index;
	ah = made(ibv_create_ah(pd, &path));
	for (queue = 0; queue < QUEUES; queue++)
		connect_qp(queue, &path);
	meet();
}
