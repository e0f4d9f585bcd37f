# shellcheck shell=bash
# What every script needs: the checkout's root, the cache, messages, and Debian packages.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${FRAMELANE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/framelane}
build=${FRAMELANE_BUILD:-$root/build}
export root cache build

say() { printf '%s\n' "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 1
}

# as_root COMMAND...: an ordinary user is asked before sudo is used.
as_root() {
    if ((EUID == 0)); then
        "$@"
        return
    fi
    command -v sudo >/dev/null || die "sudo is missing; as root, run: $*"
    [[ -t 0 ]] || die "there is no terminal to ask on; run this, then try again: sudo $*"
    local answer
    read -r -p "Run 'sudo $*'? [y/N] " answer
    [[ $answer == [yY]* ]] || die "nothing was installed; as root, run: $*"
    sudo "$@"
}

# install_packages LIST...: installs whatever scripts/packages/LIST names and the system lacks.
install_packages() {
    local wanted missing
    wanted=$(cd "$root/scripts/packages" && sed -e 's/[[:space:]]*#.*//' -e '/^$/d' "$@" | sort -u) || exit
    mapfile -t missing < <(comm -23 - <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' |
        sed -n 's/^installed //p' | sort -u) <<<"$wanted")
    ((${#missing[@]})) || return 0
    say "Installing: ${missing[*]}"
    as_root sh -c "apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ${missing[*]}"
}

install_all_packages() {
    local lists=("$root"/scripts/packages/*)
    install_packages "${lists[@]##*/}"
}

# The lists that the build and the host's tests need, one a line.
host_package_lists() {
    local list
    for list in "$root"/scripts/packages/*; do
        case ${list##*/} in
        card-vm | cross | driver | fuzz | guest | lint | root | sanitizers) ;;
        *) echo "${list##*/}" ;;
        esac
    done
}
