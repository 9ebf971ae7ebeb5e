// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What "rdma statistic", "rdma resource" and hw_counters/ show. Where mlx5 counts the
 * same thing the name is its, so that monitoring tools know it. Names never change.
 */
#include <net/netlink.h>

#include "compat/rdma.h"
#include "device/device.h"
#include "verbs/objects.h"

static const struct rdma_stat_desc descs[ROVE_COUNTERS] = {
	[ROVE_TX_PACKETS].name		 = "tx_packets",
	[ROVE_TX_BYTES].name		 = "tx_bytes",
	[ROVE_TX_TRAINS].name		 = "tx_trains",
	[ROVE_TX_LOCAL_DROPS].name	 = "tx_local_drops",
	[ROVE_TRAIN_FALLBACKS].name	 = "train_fallbacks",
	[ROVE_RX_PACKETS].name		 = "rx_packets",
	[ROVE_RX_BYTES].name		 = "rx_bytes",
	[ROVE_RX_TRAINS].name		 = "rx_trains",
	[ROVE_RX_MALFORMED].name	 = "rx_malformed",
	[ROVE_RX_ICRC_ERRORS].name	 = "rx_icrc_encapsulated",
	[ROVE_RX_NO_QP].name		 = "rx_no_qp",
	[ROVE_RX_BAD_PKEY].name		 = "rx_bad_pkey",
	[ROVE_RX_BAD_QKEY].name		 = "rx_bad_qkey",
	[ROVE_RX_MARKED].name		 = "np_ecn_marked_roce_packets",
	[ROVE_CNPS_SENT].name		 = "np_cnp_sent",
	[ROVE_CNPS_HANDLED].name	 = "rp_cnp_handled",
	[ROVE_CNPS_IGNORED].name	 = "rp_cnp_ignored",
	[ROVE_RX_WRITE_REQUESTS].name	 = "rx_write_requests",
	[ROVE_RX_READ_REQUESTS].name	 = "rx_read_requests",
	[ROVE_RX_ATOMIC_REQUESTS].name	 = "rx_atomic_requests",
	[ROVE_OUT_OF_SEQUENCE].name	 = "out_of_sequence",
	[ROVE_DUPLICATE_REQUESTS].name	 = "duplicate_request",
	[ROVE_OUT_OF_BUFFER].name	 = "out_of_buffer",
	[ROVE_SEQUENCE_NAKS].name	 = "packet_seq_err",
	[ROVE_IMPLIED_NAKS].name	 = "implied_nak_seq_err",
	[ROVE_RNR_NAKS].name		 = "rnr_nak_retry_err",
	[ROVE_ACK_TIMEOUTS].name	 = "local_ack_timeout_err",
	[ROVE_PROBES].name		 = "roce_adp_retrans",
	[ROVE_RESENT_PACKETS].name	 = "tx_resent_packets",
	[ROVE_HELD_PACKETS].name	 = "rx_held_packets",
	[ROVE_RETRIES_EXCEEDED].name	 = "req_transport_retries_exceeded",
	[ROVE_RNR_RETRIES_EXCEEDED].name = "req_rnr_retries_exceeded",
	[ROVE_SEND_ERRORS].name		 = "req_cqe_error",
	[ROVE_SEND_FLUSHES].name	 = "req_cqe_flush_error",
	[ROVE_RECV_ERRORS].name		 = "resp_cqe_error",
	[ROVE_RECV_FLUSHES].name	 = "resp_cqe_flush_error",
	[ROVE_SEND_ACCESS_ERRORS].name	 = "req_remote_access_errors",
	[ROVE_SEND_INVALID].name	 = "req_remote_invalid_request",
	[ROVE_RECV_ACCESS_ERRORS].name	 = "resp_remote_access_errors",
	[ROVE_RECV_LENGTH_ERRORS].name	 = "resp_local_length_error",
	[ROVE_PAGE_FAULTS].name		 = "page_faults",
	[ROVE_REPATHS].name		 = "tx_repaths",
	[ROVE_RX_NO_GID].name		 = "rx_no_gid",
	[ROVE_RX_DISCARDED].name	 = "rx_discarded",
	[ROVE_INJECTED_DROPS].name	 = "injected_drops",
	[ROVE_TX_MULTICAST].name	 = "tx_multicast_packets",
	[ROVE_RX_MULTICAST].name	 = "rx_multicast_packets",
	[ROVE_TX_WAITS].name		 = "tx_waits",
};

static struct rdma_hw_stats *alloc_hw_port_stats(struct ib_device *ibdev, u32 port_num)
{
	return rdma_alloc_hw_stats_struct(descs, ROVE_COUNTERS, RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static void read_set(const struct rove_counters __percpu *counters, struct rdma_hw_stats *stats)
{
	enum rove_counter counter;

	for (counter = 0; counter < ROVE_COUNTERS; counter++)
		stats->value[counter] = rove_counters_read(counters, counter);
}

static struct rove_stats *stats_of(struct ib_device *ibdev)
{
	return &to_rove_port(ibdev)->stats;
}

/* ib_core adds the sets that QPs are bound to. */
static int get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port_num,
			int index)
{
	read_set(stats_of(ibdev)->common, stats);
	return ROVE_COUNTERS;
}

static struct rdma_hw_stats *counter_alloc_stats(struct rdma_counter *counter)
{
	return alloc_hw_port_stats(counter->device, counter->port);
}

static int counter_update_stats(struct rdma_counter *counter)
{
	read_set(rove_stats_find_set(stats_of(counter->device), counter->id), counter->stats);
	return 0;
}

static void qp_set_counters(struct ib_qp *ibqp, struct rove_counters __percpu *counters)
{
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);

	mutex_lock(&owner->modify_lock);
	if (owner->qp)
		WRITE_ONCE(owner->qp->conn.counters, counters);
	mutex_unlock(&owner->modify_lock);
}

/* A counter gets its set, and with it its number, from its first QP. */
static int counter_bind_qp(struct rdma_counter *counter, struct ib_qp *ibqp, u32 port_num)
{
	struct rove_stats *stats = stats_of(counter->device);
	int err = counter->id ? 0 : rove_stats_add_set(stats, &counter->id);

	if (err)
		return err;
	qp_set_counters(ibqp, rove_stats_find_set(stats, counter->id));
	ibqp->counter = counter;
	return 0;
}

static int counter_unbind_qp(struct ib_qp *ibqp, u32 port_num)
{
	qp_set_counters(ibqp, stats_of(ibqp->device)->common);
	ibqp->counter = NULL;
	return 0;
}

static int counter_dealloc(struct rdma_counter *counter)
{
	rove_stats_remove_set(stats_of(counter->device), counter->id);
	return 0;
}

static int put_value(struct sk_buff *msg, const char *name, u64 value)
{
	return rdma_nl_put_driver_u64(msg, name, value);
}

static int put_rate(struct sk_buff *msg, const char *rate_name, const char *alpha_name,
		    const struct rove_dcqcn *cc)
{
	return put_value(msg, rate_name, div_u64(cc->rate * BITS_PER_BYTE, 1000)) ?:
	       put_value(msg, alpha_name, cc->alpha / ROVE_ALPHA_SETTING_UNIT);
}

static int put_cc_info(struct sk_buff *msg, const struct rove_qp_cc_info *info)
{
	return put_rate(msg, "rate_kbps", "alpha", &info->requests.cc) ?:
	       put_value(msg, "window", info->requests.cwnd) ?:
	       put_value(msg, "rtt_ns", info->requests.rtt_ns) ?:
	       put_rate(msg, "read_rate_kbps", "read_alpha", &info->responses);
}

static int put_cqn(struct sk_buff *msg, const char *name, const struct ib_cq *ibcq)
{
	return ibcq ? put_value(msg, name, ibcq->res.id) : 0;
}

static int put_word(struct sk_buff *msg, const char *name, const char *word)
{
	return word ? rdma_nl_put_driver_string(msg, name, word) : 0;
}

static int put_queues(struct sk_buff *msg, struct rove_qp *qp)
{
	struct rove_queue_status send, recv;

	rove_qp_query_queues(qp, &send, &recv);
	return put_value(msg, "sends", send.pending) ?:
	       put_value(msg, "max_sends", send.capacity) ?:
	       put_value(msg, "receives", recv.pending) ?:
	       put_value(msg, "max_receives", recv.capacity) ?:
	       put_word(msg, "send_waits_for", send.waits_for) ?:
	       put_word(msg, "recv_waits_for", recv.waits_for);
}

/* For "rdma -dd resource show qp". After an error, ib_core takes back the whole entry. */
static int fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);
	struct rove_ib_qp *owner = to_rove_ib_qp(ibqp);
	struct rove_qp_cc_info info;
	int err = table ? 0 : -EMSGSIZE;

	mutex_lock(&owner->modify_lock);
	if (!err && owner->qp) {
		enum rove_reason reason = READ_ONCE(owner->qp->conn.reason);

		if (rove_qp_query_cc(owner->qp, &info))
			err = put_cc_info(msg, &info);
		err = err ?: put_word(msg, "reason", reason ? rove_reasons[reason].name : NULL) ?:
		      put_queues(msg, owner->qp) ?: put_cqn(msg, "send_cqn", ibqp->send_cq) ?:
		      put_cqn(msg, "recv_cqn", ibqp->recv_cq);
	}
	mutex_unlock(&owner->modify_lock);
	if (!err)
		nla_nest_end(msg, table);
	return err;
}

static int put_cq_state(struct sk_buff *msg, const struct rove_cq *cq)
{
	u32 arm = READ_ONCE(cq->ring.control->arm);
	/* A user's CQ has its completion channel as its context. */
	bool has_channel = cq->ibcq.uobject && cq->ibcq.cq_context;

	return put_value(msg, "held", min(cq->tail - rove_ring_head(&cq->ring), cq->capacity)) ?:
	       rdma_nl_put_driver_string(msg, "armed", arm & ROVE_ARM_NEXT ? "next" :
					 arm & ROVE_ARM_SOLICITED ? "solicited" : "no") ?:
	       put_value(msg, "channel", has_channel) ?: put_value(msg, "events", cq->events) ?:
	       put_value(msg, "lost", cq->lost);
}

/* For "rdma -dd resource show cq". */
static int fill_res_cq_entry(struct sk_buff *msg, struct ib_cq *ibcq)
{
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);
	struct rove_cq *cq = to_rove_cq(ibcq);
	int err = table ? 0 : -EMSGSIZE;

	spin_lock_bh(&cq->push_lock);
	if (!err && cq->buf)
		err = put_cq_state(msg, cq);
	spin_unlock_bh(&cq->push_lock);
	if (!err)
		nla_nest_end(msg, table);
	return err;
}

const struct ib_device_ops rove_stats_ops = {
	.alloc_hw_port_stats = alloc_hw_port_stats,
	.get_hw_stats = get_hw_stats,
	.counter_alloc_stats = counter_alloc_stats,
	.counter_update_stats = counter_update_stats,
	.counter_bind_qp = counter_bind_qp,
	.counter_unbind_qp = counter_unbind_qp,
	.counter_dealloc = counter_dealloc,
	.fill_res_qp_entry = fill_res_qp_entry,
	.fill_res_cq_entry = fill_res_cq_entry,
};
