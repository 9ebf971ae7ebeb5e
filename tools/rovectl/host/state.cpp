// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/state.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace rovectl
{
namespace
{

constexpr const char *state_folder = "/run/rove/";

} // namespace

Strings read_state_file(const std::string &name)
{
	return split(read_file(state_folder + name).value_or(""), "\n");
}

void write_state_file(const std::string &name, const Strings &lines)
{
	const std::string path = state_folder + name;

	// Readers take no lock, so they must see either the old file or the whole new one.
	if (lines.empty())
		unlink(path.c_str());
	else
		replace_file(path, join(lines, "\n") + "\n");
}

Descriptor lock_changes()
{
	const std::string path = state_folder + std::string("lock");

	if (geteuid())
		throw Error("only root can change devices");
	umask(022);
	mkdir(state_folder, 0755);

	// The mode is 0600 because any user who could open the file could hold the lock for ever.
	Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));

	if (!lock || flock(lock.get(), LOCK_EX))
		throw os_error("cannot lock " + path);
	return lock;
}

} // namespace rovectl
