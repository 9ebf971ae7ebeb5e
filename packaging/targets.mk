# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The Debian and RPM packages. The top Makefile includes this.

VERSION	:= $(shell sed -n 's/^.define ROVE_VERSION\s*"\(.*\)"/\1/p' include/rove/version.h)
PACKAGED := Documentation Kbuild LICENSE LICENSES Makefile README.md debian include kernel \
	packaging providers tests tools
DEB_TREE := $(BUILD)/deb/rove-$(VERSION)
RPM_TREE := $(BUILD)/rpm

.PHONY: deb rpm

help::
	@echo 'make deb                                build Debian packages in $(BUILD)/deb/'
	@echo 'make rpm                                build RPMs in $(RPM_TREE)/'

# dpkg-buildpackage cleans its tree and writes beside it, so it gets a copy.
deb:
	@scripts/deps build exporter package
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)
	cp -r $(PACKAGED) $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign

# scripts/deps has seen to the dependencies, which on Debian are not in rpm's database.
rpm:
	@scripts/deps build rpm
	rm -rf $(RPM_TREE)
	mkdir -p $(RPM_TREE)/SOURCES
	tar -czf $(RPM_TREE)/SOURCES/rove-$(VERSION).tar.gz --exclude=__pycache__ \
		--transform 's,^,rove-$(VERSION)/,' $(PACKAGED)
	env -u MAKEFLAGS -u MAKELEVEL rpmbuild -bb --nodeps packaging/rove.spec \
		--$(if $(filter yes,$(EXPORTER)),with,without) exporter \
		--define '_topdir $(abspath $(RPM_TREE))' --define '_rpmdir %_topdir' \
		--define '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm'
	rpmlint --strict --ignore-unused-rpmlintrc --rpmlintrc packaging/rove.rpmlintrc \
		$(RPM_TREE)/*.rpm
