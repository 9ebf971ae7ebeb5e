/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a port counts. device/stats.c gives the names that users see. */
#ifndef ROVE_OBJECT_COUNTERS_H
#define ROVE_OBJECT_COUNTERS_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/xarray.h>

enum rove_counter {
	ROVE_TX_PACKETS,
	ROVE_TX_BYTES,
	ROVE_TX_TRAINS,
	ROVE_TX_LOCAL_DROPS,
	ROVE_TRAIN_FALLBACKS,
	ROVE_RX_PACKETS,
	ROVE_RX_BYTES,
	ROVE_RX_TRAINS,
	ROVE_RX_MALFORMED,
	ROVE_RX_ICRC_ERRORS,
	ROVE_RX_NO_QP,
	ROVE_RX_BAD_PKEY,
	ROVE_RX_BAD_QKEY,
	ROVE_RX_MARKED,
	ROVE_CNPS_SENT,
	ROVE_CNPS_HANDLED,
	ROVE_CNPS_IGNORED,
	ROVE_RX_WRITE_REQUESTS,
	ROVE_RX_READ_REQUESTS,
	ROVE_RX_ATOMIC_REQUESTS,
	ROVE_OUT_OF_SEQUENCE,
	ROVE_DUPLICATE_REQUESTS,
	ROVE_OUT_OF_BUFFER,
	ROVE_SEQUENCE_NAKS,
	ROVE_IMPLIED_NAKS,
	ROVE_RNR_NAKS,
	ROVE_ACK_TIMEOUTS,
	ROVE_PROBES,
	ROVE_RESENT_PACKETS,
	ROVE_HELD_PACKETS,
	ROVE_RETRIES_EXCEEDED,
	ROVE_RNR_RETRIES_EXCEEDED,
	ROVE_SEND_ERRORS,
	ROVE_SEND_FLUSHES,
	ROVE_RECV_ERRORS,
	ROVE_RECV_FLUSHES,
	ROVE_SEND_ACCESS_ERRORS,
	ROVE_SEND_INVALID,
	ROVE_RECV_ACCESS_ERRORS,
	ROVE_RECV_LENGTH_ERRORS,
	ROVE_PAGE_FAULTS,
	ROVE_REPATHS,
	ROVE_RX_NO_GID,
	ROVE_RX_DISCARDED,
	ROVE_INJECTED_DROPS,
	ROVE_TX_MULTICAST,
	ROVE_RX_MULTICAST,
	ROVE_TX_WAITS,
	ROVE_COUNTERS
};

struct rove_counters {
	u64 value[ROVE_COUNTERS];
};

/* All of a port's counts. Each event is in one set: its QP's, if that is bound to one. */
struct rove_stats {
	struct rove_counters __percpu *common;
	struct mutex lock;	/* keeps a total whole while a set is retired */
	struct xarray sets;
	struct rove_counters retired;
};

int rove_stats_init(struct rove_stats *stats);
void rove_stats_release(struct rove_stats *stats);
int rove_stats_add_set(struct rove_stats *stats, u32 *id);
struct rove_counters __percpu *rove_stats_find_set(struct rove_stats *stats, u32 id);
void rove_stats_remove_set(struct rove_stats *stats, u32 id);
u64 rove_stats_total(struct rove_stats *stats, enum rove_counter counter);
u64 rove_counters_read(const struct rove_counters __percpu *counters, enum rove_counter counter);

static inline void rove_counters_add(struct rove_counters __percpu *counters,
				     enum rove_counter counter, u32 amount)
{
	this_cpu_add(counters->value[counter], amount);
}

#endif /* ROVE_OBJECT_COUNTERS_H */
