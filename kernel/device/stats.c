// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The counters of "rdma statistic" and hw_counters/. Where mlx5 counts the same
 * thing the name is its, so that monitoring tools know it. Names never change.
 */
#include "device/device.h"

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
	[ROVE_RX_CNP_IGNORED].name	 = "rp_cnp_ignored",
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
	[ROVE_RETRIES_EXCEEDED].name	 = "req_transport_retries_exceeded",
	[ROVE_RNR_RETRIES_EXCEEDED].name = "req_rnr_retries_exceeded",
	[ROVE_SEND_ERRORS].name		 = "req_cqe_error",
	[ROVE_SEND_FLUSHES].name	 = "req_cqe_flush_error",
	[ROVE_RECV_ERRORS].name		 = "resp_cqe_error",
	[ROVE_RECV_FLUSHES].name	 = "resp_cqe_flush_error",
	[ROVE_PAGE_FAULTS].name		 = "page_faults",
};

static struct rdma_hw_stats *alloc_hw_port_stats(struct ib_device *ibdev, u32 port_num)
{
	return rdma_alloc_hw_stats_struct(descs, ROVE_COUNTERS, RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port_num,
			int index)
{
	enum rove_counter counter;

	for (counter = 0; counter < ROVE_COUNTERS; counter++)
		stats->value[counter] = rove_port_counter(to_rove_port(ibdev), counter);
	return ROVE_COUNTERS;
}

const struct ib_device_ops rove_stats_ops = {
	.alloc_hw_port_stats = alloc_hw_port_stats,
	.get_hw_stats = get_hw_stats,
};
