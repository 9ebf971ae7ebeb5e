/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The kinds of key. Each create function returns a key for the caller to
 * publish, or an ERR_PTR(). The bind and register functions execute work
 * requests: they run under RCU with BHs off, and change nothing if they fail.
 */
#ifndef ROVE_MEM_KINDS_H
#define ROVE_MEM_KINDS_H

#include "mem/key.h"

/* A range of the calling process, and how it is to be addressed. */
struct rove_user_range {
	u64 start;
	u64 length;
	u64 iova;
	u32 access;
};

static inline void rove_key_set_user_range(struct rove_key *key,
					   const struct rove_user_range *range)
{
	key->access = range->access | ROVE_ACCESS_LOCAL_READ;
	key->iova = range->iova;
	key->length = range->length;
	key->first_page_offset = offset_in_page(range->start);
}

/* pinned.c */
struct rove_key *rove_pinned_key_create(struct rove_port *port, struct ib_pd *pd,
					const struct rove_user_range *range,
					const struct rove_key *old);
struct rove_key *rove_dm_key_create(struct ib_pd *pd, const struct rove_user_range *range,
				    void *bytes);

/* dmabuf.c */
struct rove_key *rove_dmabuf_key_create(struct ib_pd *pd, const struct rove_user_range *range,
					int fd);

/* odp.c, which is built only with CONFIG_INFINIBAND_ON_DEMAND_PAGING */
struct rove_key *rove_odp_key_create(struct ib_pd *pd, const struct rove_user_range *range);

/* kernel.c */
struct rove_key *rove_dma_key_create(struct ib_pd *pd, u32 access);
struct rove_key *rove_fast_key_create(struct ib_pd *pd, u32 max_pages);
int rove_fast_key_map_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			 unsigned int *sg_offset);
bool rove_fast_key_register(struct rove_port *port, const struct ib_pd *pd,
			    const struct rove_send_bind *request);

/* window.c */
struct rove_key *rove_window_key_create(struct ib_pd *pd, enum ib_mw_type type);
bool rove_window_key_bind(struct rove_port *port, const struct ib_pd *pd, u32 qpn,
			  const struct rove_send_bind *request);

struct rove_mr {
	struct ib_mr ibmr;
	struct rove_key *key;
	u64 start;		/* the address of a user's MR in its process */
	/* The memory is the process's, and not a dma-buf or device memory. */
	bool is_in_process;
	bool replaced;		/* by re-registration; the new MR counts against max_mr instead */
};

static inline struct rove_mr *to_rove_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct rove_mr, ibmr);
}

#endif /* ROVE_MEM_KINDS_H */
