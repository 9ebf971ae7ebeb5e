// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "commands/config.hpp"

#include <algorithm>

#include <fnmatch.h>
#include <ini.h>

namespace rovectl
{
namespace
{

constexpr unsigned format_version = 1;
constexpr size_t longest_line = INI_MAX_LINE - 10;
constexpr size_t none = std::string::npos;

struct Entry {
	std::string key;
	std::string value;
};

// A line ends in LF, CR LF or CR.
Strings split_lines(const std::string &text)
{
	Strings lines;

	for (size_t start = 0; start < text.size(); start += lines.back().size()) {
		const size_t end = std::min(text.find_first_of("\r\n", start), text.size());

		lines.push_back(
			text.substr(start, end - start + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
	}
	return lines;
}

// Where a line's comment starts or, if it has none, its line ending.
size_t end_of_content(const std::string &line)
{
	for (size_t at = 0; (at = line.find_first_of("#;", at)) != none; at++)
		for (const std::string_view before : {" ", "\t", "]", "\u00a0", "\ufeff"})
			if (!at || line.substr(0, at).ends_with(before))
				return at;
	return std::min(line.find_first_of("\r\n"), line.size());
}

// A line without its comment and surplus blanks. Editors and text pasted from web pages bring in
// byte order marks and no-break spaces. inih would take an indented line for a continuation of the
// one before, and a trailing "#" comment for part of the value.
std::string content_of(const std::string &line)
{
	std::string content = line.substr(0, end_of_content(line));

	replace_all(content, "\ufeff", "");
	replace_all(content, "\u00a0", " ");
	return trim(join(split(content, " \t"), " "));
}

std::string unquote(const std::string &text)
{
	const bool is_quoted = text.size() >= 2 && text.front() == text.back() &&
			       (text.front() == '"' || text.front() == '\'');

	return is_quoted ? text.substr(1, text.size() - 2) : text;
}

Error syntax_error(const std::string &line, const std::string &where)
{
	return Error(where + "expected [NETDEV] or KEY = VALUE, and found " + quote(line));
}

// One that has lost its first bracket counts too, or its settings would go to the section before.
bool is_heading(const std::string &line)
{
	return line.starts_with('[') || (line.ends_with(']') && line.find_first_of("=:") == none);
}

// Returns what is between the brackets, or nothing if one is missing. inih would end a heading at
// its first "]", which may belong to a glob such as eth[01].
std::string parse_heading(const std::string &line)
{
	size_t depth = 0;

	for (size_t at = 0; at < line.size() && line.starts_with('[') && line.ends_with(']'); at++)
		if (line[at] == '[')
			depth++;
		else if (line[at] == ']' && (!--depth || at + 1 == line.size()))
			return unquote(trim(line.substr(1, at - 1)));
	return "";
}

// inih gets one line at a time, because its callback is not told the line number.
Entry parse_entry(const std::string &line, const std::string &where)
{
	const auto store_entry = [](void *entry, const char *, const char *key, const char *value) {
		*static_cast<Entry *>(entry) = {key, unquote(value)};
		return 1;
	};
	Entry entry;

	if (line.size() > longest_line)
		throw Error(where + "the line is too long");
	if (ini_parse_string(line.c_str(), store_entry, &entry) || entry.key.empty())
		throw syntax_error(line, where);
	return entry;
}

void start_section(ConfigFile &file, size_t index, const std::string &line,
		   const std::string &where)
{
	const std::string heading = parse_heading(line);
	Section &section = file.sections.emplace_back();

	section.config.netdev = heading;
	section.config.origin = where;
	section.last_line = index;
	if (heading.empty())
		throw syntax_error(line, where);
	for (const Section &other : file.sections)
		if (&other != &section && other.config.netdev == heading)
			throw Error(where + quote(heading) + " has a section already");
}

void add_setting(Section &section, size_t index, const Entry &entry, const std::string &where)
{
	section.has_name |= lower(entry.key) == "name";
	section.lines[section.config.add(entry.key, entry.value, where).key] = index;
	section.last_line = index;
}

// Returns the version of the format, if this line gives it.
std::optional<std::string> parse_line(ConfigFile &file, size_t index, const std::string &where)
{
	const std::string line = content_of(file.lines[index]);

	if (is_heading(line)) {
		start_section(file, index, line, where);
	} else if (!line.empty()) {
		const Entry entry = parse_entry(line, where);

		if (!file.sections.empty())
			add_setting(file.sections.back(), index, entry, where);
		else if (lower(entry.key) == "version")
			return entry.value;
		else
			throw Error(where + quote(entry.key) +
				    " must come after a [NETDEV] line, or after [*] for all");
	}
	return std::nullopt;
}

std::string line_ending_of(const ConfigFile &file)
{
	const size_t at = file.lines.empty() ? none : file.lines.front().find_first_of("\r\n");

	return at == none ? "\n" : file.lines.front().substr(at);
}

// Keeps the line's indentation, its comment and its ending.
void replace_content(std::string &line, const std::string &content)
{
	const size_t start = line.find_first_not_of(" \t");
	const size_t last = line.find_last_not_of(" \t", end_of_content(line) - 1);

	line.replace(start, last + 1 - start, content);
}

} // namespace

bool Section::is_glob() const
{
	return config.netdev.find_first_of("*?[") != none;
}

bool Section::covers(const std::string &netdev) const
{
	return is_glob() && !fnmatch(config.netdev.c_str(), netdev.c_str(), FNM_CASEFOLD);
}

ConfigFile parse_config(const std::string &path, const std::string &text)
{
	ConfigFile file{path, split_lines(text), {}, {}};

	if (text.find('\0') != none)
		throw Error(path + ":1: this is UTF-16, or not text at all; save it as UTF-8");
	for (size_t index = 0; index < file.lines.size(); index++) {
		const std::string where = fmt::format("{}:{}: ", path, index + 1);
		std::optional<std::string> version;

		try {
			version = parse_line(file, index, where);
		} catch (const Error &mistake) {
			file.mistakes.push_back(mistake);
			if (!file.sections.empty())
				file.sections.back().is_broken = true;
		}
		if (version && to_number(*version) != format_version)
			throw Error(
				fmt::format("{}this rovectl reads version {} of the format, not {}",
					    where, format_version, quote(*version)));
	}
	return file;
}

ConfigFile read_config(const std::string &path)
{
	const auto text = read_file(path);

	if (!text)
		throw os_error("cannot read " + path);
	return parse_config(path, *text);
}

ConfigFile with_settings(const ConfigFile &file, const Section *section, const DeviceConfig &given)
{
	const std::string ending = line_ending_of(file);
	Strings lines = file.lines;
	std::string added;

	if (lines.empty())
		lines.push_back(fmt::format("version = {}", format_version));
	if (!section)
		added = (trim(lines.back()).empty() ? "" : ending) + "[" + given.netdev + "]" +
			ending;
	for (const Setting &setting : given.settings()) {
		const Setting *present = section ? section->config.find(setting.key) : nullptr;
		const std::string content = setting.alias + " = " + setting.typed;

		if (!present)
			added += content + ending;
		else if (present->value != setting.value)
			replace_content(lines.at(section->lines.at(setting.key)), content);
	}

	std::string &last = section ? lines.at(section->last_line) : lines.back();

	if (!added.empty())
		last += (last.find_first_of("\r\n") == none ? ending : "") + added;

	// A name may have characters that mean something else in the file.
	ConfigFile edited = parse_config(file.path, join(lines, ""));
	const Section &written = section ? edited.sections.at(section - file.sections.data()) :
					   edited.sections.back();
	const auto reads_back = [&](const Setting &setting) {
		const Setting *found = written.config.find(setting.key);

		return found && found->value == setting.value;
	};

	if (written.is_broken || written.is_glob() ||
	    (!section && written.config.netdev != given.netdev) ||
	    !std::all_of(given.settings().begin(), given.settings().end(), reads_back))
		throw Error(fmt::format("{} has no way to spell the name of {} or of its device",
					file.path, quote(given.netdev)));
	return edited;
}

} // namespace rovectl
