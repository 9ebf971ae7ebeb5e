# SPDX-License-Identifier: GPL-2.0-only OR MIT
# "make rpm" builds this. Few RPM distributions have prometheus-cpp, so the exporter is off.
%bcond_with exporter

%global sources %{_usrsrc}/%{name}-%{version}
%global units rove.service %{?with_exporter:rove-exporter.service}
%global exporter EXPORTER=%{?with_exporter:yes}%{!?with_exporter:no}
%global about %{expand:rove (RDMA Over Vanilla Ethernet) turns any network device into an RDMA
device, so that verbs programs, NVMe over Fabrics and NFS over RDMA run on
hosts with no RDMA hardware.}

# The private ABIs of providers/rove/libibverbs.hpp. With these, dnf says so
# before it would upgrade to a libibverbs that the provider must refuse.
%define abi() libibverbs.so.1(IBVERBS_PRIVATE_%1)(64bit)

Name:           rove
Version:        0.3.0
Release:        1%{?dist}
Summary:        Software RoCEv2 adapter
License:        GPL-2.0-only OR MIT
Source:         %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cli11-devel fmt-devel gcc-c++ inih-devel json-devel kmod-devel
BuildRequires:  libmnl-devel make rdma-core-devel >= 39 systemd-rpm-macros valgrind-devel
%if %{with exporter}
BuildRequires:  prometheus-cpp-devel
%endif

%description
%{about}

%package dkms
Summary:        Software RoCEv2 adapter - kernel module
BuildArch:      noarch
Requires:       dkms
Recommends:     rovectl

%description dkms
%{about}

This package has the source of the module, which DKMS builds for each kernel
whose headers are installed.

%package provider
Summary:        Software RoCEv2 adapter - libibverbs provider
Requires:       (%{abi 34} or %{abi 57} or %{abi 59} or %{abi 64} or %{abi 65})

%description provider
%{about}

This package lets libibverbs use rove's devices. A container needs no other.

%package -n rovectl
Summary:        Software RoCEv2 adapter - administration tool
Requires:       rove-provider%{?_isa} = %{version}
Recommends:     rove-dkms
Suggests:       libibverbs-utils librdmacm-utils

%description -n rovectl
%{about}

This package has the tool that sets devices up and finds out why they do not
work, and the units that run it at boot.

%prep
%autosetup

%build
%{?set_build_flags}
%make_build provider tool %{exporter}

%install
make install-provider install-tool %{exporter} DESTDIR=%{buildroot} \
    PROVIDER_DIR=%{_libdir}/libibverbs
install -D -m 644 -t %{buildroot}%{_prefix}/lib/systemd/system-preset packaging/90-rove.preset
gzip -9n %{buildroot}%{_mandir}/man?/*
# Where rpm makes debuginfo packages, it strips the programs itself.
%if %{undefined _enable_debug_packages}
strip %{buildroot}%{_bindir}/rovectl %{buildroot}%{_libdir}/libibverbs/librove-rdmav34.so
%endif
mkdir -p %{buildroot}%{sources}
cp -r Kbuild include kernel %{buildroot}%{sources}
sed 's/#MODULE_VERSION#/%{version}/' packaging/dkms.conf >%{buildroot}%{sources}/dkms.conf

# Nothing here loads or unloads the module, and an upgrade leaves running devices alone.
%post dkms
dkms install -m %{name} -v %{version} || :

%preun dkms
dkms remove -m %{name} -v %{version} --all || :

%if %{defined systemd_post}
%post -n rovectl
%systemd_post %{units}

%preun -n rovectl
%systemd_preun %{units}
%endif

%postun -n rovectl
[ "$1" -gt 0 ] || rm -rf /run/rove /run/udev/rules.d/90-rove-netdevs.rules

%files dkms
%license LICENSE LICENSES/*
%{sources}

%files provider
%license LICENSE LICENSES/*
%dir %{_sysconfdir}/libibverbs.d
%config(noreplace) %{_sysconfdir}/libibverbs.d/rove.driver
%{_libdir}/libibverbs/

%files -n rovectl
%doc README.md Documentation/*
%dir %{_sysconfdir}/rove
%config(noreplace) %{_sysconfdir}/rove/rove.conf
%{_bindir}/rovectl
%{_datadir}/bash-completion/
%{_mandir}/man5/rove.conf.5*
%{_mandir}/man8/rovectl.8*
%{_prefix}/lib/systemd/system/rove*.service
%{_prefix}/lib/systemd/system-preset/90-rove.preset
%{_prefix}/lib/udev/rules.d/90-rove.rules

%changelog
* Thu Dec 31 2026 The rove maintainers <root@localhost> - 0.3.0-1
- See debian/changelog for the changes and the upgrade steps

* Tue Dec 29 2026 The rove maintainers <root@localhost> - 0.2.0-1
- First release as RPMs
