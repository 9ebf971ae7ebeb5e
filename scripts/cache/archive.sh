# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=bash
# Fetches packages of any Debian release into the cache. apt gets a state of
# its own there, so this needs no root and installs nothing. Source lib.sh first.

# The mirror that this machine uses, or on Ubuntu the one that python-apt suggests for Debian.
debian_mirror() {
	local template=/usr/share/python-apt/templates/Debian.info
	{
		echo "${ROVE_DEBIAN_MIRROR:-}"
		# shellcheck disable=SC2016
		apt-get indextargets --format '$(REPO_URI)' 'Label: Debian'
		[ ! -e $template ] || sed -n 's|^BaseURI: \(.*/debian/\)$|\1|p' $template
	} | awk 'NF && !found++' | grep . ||
		die "apt knows no Debian mirror: run 'apt-get update', or set ROVE_DEBIAN_MIRROR"
}

# Makes archive_get and archive_cache see suite $1, for architecture $2, which may be "source".
use_suite() {
	local suite=$1 architecture=${2:-amd64} type=deb mirror state name
	mirror=$(debian_mirror)
	state=$CACHE/apt/$suite-$architecture
	[ "$architecture" != source ] || type=deb-src architecture=amd64
	ARCHIVE=$state/apt.conf
	mkdir -p "$state/lists/partial"
	(
		flock 8
		# Mirrors drop superseded packages, so an old list is of no use.
		[ -z "$(find "$state" -maxdepth 1 -name updated -mmin -360)" ] || exit 0
		for name in "$suite" "${suite%-backports}"; do
			echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $name main"
		done | uniq >"$state/sources.list"
		cat >"$ARCHIVE" <<-EOF
			#clear APT::Update;
			#clear APT::Architectures;
			#clear APT::Default-Release;
			APT::Architecture "$architecture";
			APT::Architectures { "$architecture"; };
			APT::Install-Recommends false;
			APT::Sandbox::User "$(id -un)";
			Acquire::Languages none;
			Acquire::Retries 3;
			Dir::Cache "$state";
			Dir::Cache::pkgcache pkgcache.bin;
			Dir::Etc::preferences "/dev/null";
			Dir::Etc::preferencesparts "/dev/null";
			Dir::Etc::sourcelist "$state/sources.list";
			Dir::Etc::sourceparts "/dev/null";
			Dir::State "$state";
			Dir::State::status "/dev/null";
		EOF
		archive_get update -qq --error-on=any
		touch "$state/updated"
	) 8>"$state.lock"
}

archive_get() {
	LC_ALL=C apt-get -c "$ARCHIVE" "$@"
}

archive_cache() {
	LC_ALL=C apt-cache -c "$ARCHIVE" "$@"
}

# Prints packages $@ and all that they depend on.
with_dependencies() {
	archive_get install --simulate "$@" | awk '$1 == "Inst" { print $2 }'
}

# Unpacks under $1 the packages that standard input names.
unpack() {
	local dir=$1 names
	mapfile -t names
	[ ${#names[@]} -gt 0 ] || die "found no packages to fetch"
	mkdir -p "$dir/debs"
	(cd "$dir/debs" && archive_get download -qq "${names[@]}")
	unpack_debs "$dir"
}

# Unpacks into folder $2 the upstream tarball of source package $1.
unpack_source() {
	mkdir -p "$2"
	(cd "$2" && archive_get source --tar-only -qq "$1" && tar -x --strip-components=1 -f ./*.orig.tar.*)
}

# Unpacks and removes $1/debs, with a merged /usr whichever release they are of.
unpack_debs() {
	local dir=$1 name deb
	for name in bin sbin lib lib64; do
		mkdir -p "$dir/usr/$name"
		ln -sfn "usr/$name" "$dir/$name"
	done
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$dir" --keep-directory-symlink --no-same-owner
	done
	rm -r "$dir/debs"
	# These files are the user's, so a setuid mount would take root's rights away.
	find "$dir" -type f -perm /6000 -exec chmod ug-s {} +
}

# Makes the programs under $2... run here, on the libraries that were unpacked under $1.
# Each becomes a script that calls their loader; patchelf 0.18 would corrupt gcc's cc1.
relocate() {
	local libraries=$1/usr/lib/x86_64-linux-gnu programs program
	shift
	mapfile -t programs < <(find "$@" -type f -executable ! -name '*.so*')
	for program in "${programs[@]}"; do
		cmp -s -n 4 "$program" "$libraries/ld-linux-x86-64.so.2" || continue
		mv "$program" "$program.elf"
		cat >"$program" <<-EOF
			#!/bin/sh
			exec '$libraries/ld-linux-x86-64.so.2' --library-path '$libraries' \\
				--argv0 "\$0" '$program.elf' "\$@"
		EOF
		chmod +x "$program"
	done
}
