/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rove

#ifndef ROVE_CONN_TRACE_REASONS
#define ROVE_CONN_TRACE_REASONS

/* Numbers rather than an enum, so that tools can read the event's format. */
#define ROVE_RESEND_NAK		0
#define ROVE_RESEND_GAP		1
#define ROVE_RESEND_PROBE	2
#define ROVE_RESEND_GO_BACK	3
#define ROVE_RESEND_TIMEOUT	4
#define ROVE_RESEND_RNR		5
#define ROVE_RESEND_LOCAL	6

#endif

#if !defined(ROVE_CONN_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ROVE_CONN_TRACE_H

#include <linux/tracepoint.h>

#include "conn/cwnd.h"
#include "proto/psn.h"

/* Rates are bytes a second, and 0 is no limit. */
TRACE_EVENT(rove_rate,
	    TP_PROTO(u32 qpn, bool responses, const struct rove_dcqcn *cc),
	    TP_ARGS(qpn, responses, cc),
	    TP_STRUCT__entry(__field(u64, rate)
			     __field(u64, target)
			     __field(u32, qpn)
			     __field(u32, alpha)
			     __field(bool, responses)),
	    TP_fast_assign(__entry->rate = cc->rate;
			   __entry->target = cc->target;
			   __entry->qpn = qpn;
			   __entry->alpha = cc->alpha / ROVE_ALPHA_SETTING_UNIT;
			   __entry->responses = responses;),
	    TP_printk("qpn=%u of=%s rate=%llu target=%llu alpha=%u", __entry->qpn,
		      __entry->responses ? "responses" : "requests", __entry->rate,
		      __entry->target, __entry->alpha));

/* The window of all QPs from one address to another has heard of an ACK, a loss or a mark. */
TRACE_EVENT(rove_window,
	    TP_PROTO(const struct rove_cwnd *cwnd),
	    TP_ARGS(cwnd),
	    TP_STRUCT__entry(__field_struct(struct in6_addr, local)
			     __field_struct(struct in6_addr, remote)
			     __field(u64, rate)
			     __field(u32, window)
			     __field(u32, in_flight)
			     __field(u32, rtt_ns)
			     __field(u32, min_rtt_ns)),
	    TP_fast_assign(__entry->local = cwnd->path.local.ip;
			   __entry->remote = cwnd->path.remote;
			   __entry->rate = cwnd->cc.rate;
			   __entry->window = cwnd->cc.cwnd;
			   __entry->in_flight = cwnd->in_flight;
			   __entry->rtt_ns = cwnd->cc.rtt.latest_ns;
			   __entry->min_rtt_ns = cwnd->cc.rtt.min_ns;),
	    TP_printk("from=%pI6c to=%pI6c window=%u in_flight=%u rate=%llu rtt_ns=%u min_rtt_ns=%u",
		      &__entry->local, &__entry->remote, __entry->window, __entry->in_flight,
		      __entry->rate, __entry->rtt_ns, __entry->min_rtt_ns));

TRACE_EVENT(rove_resend,
	    TP_PROTO(u32 qpn, u32 psn, u32 psns, u32 window, u32 reason),
	    TP_ARGS(qpn, psn, psns, window, reason),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __field(u32, psn)
			     __field(u32, psns)
			     __field(u32, window)
			     __field(u32, reason)),
	    TP_fast_assign(__entry->qpn = qpn;
			   __entry->psn = psn & ROVE_PSN_MASK;
			   __entry->psns = psns;
			   __entry->window = window;
			   __entry->reason = reason;),
	    TP_printk("qpn=%u psn=%u psns=%u window=%u reason=%s", __entry->qpn, __entry->psn,
		      __entry->psns, __entry->window,
		      __print_symbolic(__entry->reason,
				       { ROVE_RESEND_NAK, "nak" },
				       { ROVE_RESEND_GAP, "gap" },
				       { ROVE_RESEND_PROBE, "probe" },
				       { ROVE_RESEND_GO_BACK, "go_back" },
				       { ROVE_RESEND_TIMEOUT, "timeout" },
				       { ROVE_RESEND_RNR, "rnr" },
				       { ROVE_RESEND_LOCAL, "local" })));

/* A QP has moved to ERR or SQE by itself. The reasons are those of diag/reason.c. */
TRACE_EVENT(rove_qp_error,
	    TP_PROTO(u32 qpn, const char *reason),
	    TP_ARGS(qpn, reason),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __array(char, reason, 20)),
	    TP_fast_assign(__entry->qpn = qpn;
			   strscpy(__entry->reason, reason, sizeof(__entry->reason));),
	    TP_printk("qpn=%u reason=%s", __entry->qpn, __entry->reason));

#endif /* ROVE_CONN_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH conn
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
