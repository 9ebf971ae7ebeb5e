// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A QEMU plugin that counts how often a one-CPU guest executes each instruction.
#include <deque>
#include <vector>

#include "plugin.hpp"

namespace
{

constexpr int inline_add = 0;

// Instructions that run one after the other.
struct Block {
	uint64_t runs = 0;
	std::vector<uint64_t> addresses;
};

std::deque<Block> blocks;

void start(unsigned /*cpu*/, void * /*argument*/)
{
	for (Block &block : blocks)
		block.runs = 0;
}

void stop(unsigned /*cpu*/, void * /*argument*/)
{
	plugin::Counts counts;

	for (const Block &block : blocks)
		for (size_t i = 0; block.runs && i < block.addresses.size(); i++)
			counts[block.addresses[i]] += block.runs;
	plugin::save(counts);
}

void translated(uint64_t /*id*/, qemu_plugin_tb *code)
{
	Block &block = blocks.emplace_back();

	block.addresses.resize(qemu_plugin_tb_n_insns(code));
	for (size_t i = 0; i < block.addresses.size(); i++) {
		qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(code, i);

		block.addresses[i] = qemu_plugin_insn_vaddr(instruction);
		plugin::call_at(instruction, Mark::start, start);
		plugin::call_at(instruction, Mark::stop, stop);
	}
	qemu_plugin_register_vcpu_tb_exec_inline(code, inline_add, &block.runs, 1);
}

} // namespace

extern "C" {
int qemu_plugin_version = 1;

int qemu_plugin_install(uint64_t id, const void * /*info*/, int argc, char **argv)
{
	return plugin::install(id, argc, argv, translated);
}
}
