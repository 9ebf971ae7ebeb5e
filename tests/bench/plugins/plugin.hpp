// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What rove's QEMU plugins have in common. Each counts something for each address of code, between
// the two marks of rove-load. Its argument is to=PREFIX. The Nth stretch, from 0, goes to PREFIX.N,
// as "ADDRESS COUNT" lines.
#pragma once

#include <cstring>
#include <fstream>
#include <map>
#include <string>

#include "programs/load/marks.hpp"

// Debian does not ship QEMU's header. This is version 1 of the interface, as in QEMU 7.2.
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;
struct qemu_plugin_hwaddr;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_inline(qemu_plugin_tb *, int op, void *sum, uint64_t step);
void qemu_plugin_register_vcpu_insn_exec_cb(qemu_plugin_insn *, void (*)(unsigned, void *),
					    int flags, void *argument);
void qemu_plugin_register_vcpu_mem_cb(qemu_plugin_insn *,
				      void (*)(unsigned, uint32_t, uint64_t, void *), int flags,
				      int accesses, void *argument);
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb *);
qemu_plugin_insn *qemu_plugin_tb_get_insn(const qemu_plugin_tb *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const qemu_plugin_insn *);
size_t qemu_plugin_insn_size(const qemu_plugin_insn *);
const uint8_t *qemu_plugin_insn_data(const qemu_plugin_insn *);
bool qemu_plugin_mem_is_store(uint32_t access);
qemu_plugin_hwaddr *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const qemu_plugin_hwaddr *);
uint64_t qemu_plugin_hwaddr_phys_addr(const qemu_plugin_hwaddr *);
}

namespace plugin
{

using Counts = std::map<uint64_t, uint64_t>;
using AtMark = void (*)(unsigned cpu, void *argument);

constexpr int needs_no_registers = 0;

inline std::string prefix;
inline unsigned stretches;

inline void save(const Counts &counts)
{
	std::ofstream file{prefix + "." + std::to_string(stretches++)};

	for (const auto &[address, count] : counts)
		file << std::hex << address << ' ' << std::dec << count << '\n';
}

inline void call_at(qemu_plugin_insn *instruction, Mark mark, AtMark function)
{
	const uint8_t *bytes = qemu_plugin_insn_data(instruction);

	if (qemu_plugin_insn_size(instruction) == sizeof(mark_opcode) + sizeof(mark) &&
	    !std::memcmp(bytes, mark_opcode, sizeof(mark_opcode)) &&
	    !std::memcmp(bytes + sizeof(mark_opcode), &mark, sizeof(mark)))
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, function, needs_no_registers,
						       nullptr);
}

// Returns what qemu_plugin_install() is to.
inline int install(uint64_t id, int argc, char **argv,
		   void (*translated)(uint64_t, qemu_plugin_tb *))
{
	constexpr std::string_view option = "to=";

	if (argc != 1 || !std::string_view{argv[0]}.starts_with(option))
		return 1;
	prefix = argv[0] + option.size();
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}

} // namespace plugin
