# SPDX-License-Identifier: GPL-2.0-only OR MIT

ccflags-y += -I$(src)/kernel -I$(src)/include -I$(obj)/generated

# An OFED tree replaces ib_core, so its headers and symbols must come before the kernel's.
ifneq ($(OFED),)
ofed_symbols := $(OFED)/Module.symvers
ifeq ($(wildcard $(ofed_symbols)),)
$(error OFED=$(OFED) must be the absolute path of a folder with include/ and Module.symvers)
endif
NOSTDINC_FLAGS += -I$(OFED)/include -I$(OFED)/include/uapi
ccflags-y += $(addprefix -include ,$(wildcard $(OFED)/include/linux/compat-2.6.h))
KBUILD_EXTRA_SYMBOLS += $(ofed_symbols)
endif

obj-m += rove.o
rove-y := kernel/main.o kernel/compat/ops.o \
	$(addprefix kernel/device/, gid.o inject.o link.o netdev.o pma.o stats.o sysfs.o) \
	$(addprefix kernel/verbs/, ah.o context.o cq.o device.o dm.o methods.o mr.o multicast.o \
		post.o qp.o query.o srq.o) \
	$(addprefix kernel/qp/, explain.o input.o modify.o posted.o qp.o status.o) \
	$(addprefix kernel/requester/, congestion.o gate.o input.o recovery.o requester.o \
		retransmit.o timers.o ud.o wqe.o xmit.o) \
	$(addprefix kernel/responder/, execute.o input.o recvq.o replies.o responder.o ud.o xmit.o) \
	$(addprefix kernel/conn/, conn.o cwnd.o event.o ooo.o peer.o sender.o trace.o) \
	$(addprefix kernel/mem/, access.o dmabuf.o explain.o fault.o kernel.o key.o pinned.o window.o) \
	$(addprefix kernel/strict/, hold.o landings.o late.o watch.o) \
	$(addprefix kernel/net/, direct.o endpoint.o evidence.o frame.o gid.o inject.o ipsec.o \
		loopback.o mcast.o merge.o next_hop.o pages.o routing.o routing_input.o rx.o \
		train.o tsq.o v1.o) \
	$(addprefix kernel/object/, ah.o counters.o cq.o path.o pd.o port.o ring_buf.o rq.o \
		settings.o sq.o srq.o table.o user.o) \
	$(addprefix kernel/diag/, journal.o reason.o rules.o) \
	$(addprefix kernel/sched/, doorbell.o engine.o task.o) \
	$(addprefix kernel/cc/, aimd.o algorithms.o dcqcn.o) \
	$(addprefix kernel/proto/, crc32.o gso_probe.o icrc.o packet.o reorder.o run.o)
rove-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += kernel/mem/odp.o kernel/strict/shadow.o
rove-$(CONFIG_X86_64) += kernel/proto/crc32_clmul.o

# The tests are a module of their own, with its own copy of the code that they test.
ifeq ($(CONFIG_KUNIT)$(ROVE_KUNIT),yy)
obj-m += rove_kunit.o
rove_kunit-y := $(addprefix tests/unit/kunit/, aimd_test.o crc_test.o dcqcn_test.o flow_test.o \
	link_test.o packet_test.o proto.o psn_test.o reorder_test.o) \
	$(addprefix tests/unit/sim/, link.o memory.o sim.o tasks.o transport.o)
rove_kunit-$(CONFIG_X86_64) += tests/unit/kunit/proto_clmul.o
asflags-y += -I$(src)/kernel
endif

# Modules that only the guest tests load.
ifeq ($(ROVE_TEST_MODULES),y)
obj-m += rove_adapter.o rove_warn.o rove_wire_nic.o $(if $(CONFIG_DCB),rove_dcb_nic.o)
rove_adapter-y := tests/programs/modules/adapter.o
rove_dcb_nic-y := tests/programs/modules/dcb_nic.o
rove_wire_nic-y := tests/programs/modules/wire_nic.o
rove_warn-y := tests/programs/modules/warn.o
endif

# compat/probed.h defines HAVE_<NAME> for each kernel/compat/probes/<name>.c that compiles.
compat := $(src)/kernel/compat
answers := $(patsubst $(compat)/%.c,generated/%.h,$(sort $(wildcard $(compat)/probes/*.c)))
baseline := $(obj)/generated/probes/baseline.h
probed := generated/compat/probed.h

quiet_cmd_probe = PROBE   $*
      cmd_probe = mkdir -p $(@D); \
	$(CONFIG_SHELL) $(compat)/probe.sh $< $(CC) $(filter-out -Wp$(comma)-M%,$(c_flags)) >$@

$(obj)/generated/probes/%.h: $(compat)/probes/%.c $(compat)/probe.sh $(ofed_symbols) FORCE
	$(call if_changed,probe)

# A kernel that is too old is told so before anything else can fail.
$(filter-out $(baseline),$(addprefix $(obj)/,$(answers))): | $(baseline)

quiet_cmd_gather = GEN     $@
      cmd_gather = mkdir -p $(@D); cat $(real-prereqs) >$@

$(obj)/$(probed): $(addprefix $(obj)/,$(answers)) FORCE
	$(call if_changed,gather)

$(addprefix $(obj)/, $(rove-y) $(rove_adapter-y) $(rove_wire_nic-y)): | $(obj)/$(probed)
targets += $(answers) $(probed)
