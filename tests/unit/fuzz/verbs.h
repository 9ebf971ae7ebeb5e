/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* As much of ib_core and the network stack as the requester and the responder need. */
#ifndef ROVE_FUZZ_VERBS_H
#define ROVE_FUZZ_VERBS_H

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#define ib_mtu			ibv_mtu
#define ib_event_type		ibv_event_type
#define ib_qp_attr		ibv_qp_attr
#define ib_qp_cap		ibv_qp_cap
#define ib_qp_state		ibv_qp_state
#define ib_wc_opcode		ibv_wc_opcode
#define ib_wc_status		ibv_wc_status

#define IB_QP1_QKEY		0x80010000
#define IBV_WR_REG_MR		0x20
#define IBV_WC_REG_MR		9
#define INET_ECN_ECT_0		2
#define INET_ECN_CE		3
#define INET_ECN_MASK		3

#define ib_mtu_enum_to_int(mtu)	(128 << (mtu))
#define ipv6_addr_equal(a, b)	(!memcmp(a, b, sizeof(struct in6_addr)))
#define ipv6_addr_v4mapped(...)	false

struct ib_pd;
struct net_device;
struct rdma_ah_attr;
struct sock;
union ib_gid;

struct ib_event {
	void *device;
	struct {
		struct ib_qp *qp;
	} element;
	enum ib_event_type event;
};

struct ib_qp {
	void *device;
	void *qp_context;
	void (*event_handler)(struct ib_event *event, void *context);
};

#endif /* ROVE_FUZZ_VERBS_H */
