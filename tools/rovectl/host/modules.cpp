// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host/modules.hpp"

#include <libkmod.h>

namespace rovectl
{
namespace
{

// Looks the module up and returns use(module), or -ENOENT if there is no such module.
template <typename Use> int with_module(const std::string &name, Use use)
{
	kmod_ctx *context = kmod_new(nullptr, nullptr);
	kmod_list *found = nullptr;
	int result = -ENOENT;

	if (!context)
		return -ENOMEM;
	kmod_set_log_priority(context, 0);
	if (kmod_module_new_from_lookup(context, name.c_str(), &found) == 0 && found) {
		kmod_module *module = kmod_module_get_module(found);

		result = use(module);
		kmod_module_unref(module);
		kmod_module_unref_list(found);
	}
	kmod_unref(context);
	return result;
}

} // namespace

bool is_loaded(const std::string &module)
{
	return exists("/sys/module/" + module) ||
	       with_module(module, [](kmod_module *found) {
		       return kmod_module_get_initstate(found) == KMOD_MODULE_BUILTIN ? 0 : -ENOENT;
	       }) == 0;
}

bool is_installed(const std::string &module)
{
	return with_module(module, [](kmod_module *) { return 0; }) == 0;
}

void load_module(const std::string &module)
{
	const std::string what = "cannot load the module " + module;
	const int result = with_module(module, [](kmod_module *found) {
		return kmod_module_probe_insert_module(found, 0, nullptr, nullptr, nullptr,
						       nullptr);
	});

	if (result == -ENOENT && !is_installed(module))
		throw Error(what + ": it is not installed for the running kernel",
			    "apt install linux-headers-$(uname -r) rove-dkms");
	if (result == -EKEYREJECTED || result == -ENOKEY)
		throw Error(what + ": Secure Boot does not know the key that signed it",
			    "mokutil --import /var/lib/dkms/mok.pub && reboot");
	if (result < 0)
		throw os_error(what, -result);
}

} // namespace rovectl
