/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rove

#if !defined(ROVE_DIAG_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ROVE_DIAG_TRACE_H

#include <linux/tracepoint.h>

/* Fires for repeats too, with the sentence of the first. */
TRACE_EVENT(rove_why,
	    TP_PROTO(u32 qpn, const char *reason, const char *text),
	    TP_ARGS(qpn, reason, text),
	    TP_STRUCT__entry(__field(u32, qpn)
			     __array(char, reason, 20)
			     __array(char, text, 188)),
	    TP_fast_assign(__entry->qpn = qpn;
			   strscpy_pad(__entry->reason, reason, sizeof(__entry->reason));
			   strscpy_pad(__entry->text, text, sizeof(__entry->text));),
	    TP_printk("qpn=%u reason=%s: %s", __entry->qpn, __entry->reason, __entry->text));

#endif /* ROVE_DIAG_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH diag
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
