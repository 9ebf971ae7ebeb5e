// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A QEMU plugin that counts how often each instruction makes a cache line move between CPUs. Each
// CPU has a cache that never evicts. A line moves when a CPU reads what another has written, or
// writes what another has cached. All CPUs must be emulated by one thread.
#include <vector>

#include "plugin.hpp"

namespace
{

constexpr unsigned line_shift = 6;
constexpr int loads_and_stores = 3;

struct Line {
	uint16_t holders : 15; // a bit for each CPU that has a copy
	uint16_t was_written : 1;
};

std::vector<Line> lines; // by physical address
plugin::Counts moves;
bool counting;

void start(unsigned /*cpu*/, void * /*argument*/)
{
	lines.clear();
	moves.clear();
	counting = true;
}

void stop(unsigned /*cpu*/, void * /*argument*/)
{
	counting = false;
	plugin::save(moves);
}

void accessed(unsigned cpu, uint32_t access, uint64_t address, void *instruction)
{
	const qemu_plugin_hwaddr *place =
		counting ? qemu_plugin_get_hwaddr(access, address) : nullptr;

	if (!place || qemu_plugin_hwaddr_is_io(place))
		return;

	const size_t index = qemu_plugin_hwaddr_phys_addr(place) >> line_shift;

	if (index >= lines.size())
		lines.resize(index + 1);

	Line &line = lines[index];
	const unsigned self = 1U << cpu;
	const bool writes = qemu_plugin_mem_is_store(access);

	if (writes ? (line.holders & ~self) != 0 : line.was_written && !(line.holders & self))
		moves[reinterpret_cast<uintptr_t>(instruction)]++;
	line.holders = writes ? self : line.holders | self;
	line.was_written |= writes;
}

void translated(uint64_t /*id*/, qemu_plugin_tb *code)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(code); i++) {
		qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(code, i);

		plugin::call_at(instruction, Mark::start, start);
		plugin::call_at(instruction, Mark::stop, stop);
		qemu_plugin_register_vcpu_mem_cb(
			instruction, accessed, plugin::needs_no_registers, loads_and_stores,
			reinterpret_cast<void *>(qemu_plugin_insn_vaddr(instruction)));
	}
}

} // namespace

extern "C" {
int qemu_plugin_version = 1;

int qemu_plugin_install(uint64_t id, const void * /*info*/, int argc, char **argv)
{
	return plugin::install(id, argc, argv, translated);
}
}
