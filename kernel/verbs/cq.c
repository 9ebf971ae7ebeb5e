// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/time_namespace.h>

#include "compat/rdma.h"
#include "object/cq.h"
#include "object/limits.h"
#include "verbs/device.h"
#include "verbs/udata.h"

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	rove_cq_release(to_rove_cq(ibcq));
	rove_resource_return(to_rove_cq(ibcq)->user, ROVE_RESOURCE_CQ);
	return 0;
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = rove_create_cq_udata(attrs);
	struct rove_cq *cq = to_rove_cq(ibcq);
	struct timespec64 offset = {};
	int err;

	if (attr->flags & ~(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION |
			    IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN))
		return -EOPNOTSUPP;
	cq->user = rove_udata_user(ibcq->device, udata);
	err = rove_check_limit(ibcq->device, "ibv_create_cq()", "cqe", attr->cqe, 1,
			       ROVE_MAX_CQE) ?:
	      rove_udata_read(udata, NULL, 0, sizeof(struct rove_queue_resp)) ?:
	      rove_resource_take(cq->user, ROVE_RESOURCE_CQ);
	if (err)
		return err;

	cq->strict = rove_is_strict(ibcq->device, udata);
	err = rove_cq_init(cq, rove_udata_context(udata), attr->cqe);
	if (err) {
		rove_resource_return(cq->user, ROVE_RESOURCE_CQ);
		return err;
	}
	cq->timestamps = attr->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	cq->ignores_overrun = attr->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	timens_add_monotonic(&offset);
	cq->clock_offset_ns = timespec64_to_ns(&offset);
	cq->comp_vector = attr->comp_vector;
	ibcq->cqe = cq->capacity;

	err = rove_udata_write_queue(udata, cq->buf, &cq->ring);
	if (err)
		destroy_cq(ibcq, udata);
	return err;
}

static int resize_user_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata)
{
	struct rove_cq *cq = to_rove_cq(ibcq);
	int ret;

	if (!udata)
		return -EOPNOTSUPP;
	if (rove_check_limit(ibcq->device, "ibv_resize_cq()", "cqe", entries, 1, ROVE_MAX_CQE))
		return -EINVAL;

	mutex_lock(&cq->resize_lock);
	ret = rove_resize_step(&cq->next_ring, udata, entries, sizeof(struct rove_cqe));
	if (ret > 0)
		ret = rove_cq_resize(cq, entries);
	ibcq->cqe = cq->capacity;
	mutex_unlock(&cq->resize_lock);
	return ret;
}

static int modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	rove_cq_moderate(to_rove_cq(ibcq), count, period_us);
	return 0;
}

static void make_wc(struct ib_wc *wc, const struct rove_cqe *cqe)
{
	*wc = (struct ib_wc){
		.wr_id = cqe->wr_id,
		.status = cqe->status,
		.opcode = cqe->opcode,
		.vendor_err = cqe->reason,
		.byte_len = cqe->byte_len,
		.qp = (struct ib_qp *)(uintptr_t)cqe->qp_cookie,
		.ex.imm_data = cqe->imm_data,
		.src_qp = cqe->src_qpn,
		.port_num = ROVE_PORT_NUM,
		.vlan_id = cqe->vlan_id,
	};
	if (cqe->flags & ROVE_CQE_IMM)
		wc->wc_flags |= IB_WC_WITH_IMM;
	if (cqe->flags & ROVE_CQE_INV)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
	if (cqe->flags & ROVE_CQE_VLAN)
		wc->wc_flags |= IB_WC_WITH_VLAN;
	if (cqe->flags & ROVE_CQE_GRH) {
		wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = cqe->flags & ROVE_CQE_IPV4 ? RDMA_NETWORK_IPV4 :
				       cqe->flags & ROVE_CQE_V1 ? RDMA_NETWORK_ROCE_V1 :
								  RDMA_NETWORK_IPV6;
	}
}

/* This and the next serve kernel clients: they are not in uverbs_cmd_mask. */
static int poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wcs)
{
	struct rove_cq *cq = to_rove_cq(ibcq);
	int count = 0, popped = 0;
	unsigned long flags;
	struct rove_cqe cqe;

	spin_lock_irqsave(&cq->poll_lock, flags);
	while (count < max && (popped = rove_cq_pop(cq, &cqe)) > 0)
		make_wc(&wcs[count++], &cqe);
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return count ?: popped;
}

static int req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited_only = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	bool missed;

	missed = rove_cq_arm(to_rove_cq(ibcq), solicited_only ? ROVE_ARM_SOLICITED : ROVE_ARM_NEXT);
	return missed && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

const struct ib_device_ops rove_cq_ops = {
	.create_cq = create_cq,
	.resize_user_cq = resize_user_cq,
	.modify_cq = modify_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, rove_cq, ibcq),
};
