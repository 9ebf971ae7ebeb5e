/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the rove module and its libibverbs provider share.
 * Documentation/abi.md has the ordering rules.
 *
 * Every structure has one layout for 32-bit and 64-bit programs. Reserved
 * fields are written as zero.
 */
#ifndef ROVE_ABI_H
#define ROVE_ABI_H

#include <linux/types.h>

/*
 * A provider works only with a module of the same version, so raise it with any change to this
 * file. All of rove's versions are clear of the small numbers that other drivers have.
 */
#define ROVE_ABI_VERSION	104
#define ROVE_ABI_LOWEST		100
/* "rove" in ASCII, far beyond enum rdma_driver_id. */
#define ROVE_DRIVER_ID		0x726f7665

/* The doorbell: a driver method of UVERBS_OBJECT_QP. */
enum rove_qp_method {
	ROVE_METHOD_QP_DOORBELL = 0x1000,
};

enum rove_doorbell_attr {
	ROVE_ATTR_DOORBELL_QP = 0x1000,
};

/* The doorbell of a strict SRQ: a driver method of UVERBS_OBJECT_SRQ. */
enum rove_srq_method {
	ROVE_METHOD_SRQ_DOORBELL = 0x1000,
};

enum rove_srq_attr {
	ROVE_ATTR_SRQ = 0x1000,
};

/* The driver methods of UVERBS_OBJECT_CQ. */
enum rove_cq_method {
	/* Does, once, the work that the CQ is waiting for. */
	ROVE_METHOD_CQ_BUSY_POLL = 0x1000,
	/* Sends the event of a CQ that held completions when it was armed. */
	ROVE_METHOD_CQ_NOTIFY,
};

enum rove_cq_attr {
	ROVE_ATTR_CQ = 0x1000,
};

/* A driver method of UVERBS_OBJECT_DEVICE, which adds a sentence to the kernel's journal. */
enum rove_device_method {
	ROVE_METHOD_DEVICE_REPORT = 0x1000,
};

enum rove_report_attr {
	ROVE_ATTR_REPORT = 0x1000,
};

enum rove_report_kind {
	ROVE_REPORT_VERB,
	ROVE_REPORT_POST,
	ROVE_REPORT_QUEUE_FULL,
	ROVE_REPORT_ATTR_RANGE,
	ROVE_REPORT_NO_GRH,
	ROVE_REPORT_GID_INDEX,
	ROVE_REPORT_GID_FAMILY,
	ROVE_REPORT_UNREACHABLE,
	ROVE_REPORT_BUFFER_FREED,
	ROVE_REPORT_POSTED_AT,
};

struct rove_report {
	__u32 kind;		/* enum rove_report_kind */
	__u32 qpn;		/* or 0 */
	char text[184];
};

/* A driver method of UVERBS_OBJECT_DM, which gives a struct rove_dm_resp. */
enum rove_dm_method {
	ROVE_METHOD_DM_QUERY = 0x1000,
};

enum rove_dm_attr {
	ROVE_ATTR_DM = 0x1000,
	ROVE_ATTR_DM_RESP,
};

enum rove_ring_flag {
	/* The kernel is not watching this ring: ring the doorbell. */
	ROVE_RING_DOORBELL	= 1 << 0,
	/* The kernel has destroyed the queue, or the whole device. */
	ROVE_RING_DEAD		= 1 << 1,
	/* The completion ring was full, and a completion is lost. */
	ROVE_RING_OVERRUN	= 1 << 2,
};

enum rove_cq_arm {
	ROVE_ARM_SOLICITED	= 1 << 0,
	ROVE_ARM_NEXT		= 1 << 1,
};

/* Indices run free; entry i is in slot i % depth. Only fields with one writer share a line. */
struct rove_ring_control {
	__u32 tail;		/* the producer writes it */
	__u32 reserved0[15];
	__u32 head;		/* the consumer writes it */
	__u32 reserved1[15];
	__u32 flags;		/* enum rove_ring_flag; the kernel writes it */
	__u32 busy_poll;	/* the kernel sets it while ROVE_METHOD_CQ_BUSY_POLL may help */
	__u32 strict;		/* fixed; if it is set, every post rings the doorbell */
	__u32 blamed;		/* one more than the index of the latest request with a finding */
	__u32 reserved2[12];
	__u32 arm;		/* enum rove_cq_arm; consumer sets, kernel clears */
	__u32 reserved3[15];
};

struct rove_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 key;
};

enum rove_send_flag {
	ROVE_SEND_FENCE		= 1 << 0,
	ROVE_SEND_SIGNALED	= 1 << 1,
	ROVE_SEND_SOLICITED	= 1 << 2,
	ROVE_SEND_INLINE	= 1 << 3,
};

struct rove_send_remote {
	__aligned_u64 addr;
	__u32 rkey;
	__u32 reserved;
	__aligned_u64 compare_add;
	__aligned_u64 swap;
};

struct rove_send_datagram {
	__u32 ah;		/* rove_create_ah_resp.id */
	__u32 qpn;
	__u32 qkey;
	/* With rove_send_route, a copy of the AH, for when that has been destroyed. */
	__u32 flow_label;
	__u8 dgid[16];
};

struct rove_send_route {
	__u8 sgid_index;
	__u8 hop_limit;		/* rove_create_ah_resp.hop_limit */
	__u8 traffic_class;
	__u8 service_level;
};

struct rove_send_flush {
	__aligned_u64 addr;
	__u32 rkey;
	__u8 placement;		/* enum ibv_placement_type */
	__u8 selectivity;	/* enum ibv_selectivity_level */
	__u16 reserved;
	__aligned_u64 length;
};

/* Binds the memory window whose number is in @key, and gives it that key. */
struct rove_send_bind {
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 key;
	__u32 mr_key;
	__u32 access;		/* enum ib_uverbs_access_flags */
	__u32 reserved;
};

/* Values of enum ibv_wr_opcode that the UAPI of older kernels lacks. */
enum rove_wr_opcode {
	ROVE_WR_FLUSH		= 14,
	ROVE_WR_ATOMIC_WRITE	= 15,	/* its eight bytes are inline */
};

/* Followed by @count SGEs or, with ROVE_SEND_INLINE, @count bytes. */
struct rove_send_wqe {
	__aligned_u64 wr_id;
	__u8 opcode;		/* enum ibv_wr_opcode */
	__u8 flags;		/* enum rove_send_flag */
	__u16 count;
	union {
		__be32 imm_data;
		__u32 invalidate_key;
	};
	union {
		struct rove_send_remote remote;
		struct rove_send_datagram datagram;
		struct rove_send_flush flush;
		struct rove_send_bind bind;
	};
	union {
		__u32 srqn;			/* XRC */
		struct rove_send_route route;	/* UD */
	};
	__u32 reserved[3];
};

/* Followed by @num_sge SGEs. */
struct rove_recv_wqe {
	__aligned_u64 wr_id;
	__u32 num_sge;
	__u32 reserved;
};

enum rove_cqe_flag {
	ROVE_CQE_GRH	= 1 << 0,
	ROVE_CQE_IMM	= 1 << 1,
	ROVE_CQE_IPV4	= 1 << 2,	/* the GRH holds an IPv4 header */
	ROVE_CQE_VLAN	= 1 << 3,
	ROVE_CQE_INV	= 1 << 4,
	ROVE_CQE_SRQ	= 1 << 5,	/* of a shared queue, so wqe_index means nothing */
	ROVE_CQE_V1	= 1 << 6,	/* it came by RoCEv1 */
};

struct rove_cqe {
	__aligned_u64 wr_id;
	__aligned_u64 qp_cookie;	/* rove_create_qp_req.cookie */
	__u32 wqe_index;	/* this WQE and all before it have left the ring */
	__u32 qpn;
	__u32 byte_len;
	union {
		__be32 imm_data;
		__u32 invalidated_key;
	};
	__u32 src_qpn;
	__u8 status;		/* enum ibv_wc_status */
	__u8 opcode;		/* enum ibv_wc_opcode, valid for errors too */
	__u16 flags;		/* enum rove_cqe_flag */
	__u16 vlan_id;
	__u16 reason;		/* of an error, for vendor_err */
	__u16 reserved0[2];
	__aligned_u64 timestamp_ns;	/* CLOCK_MONOTONIC, if the CQ was made with timestamps */
	/* The kernel writes these two as zero, and the provider keeps its own notes in them. */
	__u32 earlier;		/* the index of the previous completion of the same work queue */
	__u32 is_discarded;	/* its QP has been reset or destroyed */
};

/* The arguments for mmap() on the command file. */
struct rove_mapping {
	__aligned_u64 offset;
	__aligned_u64 length;
};

struct rove_dm_resp {
	struct rove_mapping mapping;
	__aligned_u64 length;	/* as it was asked for */
};

/* Where a ring is within a mapping. */
struct rove_ring_layout {
	__u32 control_offset;
	__u32 slots_offset;
	__u32 depth;		/* a power of two */
	__u32 stride;		/* bytes a slot */
};

/* A queue moves only when its new ring is mapped, so that a failed mmap() loses nothing. */
enum rove_resize_step {
	ROVE_RESIZE_PREPARE,	/* make the ring, and leave the queue as it is */
	ROVE_RESIZE_MOVE,	/* move the queue to the prepared ring */
	ROVE_RESIZE_CANCEL,	/* free the prepared ring */
};

struct rove_resize_req {
	__u32 step;		/* enum rove_resize_step */
};

/* The response to creating or resizing a CQ or an SRQ. A resized queue's old ring is dead. */
struct rove_queue_resp {
	struct rove_mapping mapping;
	struct rove_ring_layout ring;
};

struct rove_create_qp_req {
	__aligned_u64 cookie;
	__u32 ordinal;		/* how many QPs the process has made before, for "strict" */
	__u32 reserved;
};

struct rove_create_qp_resp {
	struct rove_mapping mapping;
	struct rove_ring_layout send_ring;
	struct rove_ring_layout recv_ring;
};

struct rove_create_ah_resp {
	__u32 id;
	__u8 hop_limit;		/* as ib_core has chosen it */
	__u8 reserved[3];
};

#endif /* ROVE_ABI_H */
