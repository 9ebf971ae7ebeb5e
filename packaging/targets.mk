# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The Debian and RPM packages. The top Makefile includes this.

VERSION	:= $(shell sed -n 's/^.define ROVE_VERSION\s*"\(.*\)"/\1/p' include/rove/version.h)
PACKAGED := Documentation Kbuild LICENSE LICENSES Makefile README.md debian include kernel \
	packaging providers tests tools
DEB_TREE := $(BUILD)/deb/rove-$(VERSION)
RPM_TREE := $(BUILD)/rpm

LAB_TREE := $(BUILD)/lab-deb/rove-lab-$(VERSION)

.PHONY: deb lab-deb rpm

help::
	@echo 'make deb                                build Debian packages in $(BUILD)/deb/'
	@echo 'make lab-deb                            build the package rove-lab in $(BUILD)/lab-deb/'
	@echo 'make rpm                                build RPMs in $(RPM_TREE)/'

# dpkg-buildpackage cleans its tree and writes beside it, so it gets a copy.
deb:
	@scripts/deps build exporter package
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)
	tar -c --exclude=__pycache__ $(PACKAGED) | tar -xC $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign

# It has kernels in it, which take long to fetch and build, so it is apart from the others.
lab-deb:
	@scripts/deps build guest package
	rm -rf $(BUILD)/lab-deb
	mkdir -p $(LAB_TREE)/debian
	cp -r packaging/lab/. $(LAB_TREE)/debian
	cp -r Documentation/recipes.md Documentation/testing-your-program.md examples \
		scripts/lab-kernel $(LAB_TREE)
	sed '1s/^rove /rove-lab /;/^ -- /q' debian/changelog >$(LAB_TREE)/debian/changelog
	cd scripts && /usr/bin/python3 -B -m rig.lab.stage $(abspath $(LAB_TREE))/rove-lab
	cd $(LAB_TREE) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign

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
