# shellcheck shell=bash
# Unpacks Debian packages under the lab folder. It needs no root and leaves the system's apt state alone.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the Debian mirror that this machine uses, or nothing on another system.
debian_mirror() {
    command -v apt-get >/dev/null && [ -r "$DEBIAN_KEYRING" ] || return 0
    # shellcheck disable=SC2016 # apt expands these fields itself.
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Identifier: Packages' |
        awk -v release="$(debian_release)" '$2 == release && $1 ~ /\/debian(\.list|\/)$/ { print $1; exit }'
}

debian_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# private_apt SUITE ARGUMENT...
# It sees a machine with nothing installed and nothing pinned. This one may hold packages from other suites, such as
# security updates, and apt would refuse the suite's older ones.
private_apt() {
    local state="$SALVE_LAB_DIR/apt/$1"
    shift
    apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o Debug::NoLocking=1 \
        -o Dir::State::Status=/dev/null -o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
        -o APT::Default-Release= -o APT::Sandbox::User="$(id -un)" -c "$state/apt.conf" "$@"
}

# use_suite SUITE: refreshes the suite's package list once a run, and empties its download folder.
use_suite() {
    local state="$SALVE_LAB_DIR/apt/$1"
    rm -rf "$state/archives"
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    [ ! -e "$state/sources.list" ] || return 0
    echo "deb [signed-by=$DEBIAN_KEYRING] $(debian_mirror) $1 main" >"$state/sources.list"
    printf '#clear %s;\n' APT::Update::Post-Invoke APT::Update::Post-Invoke-Success \
        Acquire::IndexTargets::deb::DEP-11 >"$state/apt.conf"
    private_apt "$1" update --error-on=any
}

unpack_downloads() {
    local package
    mkdir -p "$SALVE_LAB_DIR/debian/$1"
    for package in "$SALVE_LAB_DIR/apt/$1/archives/"*.deb; do
        dpkg-deb -x "$package" "$SALVE_LAB_DIR/debian/$1"
    done
}

# unpack_package SUITE PACKAGE...
unpack_package() {
    use_suite "$1"
    (cd "$SALVE_LAB_DIR/apt/$1/archives" && private_apt "$1" download "${@:2}")
    unpack_downloads "$1"
}

# unpack_with_libraries PACKAGE...: from this machine's release, with the dependencies that the machine lacks.
# Those that it has stay its own, because a second C library would not match its loader.
unpack_with_libraries() {
    local suite needed lacking
    suite=$(debian_release)
    use_suite "$suite"
    needed=$(private_apt "$suite" install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
    mapfile -t lacking < <(grep -vxFf <(installed_packages) <<<"$needed")
    unpack_package "$suite" "$@" "${lacking[@]}"
}

installed_packages() {
    dpkg-query --show --showformat '${db:Status-Status} ${Architecture} ${Package}\n' |
        awk -v own="$(dpkg --print-architecture)" '$1 == "installed" && ($2 == own || $2 == "all") { print $3 }'
}

# debian_program SUITE PACKAGE PATH NAME: for Go programs, which need no other package.
debian_program() {
    unpack_package "$1" "$2"
    provide "$SALVE_LAB_DIR/debian/$1/$3" "$4"
}

# Debian's build reads its templates from a fixed path. Our copy gets a relative one of the same length.
debian_alertmanager() {
    local root="$SALVE_LAB_DIR/debian/bookworm" program=usr/bin/prometheus-alertmanager
    unpack_package bookworm prometheus-alertmanager
    LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|usr/share//prometheus/alertmanager|g' "$root/$program"
    printf '#!/bin/sh\ncd "%s" && exec %s "$@"\n' "$root" "$program" >"$root/alertmanager"
    chmod +x "$root/alertmanager"
    provide "$root/alertmanager" alertmanager
}

# The browser comes too, even where the machine has one, because a driver works only with its own version.
debian_chromium() {
    local root
    root="$SALVE_LAB_DIR/debian/$(debian_release)"
    unpack_with_libraries chromium chromium-common chromium-driver fonts-dejavu-core
    cat >"$root/fonts.conf" <<END
<fontconfig>
  <include ignore_missing="yes">/etc/fonts/fonts.conf</include>
  <dir>$root/usr/share/fonts</dir>
  <cachedir>$root/font-cache</cachedir>
</fontconfig>
END
    library_wrapper "$root" usr/bin/chromedriver chromedriver
    library_wrapper "$root" usr/lib/chromium/chromium chromium
}

# library_wrapper ROOT PATH NAME
library_wrapper() {
    local triple
    triple="$(uname -m)-linux-gnu"
    cat >"$1/$3" <<END
#!/bin/sh
export LD_LIBRARY_PATH="$1/usr/lib/$triple:$1/usr/lib/$triple/pulseaudio:$1/lib/$triple:$1/usr/lib/chromium"
export FONTCONFIG_FILE="$1/fonts.conf"
exec "$1/$2" "\$@"
END
    chmod +x "$1/$3"
    provide "$1/$3" "$3"
}
