# shellcheck shell=bash
# A lab's cgroups: one in each hierarchy, listed in the file `cgroups`, with a child for each node.

V1_CONTROLLERS='cpu|cpuacct|cpuset|memory|devices|freezer|blkio|pids|hugetlb'

is_cgroup_v2() {
    [ -e /sys/fs/cgroup/cgroup.controllers ]
}

# name_cgroups NAME: prints a line of controllers and folder for each hierarchy.
name_cgroups() {
    local controllers path
    if is_cgroup_v2; then
        # The caller's own cgroup holds processes, so it can hand no controller down.
        echo "unified /sys/fs/cgroup/$1"
        return
    fi
    while IFS=: read -r _ controllers path; do
        # Below the caller's own, so that its limits hold.
        if [[ $controllers =~ ^($V1_CONTROLLERS)(,|$) ]]; then
            echo "$controllers /sys/fs/cgroup/$controllers${path%/}/$1"
        fi
    done </proc/self/cgroup
}

# make_cgroups CHILD: an empty name makes the lab's own.
make_cgroups() {
    local controllers folder file
    while read -r controllers folder; do
        mkdir "$folder/$1"
        if [[ $controllers = *cpuset* ]]; then
            for file in cpuset.cpus cpuset.mems; do cat "$folder/$1/../$file" >"$folder/$1/$file"; done
        fi
        [ -z "$1" ] || continue
        # By default a whole cluster would weigh as one process, and miss its heartbeats on a busy machine.
        if [ -e "$folder/cpu.shares" ]; then echo 4096 >"$folder/cpu.shares"; fi
        if [ -e "$folder/cpu.weight" ]; then echo 400 >"$folder/cpu.weight"; fi
        if is_cgroup_v2; then
            echo "+cpu +cpuset +memory +pids" >"$folder/cgroup.subtree_control" ||
                fail "/sys/fs/cgroup/cgroup.subtree_control must list cpu, cpuset, memory and pids"
        fi
    done <"$LAB/cgroups"
}

# join_cgroups CHILD [OWNER]: makes them, and moves this shell in.
join_cgroups() {
    local folder
    make_cgroups "$1"
    while read -r _ folder; do chown -R "${2:-0}" "$folder/$1"; done <"$LAB/cgroups"
    move_to_cgroups "$1" "$BASHPID"
}

# move_to_cgroups CHILD PID
move_to_cgroups() {
    local folder
    while read -r _ folder; do echo "$2" >"$folder/$1/cgroup.procs"; done <"$LAB/cgroups"
}

# remove_cgroups CHILD: the kernel refuses while a process is left, so this also waits for the last one to end.
remove_cgroups() {
    local folder
    while read -r _ folder; do
        wait_until "the processes of $folder/$1 to end" remove_cgroup "$folder/$1"
    done <"$LAB/cgroups"
}

remove_cgroup() {
    [ ! -e "$1" ] || find "$1" -depth -type d -delete
}
