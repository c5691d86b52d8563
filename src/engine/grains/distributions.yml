# Each case is the identifying lines of a distribution's release files, and the grains that Salt 3008.4's own code
# makes of them.

- os_release: |-
    PRETTY_NAME="Debian GNU/Linux 9 (stretch)"
    NAME="Debian GNU/Linux"
    VERSION_ID="9"
    VERSION="9 (stretch)"
    VERSION_CODENAME=stretch
    ID=debian
  grains: {os: "Debian", os_family: "Debian", oscodename: "stretch", osfullname: "Debian GNU/Linux",
    lsb_distrib_id: "Debian GNU/Linux", lsb_distrib_release: "9", lsb_distrib_codename: "stretch", osrelease: "9",
    osrelease_info: [9], osmajorrelease: 9, osfinger: "Debian-9"}

- os_release: |-
    PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
    NAME="Debian GNU/Linux"
    VERSION_ID="12"
    VERSION="12 (bookworm)"
    VERSION_CODENAME=bookworm
    ID=debian
  debian_version: |-
    12.5
  grains: {os: "Debian", os_family: "Debian", oscodename: "bookworm", osfullname: "Debian GNU/Linux",
    lsb_distrib_id: "Debian GNU/Linux", lsb_distrib_release: "12", lsb_distrib_codename: "bookworm", osrelease: "12",
    osrelease_info: [12], osmajorrelease: 12, osfinger: "Debian-12"}

- os_release: |-
    PRETTY_NAME="Debian GNU/Linux trixie/sid"
    NAME="Debian GNU/Linux"
    VERSION_CODENAME=trixie
    ID=debian
  debian_version: |-
    trixie/sid
  grains: {os: "Debian", os_family: "Debian", oscodename: "trixie", osfullname: "Debian GNU/Linux",
    lsb_distrib_id: "Debian GNU/Linux", lsb_distrib_codename: "trixie", osrelease: "trixie/sid",
    osrelease_info: ["trixie/sid"], osfinger: "Debian-trixie/sid"}

- os_release: |-
    NAME="Ubuntu"
    VERSION="16.04.7 LTS (Xenial Xerus)"
    ID=ubuntu
    ID_LIKE=debian
    PRETTY_NAME="Ubuntu 16.04.7 LTS"
    VERSION_ID="16.04"
    VERSION_CODENAME=xenial
  lsb_release: |-
    DISTRIB_ID=Ubuntu
    DISTRIB_RELEASE=16.04
    DISTRIB_CODENAME=xenial
    DISTRIB_DESCRIPTION="Ubuntu 16.04.7 LTS"
  grains: {lsb_distrib_id: "Ubuntu", lsb_distrib_release: "16.04", lsb_distrib_codename: "xenial",
    lsb_distrib_description: "Ubuntu 16.04.7 LTS", os: "Ubuntu", os_family: "Debian", oscodename: "xenial",
    osfullname: "Ubuntu", osrelease: "16.04", osrelease_info: [16, 4], osmajorrelease: 16, osfinger: "Ubuntu-16.04"}

- os_release: |-
    PRETTY_NAME="Ubuntu 24.04 LTS"
    NAME="Ubuntu"
    VERSION_ID="24.04"
    VERSION="24.04 LTS (Noble Numbat)"
    VERSION_CODENAME=noble
    ID=ubuntu
    ID_LIKE=debian
  lsb_release: |-
    DISTRIB_ID=Ubuntu
    DISTRIB_RELEASE=24.04
    DISTRIB_CODENAME=noble
    DISTRIB_DESCRIPTION="Ubuntu 24.04 LTS"
  grains: {lsb_distrib_id: "Ubuntu", lsb_distrib_release: "24.04", lsb_distrib_codename: "noble",
    lsb_distrib_description: "Ubuntu 24.04 LTS", os: "Ubuntu", os_family: "Debian", oscodename: "noble",
    osfullname: "Ubuntu", osrelease: "24.04", osrelease_info: [24, 4], osmajorrelease: 24, osfinger: "Ubuntu-24.04"}

- os_release: |-
    NAME="Linux Mint"
    VERSION="21.3 (Virginia)"
    ID=linuxmint
    ID_LIKE="ubuntu debian"
    PRETTY_NAME="Linux Mint 21.3"
    VERSION_ID="21.3"
    VERSION_CODENAME=virginia
  lsb_release: |-
    DISTRIB_ID=LinuxMint
    DISTRIB_RELEASE=21.3
    DISTRIB_CODENAME=virginia
    DISTRIB_DESCRIPTION="Linux Mint 21.3 Virginia"
  grains: {lsb_distrib_id: "LinuxMint", lsb_distrib_release: "21.3", lsb_distrib_codename: "virginia",
    lsb_distrib_description: "Linux Mint 21.3 Virginia", os: "Mint", os_family: "Debian", oscodename: "virginia",
    osfullname: "Linux Mint", osrelease: "21.3", osrelease_info: [21, 3], osmajorrelease: 21,
    osfinger: "Linux Mint-21"}

- os_release: |-
    PRETTY_NAME="Raspbian GNU/Linux 12 (bookworm)"
    NAME="Raspbian GNU/Linux"
    VERSION_ID="12"
    VERSION="12 (bookworm)"
    VERSION_CODENAME=bookworm
    ID=raspbian
    ID_LIKE=debian
  grains: {os: "Raspbian", os_family: "Debian", oscodename: "bookworm", osfullname: "Raspbian GNU/Linux",
    lsb_distrib_id: "Raspbian GNU/Linux", lsb_distrib_release: "12", lsb_distrib_codename: "bookworm",
    osrelease: "12", osrelease_info: [12], osmajorrelease: 12, osfinger: "Raspbian-12"}

- os_release: |-
    NAME="Pop!_OS"
    VERSION="22.04 LTS"
    ID=pop
    ID_LIKE="ubuntu debian"
    PRETTY_NAME="Pop!_OS 22.04 LTS"
    VERSION_ID="22.04"
    VERSION_CODENAME=jammy
  grains: {os: "Pop", os_family: "Debian", oscodename: "jammy", osfullname: "Pop!_OS", lsb_distrib_id: "Pop!_OS",
    lsb_distrib_release: "22.04", lsb_distrib_codename: "jammy", osrelease: "22.04", osrelease_info: [22, 4],
    osmajorrelease: 22, osfinger: "Pop!_OS-22.04"}

- os_release: |-
    NAME="Red Hat Enterprise Linux Server"
    VERSION="7.5 (Maipo)"
    ID="rhel"
    ID_LIKE="fedora"
    VERSION_ID="7.5"
    PRETTY_NAME="Red Hat Enterprise Linux Server 7.5 (Maipo)"
    CPE_NAME="cpe:/o:redhat:enterprise_linux:7.5:GA:server"
  banner: |-
    Red Hat Enterprise Linux Server release 7.5 (Maipo)
  grains: {os: "RedHat", os_family: "RedHat", oscodename: "Maipo", osfullname: "Red Hat Enterprise Linux Server",
    lsb_distrib_id: "Red Hat Enterprise Linux Server", lsb_distrib_release: "7.5",
    lsb_distrib_codename: "Red Hat Enterprise Linux Server 7.5 (Maipo)", osrelease: "7.5", osrelease_info: [7, 5],
    osmajorrelease: 7, osfinger: "Red Hat Enterprise Linux Server-7"}

- os_release: |-
    NAME="Red Hat Enterprise Linux"
    VERSION="9.4 (Plow)"
    ID="rhel"
    ID_LIKE="fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"
    CPE_NAME="cpe:/o:redhat:enterprise_linux:9::baseos"
  grains: {os: "RedHat", os_family: "RedHat", oscodename: "Plow", osfullname: "Red Hat Enterprise Linux",
    lsb_distrib_id: "Red Hat Enterprise Linux", lsb_distrib_release: "9.4",
    lsb_distrib_codename: "Red Hat Enterprise Linux 9.4 (Plow)", osrelease: "9.4", osrelease_info: [9, 4],
    osmajorrelease: 9, osfinger: "Red Hat Enterprise Linux-9"}

- os_release: |-
    NAME="CentOS Linux"
    VERSION="7 (Core)"
    ID="centos"
    ID_LIKE="rhel fedora"
    VERSION_ID="7"
    PRETTY_NAME="CentOS Linux 7 (Core)"
    CPE_NAME="cpe:/o:centos:centos:7"
  banner: |-
    CentOS Linux release 7.9.2009 (Core)
  grains: {os: "CentOS", os_family: "RedHat", oscodename: "CentOS Linux 7 (Core)", osfullname: "CentOS Linux",
    lsb_distrib_id: "CentOS Linux", lsb_distrib_codename: "CentOS Linux 7 (Core)", osrelease: "7.9.2009",
    osrelease_info: [7, 9, 2009], osmajorrelease: 7, osfinger: "CentOS Linux-7"}

- os_release: |-
    NAME="CentOS Linux"
    VERSION="8"
    ID="centos"
    ID_LIKE="rhel fedora"
    VERSION_ID="8"
    PRETTY_NAME="CentOS Linux 8"
    CPE_NAME="cpe:/o:centos:centos:8"
  banner: |-
    CentOS Linux release 8.5.2111
  grains: {os: "CentOS", os_family: "RedHat", oscodename: "CentOS Linux 8", osfullname: "CentOS Linux",
    lsb_distrib_id: "CentOS Linux", lsb_distrib_codename: "CentOS Linux 8", osrelease: "8.5.2111",
    osrelease_info: [8, 5, 2111], osmajorrelease: 8, osfinger: "CentOS Linux-8"}

- os_release: |-
    NAME="CentOS Stream"
    VERSION="9"
    ID="centos"
    ID_LIKE="rhel fedora"
    VERSION_ID="9"
    PRETTY_NAME="CentOS Stream 9"
    CPE_NAME="cpe:/o:centos:centos:9"
  banner: |-
    CentOS Stream release 9
  grains: {os: "CentOS Stream", os_family: "RedHat", oscodename: "CentOS Stream 9", osfullname: "CentOS Stream",
    lsb_distrib_id: "CentOS Stream", lsb_distrib_release: "9", lsb_distrib_codename: "CentOS Stream 9",
    osrelease: "9", osrelease_info: [9], osmajorrelease: 9, osfinger: "CentOS Stream-9"}

- os_release: |-
    NAME="Rocky Linux"
    VERSION="9.4 (Blue Onyx)"
    ID="rocky"
    ID_LIKE="rhel centos fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
    CPE_NAME="cpe:/o:rocky:rocky:9::baseos"
  grains: {os: "Rocky", os_family: "RedHat", oscodename: "Blue Onyx", osfullname: "Rocky Linux",
    lsb_distrib_id: "Rocky Linux", lsb_distrib_release: "9.4", lsb_distrib_codename: "Blue Onyx", osrelease: "9.4",
    osrelease_info: [9, 4], osmajorrelease: 9, osfinger: "Rocky Linux-9"}

- os_release: |-
    NAME="AlmaLinux"
    VERSION="9.4 (Seafoam Ocelot)"
    ID="almalinux"
    ID_LIKE="rhel centos fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="AlmaLinux 9.4 (Seafoam Ocelot)"
    CPE_NAME="cpe:/o:almalinux:almalinux:9::baseos"
  grains: {os: "AlmaLinux", os_family: "RedHat", oscodename: "Seafoam Ocelot", osfullname: "AlmaLinux",
    lsb_distrib_id: "AlmaLinux", lsb_distrib_release: "9.4", lsb_distrib_codename: "Seafoam Ocelot", osrelease: "9.4",
    osrelease_info: [9, 4], osmajorrelease: 9, osfinger: "AlmaLinux-9"}

- os_release: |-
    NAME="Oracle Linux Server"
    VERSION="9.4"
    ID="ol"
    ID_LIKE="fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="Oracle Linux Server 9.4"
    CPE_NAME="cpe:/o:oracle:linux:9:4:server"
  grains: {os: "OEL", os_family: "RedHat", oscodename: "Oracle Linux Server 9.4", osfullname: "Oracle Linux Server",
    lsb_distrib_id: "Oracle Linux Server", lsb_distrib_release: "9.4",
    lsb_distrib_codename: "Oracle Linux Server 9.4", osrelease: "9.4", osrelease_info: [9, 4], osmajorrelease: 9,
    osfinger: "Oracle Linux Server-9"}

- os_release: |-
    NAME="Fedora Linux"
    VERSION="40 (Server Edition)"
    ID=fedora
    VERSION_ID=40
    VERSION_CODENAME=""
    PRETTY_NAME="Fedora Linux 40 (Server Edition)"
    CPE_NAME="cpe:/o:fedoraproject:fedora:40"
  banner: |-
    Fedora release 40 (Forty)
  grains: {os: "Fedora", os_family: "RedHat", oscodename: "", osfullname: "Fedora Linux",
    lsb_distrib_id: "Fedora Linux", lsb_distrib_release: "40", lsb_distrib_codename: "", osrelease: "40",
    osrelease_info: [40], osmajorrelease: 40, osfinger: "Fedora Linux-40"}

- os_release: |-
    NAME="Amazon Linux"
    VERSION="2"
    ID="amzn"
    ID_LIKE="centos rhel fedora"
    VERSION_ID="2"
    PRETTY_NAME="Amazon Linux 2"
    CPE_NAME="cpe:2.3:o:amazon:amazon_linux:2"
  grains: {os: "Amazon", os_family: "RedHat", oscodename: "Amazon Linux 2", osfullname: "Amazon Linux",
    lsb_distrib_id: "Amazon Linux", lsb_distrib_release: "2", lsb_distrib_codename: "Amazon Linux 2", osrelease: "2",
    osrelease_info: [2], osmajorrelease: 2, osfinger: "Amazon Linux-2"}

- os_release: |-
    NAME="Amazon Linux"
    VERSION="2023"
    ID="amzn"
    ID_LIKE="fedora"
    VERSION_ID="2023"
    PRETTY_NAME="Amazon Linux 2023"
    CPE_NAME="cpe:2.3:o:amazon:amazon_linux:2023"
  grains: {os: "Amazon", os_family: "RedHat", oscodename: "Amazon Linux 2023", osfullname: "Amazon Linux",
    lsb_distrib_id: "Amazon Linux", lsb_distrib_release: "2023", lsb_distrib_codename: "Amazon Linux 2023",
    osrelease: "2023", osrelease_info: [2023], osmajorrelease: 2023, osfinger: "Amazon Linux-2023"}

- os_release: |-
    NAME="Amazon Linux AMI"
    VERSION="2018.03"
    ID="amzn"
    ID_LIKE="rhel fedora"
    VERSION_ID="2018.03"
    PRETTY_NAME="Amazon Linux AMI 2018.03"
    CPE_NAME="cpe:/o:amazon:linux:2018.03:ga"
  grains: {os: "Amazon", os_family: "RedHat", oscodename: "Amazon Linux AMI 2018.03", osfullname: "Amazon Linux AMI",
    lsb_distrib_id: "Amazon Linux AMI", lsb_distrib_release: "2018.03",
    lsb_distrib_codename: "Amazon Linux AMI 2018.03", osrelease: "2018.03", osrelease_info: [2018, 3],
    osmajorrelease: 2018, osfinger: "Amazon Linux AMI-2018"}

- os_release: |-
    NAME="SLES"
    VERSION="15-SP6"
    VERSION_ID="15.6"
    PRETTY_NAME="SUSE Linux Enterprise Server 15 SP6"
    ID="sles"
    ID_LIKE="suse"
    CPE_NAME="cpe:/o:suse:sles:15:sp6"
  grains: {os: "SUSE", os_family: "Suse", oscodename: "SUSE Linux Enterprise Server 15 SP6", osfullname: "SLES",
    lsb_distrib_id: "SLES", lsb_distrib_release: "15.6", lsb_distrib_codename: "SUSE Linux Enterprise Server 15 SP6",
    osrelease: "15.6", osrelease_info: [15, 6], osmajorrelease: 15, osfinger: "SLES-15"}

- os_release: |-
    NAME="openSUSE Leap"
    VERSION="15.6"
    ID="opensuse-leap"
    ID_LIKE="suse opensuse"
    VERSION_ID="15.6"
    PRETTY_NAME="openSUSE Leap 15.6"
    CPE_NAME="cpe:/o:opensuse:leap:15.6"
  grains: {os: "SUSE", os_family: "Suse", oscodename: "openSUSE Leap 15.6", osfullname: "Leap",
    lsb_distrib_id: "openSUSE Leap", lsb_distrib_release: "15.6", lsb_distrib_codename: "openSUSE Leap 15.6",
    osrelease: "15.6", osrelease_info: [15, 6], osmajorrelease: 15, osfinger: "Leap-15"}

- os_release: |-
    NAME="openSUSE Tumbleweed"
    ID="opensuse-tumbleweed"
    ID_LIKE="opensuse suse"
    VERSION_ID="20240823"
    PRETTY_NAME="openSUSE Tumbleweed"
    CPE_NAME="cpe:2.3:o:opensuse:tumbleweed:20240823:*:*:*:*:*:*:*"
  grains: {os: "SUSE", os_family: "Suse", oscodename: "openSUSE Tumbleweed", osfullname: "openSUSE Tumbleweed",
    lsb_distrib_id: "openSUSE Tumbleweed", lsb_distrib_release: "20240823",
    lsb_distrib_codename: "openSUSE Tumbleweed", osrelease: "20240823", osrelease_info: [20240823],
    osmajorrelease: 20240823, osfinger: "openSUSE Tumbleweed-20240823"}

- os_release: |-
    NAME="Alpine Linux"
    ID=alpine
    VERSION_ID=3.20.7
    PRETTY_NAME="Alpine Linux v3.20"
  grains: {os: "Alpine", os_family: "Alpine", oscodename: "Alpine Linux v3.20", osfullname: "Alpine Linux",
    lsb_distrib_id: "Alpine Linux", lsb_distrib_release: "3.20.7", lsb_distrib_codename: "Alpine Linux v3.20",
    osrelease: "3.20.7", osrelease_info: [3, 20, 7], osmajorrelease: 3, osfinger: "Alpine Linux-3"}

- os_release: |-
    NAME="Arch Linux"
    PRETTY_NAME="Arch Linux"
    ID=arch
    VERSION_ID=TEMPLATE_VERSION_ID
  grains: {os: "Arch", os_family: "Arch", oscodename: "Arch Linux", osfullname: "Arch Linux",
    lsb_distrib_id: "Arch Linux", lsb_distrib_release: "TEMPLATE_VERSION_ID", lsb_distrib_codename: "Arch Linux",
    osrelease: "TEMPLATE_VERSION_ID", osrelease_info: ["TEMPLATE_VERSION_ID"],
    osfinger: "Arch Linux-TEMPLATE_VERSION_ID"}

- os_release: |-
    NAME="Manjaro Linux"
    PRETTY_NAME="Manjaro Linux"
    ID=manjaro
    ID_LIKE=arch
  lsb_release: |-
    DISTRIB_ID="ManjaroLinux"
    DISTRIB_RELEASE="24.0.1"
    DISTRIB_CODENAME="Wynsdey"
    DISTRIB_DESCRIPTION="Manjaro Linux"
  grains: {lsb_distrib_id: "ManjaroLinux", lsb_distrib_release: "24.0.1", lsb_distrib_codename: "Wynsdey",
    lsb_distrib_description: "Manjaro Linux", os: "Manjaro", os_family: "Arch", oscodename: "Wynsdey",
    osfullname: "Manjaro Linux", osrelease: "24.0.1", osrelease_info: [24, 0, 1], osmajorrelease: 24,
    osfinger: "Manjaro Linux-24"}

- os_release: |-
    NAME="VMware Photon OS"
    VERSION="5.0"
    ID=photon
    VERSION_ID=5.0
    PRETTY_NAME="VMware Photon OS/Linux"
  grains: {os: "VMware Photon OS", os_family: "RedHat", oscodename: "VMware Photon OS/Linux",
    osfullname: "VMware Photon OS", lsb_distrib_id: "VMware Photon OS", lsb_distrib_release: "5.0",
    lsb_distrib_codename: "VMware Photon OS/Linux", osrelease: "5.0", osrelease_info: [5, 0], osmajorrelease: 5,
    osfinger: "VMware Photon OS-5"}
