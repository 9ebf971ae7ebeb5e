// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What the device and its port say of themselves. */
#include <rdma/ib_mad.h>
#include <rove/version.h>

#include "compat/rdma.h"
#include "net/ipsec.h"
#include "object/limits.h"
#include "proto/packet.h"
#include "proto/timing.h"
#include "verbs/device.h"
#include "verbs/udata.h"

/* "rov". Its first byte has the local bit set, so no vendor can have this OUI. */
#define VENDOR_ID	0x726f76
#define PART_ID		1

/* IB_ODP_SUPPORT_FLUSH and IB_ODP_SUPPORT_ATOMIC_WRITE, where the kernel has them. */
#define ODP_PLACEMENT	(BIT(6) | BIT(7))

static void offer_paging(struct ib_device_attr *attr)
{
	u32 all = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV;
	u32 reliable = all | IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ | IB_ODP_SUPPORT_ATOMIC |
		       ODP_PLACEMENT;

	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->odp_caps.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	attr->odp_caps.per_transport_caps.rc_odp_caps = reliable;
	attr->odp_caps.per_transport_caps.xrc_odp_caps = reliable & ~IB_ODP_SUPPORT_RECV;
	attr->odp_caps.per_transport_caps.uc_odp_caps = all | IB_ODP_SUPPORT_WRITE;
	attr->odp_caps.per_transport_caps.ud_odp_caps = all;
}

static int query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	int err = rove_udata_read(udata, NULL, 0, 0);

	if (err)
		return err;

	*attr = (struct ib_device_attr){
		.fw_ver = (u64)ROVE_VERSION_MAJOR << 32 | ROVE_VERSION_MINOR << 16 |
			  ROVE_VERSION_PATCH,
		.sys_image_guid = ibdev->node_guid,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = PART_ID,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_SRQ_RESIZE |
				    IB_DEVICE_XRC | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				    ROVE_PLACEMENT_CAPS,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_mr_size = U64_MAX,
		.page_size_cap = (u64)PAGE_MASK,
		.max_pd = ROVE_MAX_PD,
		.max_mr = ROVE_MAX_MR,
		.max_mw = ROVE_MAX_MW,
		.max_fast_reg_page_list_len = ROVE_MAX_FAST_PAGES,
		.max_dm_size = ROVE_MAX_DM_BYTES,
		.max_ah = ROVE_MAX_AH,
		.max_cq = ROVE_MAX_CQ,
		.max_cqe = ROVE_MAX_CQE,
		.max_qp = ROVE_MAX_QP,
		.max_qp_wr = ROVE_MAX_WR,
		.max_send_sge = ROVE_MAX_SGE,
		.max_recv_sge = ROVE_MAX_SGE,
		.max_sge_rd = ROVE_MAX_SGE,
		.max_srq = ROVE_MAX_SRQ,
		.max_srq_wr = ROVE_MAX_WR,
		.max_srq_sge = ROVE_MAX_SGE,
		.max_mcast_grp = ROVE_MAX_GROUPS,
		.max_mcast_qp_attach = ROVE_MAX_GROUP_QPS,
		.max_total_mcast_qp_attach = ROVE_MAX_GROUPS * ROVE_MAX_GROUP_QPS,
		.cq_caps = { U16_MAX, U16_MAX },
		/* Timestamps are nanoseconds, and this is in kHz. */
		.hca_core_clock = NSEC_PER_MSEC,
		.timestamp_mask = U64_MAX,
		.max_qp_rd_atom = ROVE_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = ROVE_MAX_RD_ATOMIC,
		.max_res_rd_atom = ROVE_MAX_RD_ATOMIC * ROVE_MAX_QP,
		/* They are the CPU's own atomics, so they are atomic against it too. */
		.atomic_cap = rove_is_strict(ibdev, udata) ? IB_ATOMIC_HCA : IB_ATOMIC_GLOB,
		.max_pkeys = 1,
		.local_ca_ack_delay = ROVE_ACK_TIMEOUT_FLOOR,
	};
	if (IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING))
		offer_paging(attr);
	return 0;
}

/* The slowest rate at 1X or 4X that is not below the netdev's; some programs know no others. */
static void set_rate(struct ib_port_attr *attr, u32 mbps)
{
	static const struct {
		u32 mbps;
		u8 width;
		u16 speed;
	} rates[] = {
		{ 2500, IB_WIDTH_1X, IB_SPEED_SDR },
		{ 5000, IB_WIDTH_1X, IB_SPEED_DDR },
		{ 10000, IB_WIDTH_1X, IB_SPEED_QDR },
		{ 20000, IB_WIDTH_4X, IB_SPEED_DDR },
		{ 25000, IB_WIDTH_1X, IB_SPEED_EDR },
		{ 40000, IB_WIDTH_4X, IB_SPEED_QDR },
		{ 50000, IB_WIDTH_1X, IB_SPEED_HDR },
		{ 56000, IB_WIDTH_4X, IB_SPEED_FDR },
		{ 100000, IB_WIDTH_4X, IB_SPEED_EDR },
		{ 200000, IB_WIDTH_4X, IB_SPEED_HDR },
		{ 400000, IB_WIDTH_4X, IB_SPEED_NDR },
	};
	size_t i = 0;

	while (i < ARRAY_SIZE(rates) - 1 && rates[i].mbps < mbps)
		i++;
	attr->active_width = rates[i].width;
	attr->active_speed = rates[i].speed;
}

static int query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct rove_port *port = to_rove_port(ibdev);

	if (READ_ONCE(port->active)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	} else {
		attr->state = IB_PORT_DOWN;
		attr->phys_state = READ_ONCE(port->admin_up) ? IB_PORT_PHYS_STATE_POLLING :
							       IB_PORT_PHYS_STATE_DISABLED;
	}
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = rove_ipsec_port_mtu(port, to_rove_device(ibdev)->ndev);
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->ip_gids = true;
	attr->gid_tbl_len = ROVE_GID_TABLE_LEN;
	attr->pkey_tbl_len = 1;
	attr->max_msg_sz = ROVE_MAX_MESSAGE;
	attr->max_vl_num = 1;
	attr->bad_pkey_cntr = rove_stats_total(&port->stats, ROVE_RX_BAD_PKEY);
	attr->qkey_viol_cntr = rove_stats_total(&port->stats, ROVE_RX_BAD_QKEY);
	/* Callers do not hold RTNL: other drivers take it here too, in ib_get_eth_speed(). */
	flush_work(&to_rove_device(ibdev)->speed_work);
	set_rate(attr, READ_ONCE(port->speed_mbps));
	return 0;
}

static int get_port_immutable(struct ib_device *ibdev, u32 port_num,
			      struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	if (to_rove_port(ibdev)->has_v1)
		immutable->core_cap_flags |= RDMA_CORE_PORT_IBA_ROCE;
	immutable->gid_tbl_len = ROVE_GID_TABLE_LEN;
	immutable->pkey_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;
	*pkey = ROVE_DEFAULT_PKEY;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *ibdev, u32 port_num)
{
	return IB_LINK_LAYER_ETHERNET;
}

static void get_dev_fw_str(struct ib_device *ibdev, char *str)
{
	strscpy(str, ROVE_VERSION, IB_FW_VERSION_NAME_MAX);
}

const struct ib_device_ops rove_query_ops = {
	.get_dev_fw_str = get_dev_fw_str,
	.query_device = query_device,
	.query_port = query_port,
	.query_pkey = query_pkey,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
};
