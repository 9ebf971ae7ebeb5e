// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/config.hpp"

#include <algorithm>

#include <ini.h>

namespace rovectl
{
namespace
{

constexpr unsigned format_version = 1;
constexpr size_t longest_line = INI_MAX_LINE - 10;

struct Entry {
	std::string section;
	std::string key;
	std::string value;
};

// Splits the text into lines. Editors and text pasted from web pages bring in CR line ends, byte
// order marks and no-break spaces, so those are removed first.
Strings normalized_lines(std::string text)
{
	Strings lines(1);

	replace_all(text, "\r\n", "\n");
	replace_all(text, "\r", "\n");
	replace_all(text, "\ufeff", "");
	replace_all(text, "\u00a0", " ");
	for (const char letter : text)
		if (letter == '\n')
			lines.emplace_back();
		else
			lines.back() += letter;
	return lines;
}

// Removes a comment and surplus blanks. inih would take an indented line for a continuation of the
// one before, and a trailing "#" comment for part of the value.
std::string strip_comment_and_blanks(const std::string &line)
{
	std::string bare;

	for (const char letter : line) {
		const bool is_after_blank = bare.empty() || bare.back() == ' ';

		if ((letter == '#' || letter == ';') && (is_after_blank || bare.back() == ']'))
			break;
		if (letter != ' ' && letter != '\t')
			bare += letter;
		else if (!is_after_blank)
			bare += ' ';
	}
	return trim(bare);
}

std::string unquote(const std::string &text)
{
	const bool is_quoted = text.size() >= 2 && text.front() == text.back() &&
			       (text.front() == '"' || text.front() == '\'');

	return is_quoted ? text.substr(1, text.size() - 2) : text;
}

// inih gets one line at a time, because its callback is told neither the line number nor of a
// section without keys. A heading gets an empty key appended, so that the callback runs for it.
Entry parse_line(const std::string &line, const std::string &where)
{
	const bool is_heading = line.starts_with('[');
	const auto store_entry = [](void *entry, const char *section, const char *key,
				    const char *value) {
		*static_cast<Entry *>(entry) = {unquote(trim(section)), key, unquote(value)};
		return 1;
	};
	Entry entry;

	if (line.size() > longest_line)
		throw Error(where + "the line is too long");
	if (ini_parse_string((is_heading ? line + "\n=" : line).c_str(), store_entry, &entry) ||
	    (is_heading ? entry.section.empty() || !line.ends_with(']') : entry.key.empty()))
		throw Error(where + "expected [NETDEV] or KEY = VALUE, and found " + quote(line));
	return entry;
}

void check_version(const Entry &entry, const std::string &where)
{
	if (lower(entry.key) != "version")
		throw Error(where + quote(entry.key) + " must come after a [NETDEV] line");
	if (to_number(entry.value) != format_version)
		throw Error(fmt::format("{}this rovectl reads version {} of the format, not {}",
					where, format_version, quote(entry.value)));
}

void start_section(std::vector<DeviceConfig> &sections, const std::string &netdev,
		   const std::string &where)
{
	for (const DeviceConfig &section : sections)
		if (section.netdev == netdev)
			throw Error(where + quote(netdev) + " has a section already");
	sections.emplace_back();
	sections.back().netdev = netdev;
	sections.back().origin = where;
}

} // namespace

std::vector<DeviceConfig> read_config(const std::string &path)
{
	const auto text = read_file(path);
	std::vector<DeviceConfig> sections;
	unsigned number = 0;

	if (!text)
		throw os_error("cannot read " + path);
	if (text->find('\0') != std::string::npos)
		throw Error(path + ":1: this is UTF-16, or not text at all; save it as UTF-8");

	for (const std::string &whole : normalized_lines(*text)) {
		const std::string where = fmt::format("{}:{}: ", path, ++number);
		const std::string line = strip_comment_and_blanks(whole);

		if (line.empty())
			continue;

		const Entry entry = parse_line(line, where);

		if (!entry.section.empty())
			start_section(sections, entry.section, where);
		else if (sections.empty())
			check_version(entry, where);
		else
			sections.back().add(entry.key, entry.value, where);
	}
	return sections;
}

} // namespace rovectl
