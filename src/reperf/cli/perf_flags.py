"""The flags and commands of perf 7.2 that reperf has no use for, or lacks.

Only an error or an abbreviation loads this. A flag that a command has itself always wins.
In a list of flags, commas join the names of one, `=` marks a value, and `=?` an optional one.
"""

import argparse

from reperf.tuples import NamedTuple

_ONLY_PERF = "use perf for that"
_NO_TRACE = f"it neither records nor decodes hardware traces; {_ONLY_PERF}"
_NO_METRICS = f"it has no vendor tables of metrics; count their events with -e, or {_ONLY_PERF}"

MISSING_COMMANDS = {
    "bench": "use perf's, which reperf can profile like any program",
    "c2c": f"'reperf mem' shows what served each load; for false sharing, {_ONLY_PERF}",
    "config": "reperf reads no .perfconfig, so put the flags in an alias",
    "daemon": "run 'reperf record --control' as a service",
    "ftrace": "'reperf probe' and 'reperf trace' show calls in the kernel; or use trace-cmd",
    "iostat": _NO_METRICS,
    "kmem": "try reperf record -g -e 'kmem:*', then 'reperf report'",
    "kvm": "record inside the guest, or count exits with reperf stat -e 'kvm:*'",
    "kwork": "try reperf record -a -e 'irq:*,workqueue:*', then 'reperf script'",
    "lock info": "'reperf lock contention' lists the locks with -l, and the threads with -t",
    "lock report": "it needs a kernel with lockdep; 'reperf lock contention' needs none",
    "sched replay": "'reperf sched timehist' shows what ran when; to simulate it, use perf",
    "sched stats": "'reperf sched latency' gives each thread's waits; or read /proc/schedstat",
    "test": "'reperf check' tests what this machine can do",
    "timechart": "'reperf export --format firefox' gives a timeline",
}

# These only tune how perf does its work, so they are accepted and change nothing.
_IGNORED = {
    "": "-p,--paginate --debug= --debug-file=",
    "record": "--affinity= --aio=? --mmap-flush= --num-thread-synthesize= --proc-map-timeout="
    " --threads=? --no-buffering --timestamp-boundary --vmlinux=",
    "report": "-m,--modules --addr2line= --addr2line-style= --objdump=",
    "script": "--addr2line= --merge-callchains",
    "data": "--all",
    "annotate": "-m,--modules --addr2line= --objdump= --skip-empty",
    "archive": "--all",
    "diff": "-m,--modules",
    "top": "--addr2line= --objdump= --no-bpf-event --num-thread-synthesize= --overwrite"
    " --proc-map-timeout= --force",
    "stat": "--affinity --bpf-counters --metric-no-group --metric-no-merge --metric-no-threshold",
    "trace": "--bpf-summary --force-btf --proc-map-timeout= --sort-events",
    "lock contention": "-M,--map-nr-entries=",
    "list": "--debug --deprecated",
}

# What to do instead, and the flags of each command that it is about.
_MISSING = {
    _NO_TRACE: {
        "record": "-S,--snapshot --aux-sample --kcore",
        "report": "--itrace",
        "script": "--itrace --call-trace --call-ret-trace --insn-trace --xed --graph-function"
        " --guest-code",
        "annotate": "--itrace",
        "inject": "--itrace --strip --vm-time-correlation",
        "buildid-cache": "-k,--kcore",
    },
    _NO_METRICS: {
        "stat": "-T,--transaction --iostat --smi-cost --topdown --td-level"
        " --record-tpebs --tpebs-mode",
    },
    "it asks debuginfod when it reads a recording, if DEBUGINFOD_URLS is set": {
        "record": "--debuginfod",
    },
    "it loads no BPF programs; narrow the recording with -p, -G or --filter": {
        "record": "--setup-filter",
    },
    "it does not name a guest's code from the host; record inside the guest": {
        "script": "--guestkallsyms --guestmodules --guestmount --guestvmlinux",
        "inject": "--guest-data --guestmount",
    },
    "it does not join LBR call stacks; record with -g, which has no such limit on depth": {
        "report": "--stitch-lbr",
        "script": "--stitch-lbr",
        "top": "--stitch-lbr",
    },
    "it loads no C filters; write the filter in Python, over reperf.open(FILE).samples()": {
        "script": "--dlfilter --dlarg --list-dlfilters",
    },
    "it does not trace accesses back to types; 'reperf mem report' shows their addresses": {
        "annotate": "--code-with-type --data-type --insn-stat --type-stat",
    },
    "each event has a listing of its own; 'reperf report --group' shows them side by side": {
        "annotate": "--group",
    },
    "'reperf report -D' dumps the records": dict.fromkeys(
        (
            "annotate",
            "diff",
            "lock",
            "lock contention",
            "sched",
            "sched latency",
            "sched map",
            "sched timehist",
        ),
        "-D,--dump-raw-trace",
    ),
    "every command reads a bundle as it is, with -i; tar unpacks one": {"archive": "--unpack"},
    "it packs all that the recording needs": {"archive": "--exclude-buildids"},
    "in the kernel it probes only FUNC or MODULE:FUNC, with registers and slots": {
        "probe": "-k,--vmlinux -m,--module --bootconfig --demangle-kernel",
    },
    "it keeps no probes in the cache, and reads markers from the binary": {"probe": "--cache"},
    "-V FUNC:LINE lists the variables that are there at one line": {"probe": "--range"},
    "'reperf report -b' shows the cycles of each branch, and --branch-history the hot paths": {
        "report": "--total-cycles",
        "diff": "--cycles-hist --stream",
    },
    "it has no scripts or pages of its own to find; see 'reperf --help'": {
        "": "--exec-path --html-path",
    },
    "'reperf completion' lists the commands and their flags": {"": "--list-cmds --list-opts"},
    "find the events' times with 'reperf script', and pass them to --time": {
        "report": "--switch-on --switch-off --show-on-off-events",
        "script": "--switch-on --switch-off --show-on-off-events",
        "trace": "--switch-on --switch-off --show-on-off-events",
    },
    "'reperf annotate' takes it": {
        "report": "-M,--disassembler-style --asm-raw --source --percent-type"
        " --prefix --prefix-strip",
        "top": "-M,--disassembler-style --asm-raw --source --prefix --prefix-strip --sym-annotate",
    },
    "it leaves the kernel's names as they are; pipe the text through c++filt": {
        "report": "--demangle-kernel",
        "script": "--demangle-kernel",
        "top": "--demangle-kernel",
        "annotate": "--demangle-kernel",
    },
    "pass --kallsyms to choose the kernel's names, and -v to see which file gave them": {
        "report": "--ignore-vmlinux",
        "annotate": "--ignore-vmlinux",
        "script": "--show-kernel-path",
        "top": "--ignore-vmlinux -D,--dump-symtab",
        "inject": "--ignore-vmlinux",
    },
    "choose the socket's CPUs with --cpu, or use --sort socket": {"report": "--socket-filter"},
    "each event shows its own call chains": {"report": "--show-ref-call-graph"},
    "'reperf script --symbols NAME' prints a row's samples": {"report": "--samples"},
    "a recording has no caches or clusters; use --per-core, or 'reperf stat' itself": {
        "stat report": "--per-cache --per-cluster"
    },
    "-T has one layout": {"report": "--pretty"},
    "-D prints every record, with all of its fields": {
        "script": "--debug-mode -L,--Latency --show-round-events --show-text-poke-events"
        " --no-merge-callchains",
    },
    "grep its text for each event's name, or use 'reperf export --event'": {
        "script": "--per-event-dump"
    },
    "choose functions by name with --symbols": {"script": "--addr-range"},
    "it writes JSON, and 'reperf export' Parquet; for CTF, use perf": {"data": "--to-ctf --tod"},
    "make a recording for that: 'reperf record' or 'reperf report' takes it": {
        "top": "-b,--branch-any -j,--branch-filter --branch-history -G,--cgroup --all-cgroups"
        " --namespaces --filter -i,--no-inherit -r,--realtime -H,--hierarchy --fields"
        " -w,--column-widths --group-sort-idx --ignore-callees --raw-trace --show-total-period"
        " --percentage",
    },
    "start it when the time comes, or record with --control": {
        "top": "--switch-on --switch-off --show-on-off-events"
    },
    "its browser opens by itself on a terminal": {"top": "--tui"},
    "hide light rows with --percent-limit": {"top": "-f,--count-filter"},
    "-p shows the periods that each result is worked out from": {"diff": "-F,--formula"},
    "--per-core adds up the threads of each core": {"stat": "--percore-show-thread"},
    "'reperf record --off-cpu' weighs each wait by its length": {"inject": "-s,--sched-stat"},
    "it keeps a recording's addresses; 'reperf export' writes profiles without them": {
        "inject": "--aslr"
    },
    "add the files with 'reperf buildid-cache -a', or read with --symfs": {
        "inject": "--known-build-ids"
    },
    "it has no colours there; choose rows with --cpus or --task-name": {
        "sched map": "--color-cpus --color-pids"
    },
    "it loads no BPF programs; run 'reperf lock record' with that target, and then this": {
        "lock contention": "-b,--use-bpf -a,--all-cpus -C,--cpu -p,--pid --tid -G,--cgroup-filter"
    },
    f"it loads no BPF programs; {_ONLY_PERF}": {
        "lock contention": "-J,--inject-delay -o,--lock-owner --lock-cgroup",
        "stat": "-b,--bpf-prog",
    },
    "put it after 'contention'": {"lock": "-q,--quiet --kallsyms --output --vmlinux"},
    "record the events with 'reperf record -e', and print them with 'reperf script'": {
        "trace": "-F,--pf -G,--cgroup --filter --min-stack --print-sample"
        " --sched --syscalls --tool_stats",
    },
    "it finds tracefs wherever that is mounted": {"": "--debugfs-dir"},
}


class PerfFlag(NamedTuple):
    nargs: int | str | None  # as in argparse
    advice: str  # empty if it is accepted


def flags_of(command: str) -> dict[str, PerfFlag]:
    """The empty name stands for the flags that go before a command."""
    flags: dict[str, PerfFlag] = {}
    for advice, commands in ({"": _IGNORED} | _MISSING).items():
        for word in commands.get(command, "").split():
            names, equals, optional = word.partition("=")
            nargs = argparse.OPTIONAL if optional else None if equals else 0
            flags |= dict.fromkeys(names.split(","), PerfFlag(nargs, advice))
    return flags
