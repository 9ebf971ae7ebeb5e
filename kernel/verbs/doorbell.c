// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The one system call of the data path. */
#include <rdma/uverbs_ioctl.h>
#include <rdma/uverbs_std_types.h>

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

DECLARE_UVERBS_NAMED_METHOD(ROVE_METHOD_QP_DOORBELL,
			    UVERBS_ATTR_IDR(ROVE_ATTR_DOORBELL_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));

ADD_UVERBS_METHODS(rove_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(ROVE_METHOD_QP_DOORBELL));

const struct uapi_definition rove_doorbell_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &rove_qp_methods),
	{}
};
