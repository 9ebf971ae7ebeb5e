// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* rove's own ioctl methods: doorbells, two for CQs, reports, and where device memory is. */
#include <linux/nospec.h>
#include <rdma/uverbs_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "strict/watch.h"
#include "verbs/device.h"
#include "verbs/objects.h"

#define UVERBS_MODULE_NAME rove
#include <rdma/uverbs_named_ioctl.h>

static int UVERBS_HANDLER(ROVE_METHOD_QP_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, ROVE_ATTR_DOORBELL_QP);

	/* The handle of an XRC target is ib_core's own structure, which points to ours. */
	rove_doorbell_ring(&to_rove_ib_qp(ibqp->real_qp)->qp->doorbell);
	return 0;
}

static int UVERBS_HANDLER(ROVE_METHOD_SRQ_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct rove_srq *srq = to_rove_srq(uverbs_attr_get_obj(attrs, ROVE_ATTR_SRQ));

	mutex_lock(&srq->resize_lock);
	if (srq->rq.watch)
		rove_watch_mark_receives(srq->rq.watch, 0);
	mutex_unlock(&srq->resize_lock);
	return 0;
}

static int UVERBS_HANDLER(ROVE_METHOD_CQ_BUSY_POLL)(struct uverbs_attr_bundle *attrs)
{
	struct ib_cq *ibcq = uverbs_attr_get_obj(attrs, ROVE_ATTR_CQ);

	rove_cq_busy_poll(to_rove_cq(ibcq),
			  READ_ONCE(to_rove_port(ibcq->device)->settings.busy_poll));
	return 0;
}

static int UVERBS_HANDLER(ROVE_METHOD_CQ_NOTIFY)(struct uverbs_attr_bundle *attrs)
{
	rove_cq_notify_held(to_rove_cq(uverbs_attr_get_obj(attrs, ROVE_ATTR_CQ)));
	return 0;
}

/* The record is the caller's own, so it can mislead no other user. */
static int UVERBS_HANDLER(ROVE_METHOD_DEVICE_REPORT)(struct uverbs_attr_bundle *attrs)
{
	static const enum rove_reason reasons[] = {
		[ROVE_REPORT_VERB] = ROVE_ERR_VERB,
		[ROVE_REPORT_POST] = ROVE_ERR_POST,
		[ROVE_REPORT_QUEUE_FULL] = ROVE_ERR_QUEUE_FULL,
		[ROVE_REPORT_ATTR_RANGE] = ROVE_ERR_ATTR_RANGE,
		[ROVE_REPORT_NO_GRH] = ROVE_ERR_NO_GRH,
		[ROVE_REPORT_GID_INDEX] = ROVE_ERR_GID_INDEX,
		[ROVE_REPORT_GID_FAMILY] = ROVE_ERR_GID_FAMILY,
		[ROVE_REPORT_UNREACHABLE] = ROVE_ERR_UNREACHABLE,
		[ROVE_REPORT_BUFFER_FREED] = ROVE_ERR_BUFFER_FREED,
		[ROVE_REPORT_POSTED_AT] = ROVE_ERR_POSTED_AT,
	};
	struct ib_ucontext *ucontext = ib_uverbs_get_ucontext(attrs);
	struct rove_report report;
	struct rove_owner owner;
	int err;

	err = PTR_ERR_OR_ZERO(ucontext) ?: uverbs_copy_from(&report, attrs, ROVE_ATTR_REPORT);
	if (err)
		return err;
	if (report.kind >= ARRAY_SIZE(reasons))
		return -EOPNOTSUPP;
	owner = rove_current_owner(to_rove_port(ucontext->device), report.qpn);
	rove_why(&owner, reasons[array_index_nospec(report.kind, ARRAY_SIZE(reasons))], "%.*s",
		 (int)sizeof(report.text), report.text);
	return 0;
}

static int UVERBS_HANDLER(ROVE_METHOD_DM_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_dm *ibdm = uverbs_attr_get_obj(attrs, ROVE_ATTR_DM);
	struct rove_dm_resp resp = { rove_ring_buf_mapping(to_rove_dm(ibdm)->buf), ibdm->length };

	return uverbs_copy_to(attrs, ROVE_ATTR_DM_RESP, &resp, sizeof(resp));
}

DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_DM_QUERY,
			    UVERBS_ATTR_IDR(ROVE_ATTR_DM, UVERBS_OBJECT_DM, UVERBS_ACCESS_READ,
					    UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(ROVE_ATTR_DM_RESP,
						UVERBS_ATTR_TYPE(struct rove_dm_resp),
						UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_QP_DOORBELL,
			    UVERBS_ATTR_IDR(ROVE_ATTR_DOORBELL_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_SRQ_DOORBELL,
			    UVERBS_ATTR_IDR(ROVE_ATTR_SRQ, UVERBS_OBJECT_SRQ, UVERBS_ACCESS_READ,
					    UA_MANDATORY));

#define THE_CQ	UVERBS_ATTR_IDR(ROVE_ATTR_CQ, UVERBS_OBJECT_CQ, UVERBS_ACCESS_READ, UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_CQ_BUSY_POLL, THE_CQ);
DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_CQ_NOTIFY, THE_CQ);

DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_DEVICE_REPORT,
			    UVERBS_ATTR_PTR_IN(ROVE_ATTR_REPORT,
					       UVERBS_ATTR_TYPE(struct rove_report), UA_MANDATORY));

ADD_UVERBS_METHODS(rove_cq_methods, UVERBS_OBJECT_CQ, &UVERBS_METHOD(ROVE_METHOD_CQ_BUSY_POLL),
		   &UVERBS_METHOD(ROVE_METHOD_CQ_NOTIFY));
ADD_UVERBS_METHODS(rove_dm_methods, UVERBS_OBJECT_DM, &UVERBS_METHOD(ROVE_METHOD_DM_QUERY));
ADD_UVERBS_METHODS(rove_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(ROVE_METHOD_QP_DOORBELL));
ADD_UVERBS_METHODS(rove_srq_methods, UVERBS_OBJECT_SRQ, &UVERBS_METHOD(ROVE_METHOD_SRQ_DOORBELL));
ADD_UVERBS_METHODS(rove_device_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(ROVE_METHOD_DEVICE_REPORT));

const struct uapi_definition rove_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &rove_qp_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_SRQ, &rove_srq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &rove_cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &rove_device_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &rove_dm_methods),
	{}
};
