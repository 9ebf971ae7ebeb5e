// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* ports/1/counters/, which ib_core reads by asking a port's performance agent. */
#include <rdma/ib_pma.h>

#include "device/device.h"

/* A performance MAD's data begins with this many reserved bytes. */
#define RESERVED_LEN	40

static u64 port_total(struct rove_port *port, enum rove_counter counter)
{
	return rove_stats_total(&port->stats, counter);
}

/* The narrow counters stop at their largest value. Those of the link are the netdev's. */
static void get_errors(struct rove_device *device, struct ib_pma_portcounters *out)
{
	struct rove_port *port = &device->port;
	u64 errors = port_total(port, ROVE_RX_MALFORMED) + port_total(port, ROVE_RX_ICRC_ERRORS);
	u32 downs = atomic_read(&device->ndev->carrier_down_count) +
		    atomic_read(&device->link_downed);
	struct rtnl_link_stats64 link;

	rcu_read_lock();
	dev_get_stats(device->ndev, &link);
	rcu_read_unlock();

	out->link_downed_counter = min_t(u32, downs, U8_MAX);
	out->symbol_error_counter = cpu_to_be16(min_t(u64, link.rx_crc_errors +
						      link.rx_frame_errors, U16_MAX));
	/* Its low four bits are excessive_buffer_overrun_errors. */
	out->link_overrun_errors = min_t(u64, link.rx_over_errors + link.rx_missed_errors, 15);
	out->port_rcv_errors = cpu_to_be16(min_t(u64, errors + link.rx_errors, U16_MAX));
	out->port_xmit_discards = cpu_to_be16(min_t(u64, port_total(port, ROVE_TX_LOCAL_DROPS),
						    U16_MAX));
	out->port_rcv_constraint_errors = min_t(u64, port_total(port, ROVE_RX_BAD_PKEY), U8_MAX);
	out->port_xmit_wait = cpu_to_be32(min_t(u64, port_total(port, ROVE_TX_WAITS), U32_MAX));
}

/* Data is counted in words of four bytes. */
static void get_traffic(struct rove_port *port, struct ib_pma_portcounters_ext *out)
{
	u64 sent_to_groups = port_total(port, ROVE_TX_MULTICAST);
	u64 received_by_groups = port_total(port, ROVE_RX_MULTICAST);
	u64 sent = port_total(port, ROVE_TX_PACKETS), received = port_total(port, ROVE_RX_PACKETS);

	out->port_xmit_data = cpu_to_be64(port_total(port, ROVE_TX_BYTES) / 4);
	out->port_rcv_data = cpu_to_be64(port_total(port, ROVE_RX_BYTES) / 4);
	out->port_xmit_packets = cpu_to_be64(sent);
	out->port_rcv_packets = cpu_to_be64(received);
	out->port_unicast_xmit_packets = cpu_to_be64(sent - min(sent, sent_to_groups));
	out->port_unicast_rcv_packets = cpu_to_be64(received - min(received, received_by_groups));
	out->port_multicast_xmit_packets = cpu_to_be64(sent_to_groups);
	out->port_multicast_rcv_packets = cpu_to_be64(received_by_groups);
}

/* Only sysfs is answered, which has no @in_wc. A MAD from the wire goes on to its agent. */
static int process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *in_wc,
		       const struct ib_grh *in_grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	void *data = out->data + RESERVED_LEN;
	struct ib_class_port_info *info = data;

	if (in_wc || in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT ||
	    in->mad_hdr.method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS;

	if (in->mad_hdr.attr_id == IB_PMA_CLASS_PORT_INFO)
		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	else if (in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS)
		get_errors(to_rove_device(ibdev), data);
	else if (in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT)
		get_traffic(to_rove_port(ibdev), data);
	else
		return IB_MAD_RESULT_SUCCESS;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops rove_pma_ops = {
	.process_mad = process_mad,
};
