// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A QEMU plugin that counts how often a one-CPU guest executes each address between two marks.
// Its argument is to=PREFIX. The Nth stretch, from 0, goes to PREFIX.N, as "ADDRESS COUNT" lines.
#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "programs/load/marks.hpp"

// Debian does not ship QEMU's header. This is version 1 of the interface, as in QEMU 7.2.
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;

int qemu_plugin_version = 1;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_inline(qemu_plugin_tb *, int op, void *sum, uint64_t step);
void qemu_plugin_register_vcpu_insn_exec_cb(qemu_plugin_insn *, void (*)(unsigned, void *),
					    int flags, void *argument);
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb *);
qemu_plugin_insn *qemu_plugin_tb_get_insn(const qemu_plugin_tb *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const qemu_plugin_insn *);
size_t qemu_plugin_insn_size(const qemu_plugin_insn *);
const uint8_t *qemu_plugin_insn_data(const qemu_plugin_insn *);
}

namespace
{

constexpr int inline_add = 0;
constexpr int needs_no_registers = 0;

// Instructions that run one after the other.
struct Block {
	uint64_t runs = 0;
	std::vector<uint64_t> addresses;
};

std::deque<Block> blocks;
std::string prefix;
unsigned stretches;

void start(unsigned /*cpu*/, void * /*argument*/)
{
	for (Block &block : blocks)
		block.runs = 0;
}

void stop(unsigned /*cpu*/, void * /*argument*/)
{
	std::ofstream file{prefix + "." + std::to_string(stretches++)};
	std::map<uint64_t, uint64_t> counts;

	for (const Block &block : blocks)
		for (size_t i = 0; block.runs && i < block.addresses.size(); i++)
			counts[block.addresses[i]] += block.runs;
	for (const auto &[address, count] : counts)
		file << std::hex << address << ' ' << std::dec << count << '\n';
}

bool is(const qemu_plugin_insn *instruction, Mark mark)
{
	const uint8_t *bytes = qemu_plugin_insn_data(instruction);

	return qemu_plugin_insn_size(instruction) == sizeof(mark_opcode) + sizeof(mark) &&
	       !std::memcmp(bytes, mark_opcode, sizeof(mark_opcode)) &&
	       !std::memcmp(bytes + sizeof(mark_opcode), &mark, sizeof(mark));
}

void translated(uint64_t /*id*/, qemu_plugin_tb *code)
{
	Block &block = blocks.emplace_back();

	block.addresses.resize(qemu_plugin_tb_n_insns(code));
	for (size_t i = 0; i < block.addresses.size(); i++) {
		qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(code, i);
		const bool starts = is(instruction, Mark::start);

		block.addresses[i] = qemu_plugin_insn_vaddr(instruction);
		if (starts || is(instruction, Mark::stop))
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, starts ? start : stop,
							       needs_no_registers, nullptr);
	}
	qemu_plugin_register_vcpu_tb_exec_inline(code, inline_add, &block.runs, 1);
}

} // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void * /*info*/, int argc, char **argv)
{
	constexpr std::string_view option = "to=";

	if (argc != 1 || !std::string_view{argv[0]}.starts_with(option))
		return 1;
	prefix = argv[0] + option.size();
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
