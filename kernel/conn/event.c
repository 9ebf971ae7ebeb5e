// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Asynchronous events. ib_core promises kernel clients that theirs come in process context. */
#include "compat/workqueue.h"
#include "conn/conn.h"

static void conn_call_handler(struct rove_conn *conn, enum ib_event_type type)
{
	struct ib_qp *ibqp = conn->ibqp;
	struct ib_event event = {
		.device = ibqp->device,
		.element.qp = ibqp,
		.event = type,
	};

	ibqp->event_handler(&event, ibqp->qp_context);
}

/* The events' numbers put an error before IB_EVENT_QP_LAST_WQE_REACHED, which it causes. */
static void conn_event_work(struct work_struct *work)
{
	struct rove_conn *conn = container_of(work, struct rove_conn, event_work);
	unsigned long events = xchg(&conn->events, 0);
	unsigned int type;

	for_each_set_bit(type, &events, BITS_PER_LONG)
		conn_call_handler(conn, type);
}

void rove_conn_event(struct rove_conn *conn, enum ib_event_type type)
{
	if (!conn->ibqp->event_handler)
		return;
	/* A program that has seen a completion expects to find the event that came before it. */
	if (conn->is_user) {
		conn_call_handler(conn, type);
		return;
	}
	set_bit(type, &conn->events);
	queue_work(system_dfl_wq, &conn->event_work);
}

void rove_conn_init_events(struct rove_conn *conn)
{
	INIT_WORK(&conn->event_work, conn_event_work);
}

/* Both tasks have been stopped. */
void rove_conn_stop_events(struct rove_conn *conn)
{
	cancel_work_sync(&conn->event_work);
}
