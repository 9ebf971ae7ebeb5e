/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What one device offers to each user. ibv_query_device() reports these. */
#ifndef ROVE_OBJECT_LIMITS_H
#define ROVE_OBJECT_LIMITS_H

#define ROVE_MAX_PD		1048576
#define ROVE_MAX_XRCD		65536
#define ROVE_MAX_MR		1048576
#define ROVE_MAX_MW		1048576
#define ROVE_MAX_AH		1048576
#define ROVE_MAX_CQ		262144
#define ROVE_MAX_QP		131072
#define ROVE_MAX_SRQ		131072

#define ROVE_MAX_CQE		4194304
#define ROVE_MAX_WR		32768
#define ROVE_MAX_SGE		32
#define ROVE_MAX_INLINE		512
#define ROVE_MAX_RD_ATOMIC	128
#define ROVE_MAX_FAST_PAGES	1024
#define ROVE_MAX_GROUPS		1024
#define ROVE_MAX_GROUP_QPS	256
#define ROVE_GID_TABLE_LEN	256

/* The bytes of device memory. */
#define ROVE_MAX_DM_BYTES	(4 << 20)

#endif /* ROVE_OBJECT_LIMITS_H */
