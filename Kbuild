# SPDX-License-Identifier: GPL-2.0-only OR MIT

ccflags-y += -I$(src)/kernel -I$(src)/include -I$(obj)/generated

obj-m += rove.o
rove-y := kernel/main.o \
	$(addprefix kernel/device/, gid.o link.o netdev.o pma.o stats.o sysfs.o) \
	$(addprefix kernel/verbs/, ah.o context.o cq.o device.o doorbell.o mr.o multicast.o \
		plug.o post.o qp.o query.o srq.o) \
	$(addprefix kernel/transport/, completer.o congestion.o datagram.o dispatch.o engine.o \
		execute.o fault.o hold.o memory.o modify.o outbox.o qp.o recvq.o replies.o \
		report.o requester.o resend.o responder.o sender.o sendq.o throttle.o trace.o) \
	$(addprefix kernel/net/, endpoint.o group.o inroute.o output.o pages.o routing.o rx.o \
		source.o train.o) \
	$(addprefix kernel/object/, ah.o counters.o cq.o key.o mr.o mw.o path.o port.o region.o \
		rq.o settings.o sq.o srq.o table.o) \
	$(addprefix kernel/proto/, crc32.o dcqcn.o icrc.o packet.o recovery.o sequence.o trial.o)
rove-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += kernel/object/paging.o
rove-$(CONFIG_X86_64) += kernel/proto/crc32_clmul.o

# The tests are a module of their own, with its own copy of the protocol logic.
ifeq ($(CONFIG_KUNIT)$(ROVE_KUNIT),yy)
obj-m += rove_kunit.o
rove_kunit-y := $(addprefix tests/kunit/, crc_test.o dcqcn_test.o flow_test.o packet_test.o \
	proto.o psn_test.o schedule_test.o)
rove_kunit-$(CONFIG_X86_64) += tests/kunit/proto_clmul.o
asflags-y += -I$(src)/kernel
endif

# A netdev with DCB, for the tests of rovectl.
ifeq ($(CONFIG_DCB)$(ROVE_TEST_NIC),yy)
obj-m += rove_dcb_nic.o
rove_dcb_nic-y := tests/nic/dcb_nic.o
endif

# compat/probed.h defines HAVE_<NAME> for each kernel/compat/probes/<name>.c that compiles.
probes := $(wildcard $(src)/kernel/compat/probes/*.c)
probed := generated/compat/probed.h

quiet_cmd_probe = PROBE   $@
      cmd_probe = mkdir -p $(@D); for probe in $(probes); do \
		if $(CC) $(filter-out -Wp$(comma)-M%,$(c_flags)) -fsyntax-only \
		   -Werror=incompatible-pointer-types $$probe 2>/dev/null; then \
			echo "\#define HAVE_$$(basename $$probe .c | tr a-z A-Z)"; \
		fi; \
	done >$@

$(obj)/$(probed): $(probes) FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/, $(rove-y)): | $(obj)/$(probed)
targets += $(probed)
