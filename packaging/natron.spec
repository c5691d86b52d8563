# tools/release defines natron_version, natron_summary and natron_files, and writes the files that are named below.

# The program is already built and stripped.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# Every rpm reads gzip.
%global _binary_payload w9.gzdio
%global _buildhost localhost
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

Name: natron
Version: %{natron_version}
Release: 1
Summary: %{natron_summary}
License: Apache-2.0
AutoReqProv: no

%description
%include %{natron_files}/description.txt

%install
cp -a %{natron_files}/root/usr %{buildroot}/

%post -f %{natron_files}/post

%preun -f %{natron_files}/preun

%postun -f %{natron_files}/postun

%files -f %{natron_files}/list
%defattr(-,root,root,-)
