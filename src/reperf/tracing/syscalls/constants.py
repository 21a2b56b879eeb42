"""The names of the flags and constants that system calls take, without their prefixes."""

from functools import cache

from reperf.base.types import LOW_HALF
from reperf.tracing.syscalls.abis import numbered
from reperf.tuples import NamedTuple


class Constant(NamedTuple):
    """It is present in a value whose bits under `mask` are `bits`."""

    name: str
    bits: int
    mask: int


def _choice(words: str, mask: int = LOW_HALF) -> list[Constant]:
    return [Constant(name, number, mask) for number, name in numbered(words)]


def _flags(words: str) -> list[Constant]:
    """Numbered by their bits."""
    return [Constant(name, 1 << bit, 1 << bit) for bit, name in numbered(words)]


def _masks(words: str) -> list[Constant]:
    return [Constant(name, bits, bits) for bits, name in numbered(words)]


def _open_flags(abi: str) -> list[Constant]:
    direct, largefile, directory, nofollow = (
        (16, 17, 14, 15)
        if abi.startswith("arm")
        else (17, 16, 14, 15)
        if abi.startswith("ppc")
        else (14, 15, 16, 17)
    )
    return [
        *_choice("RDONLY RDWR=2", 3),
        *_masks(f"TMPFILE={1 << 22 | 1 << directory}"),
        *_flags(f"APPEND=10 ASYNC=13 CLOEXEC=19 CREAT=6 DIRECT={direct} DIRECTORY={directory}"),
        *_flags(f"EXCL=7 LARGEFILE={largefile} NOFOLLOW={nofollow} NOATIME=18 NOCTTY=8"),
        *_flags("NONBLOCK=11 PATH=21"),
        *_masks("SYNC=0x101000 DSYNC=0x1000 TRUNC=0x200 WRONLY=1"),
    ]


def _map_flags(abi: str) -> list[Constant]:
    is_power = abi.startswith("ppc")
    return [
        *_choice("SHARED=1 PRIVATE SHARED_VALIDATE DROPPABLE=8", 0xF),
        *_flags("FIXED=4 ANONYMOUS"),
        *_flags("32BIT=6 ABOVE4G" if abi in ("x86_64", "i386") else ""),
        *_flags("GROWSDOWN=8 DENYWRITE=11 EXECUTABLE"),
        *_flags("NORESERVE=6 LOCKED" if is_power else "LOCKED=13 NORESERVE"),
        *_flags("POPULATE=15 NONBLOCK STACK HUGETLB SYNC FIXED_NOREPLACE"),
    ]


def _ioctls(abi: str) -> list[Constant]:
    terminals = """
        TCGETS=0x5401 TCSETS TCSETSW TCSETSF TCSBRK=0x5409 TCXONC TCFLSH TIOCEXCL TIOCNXCL TIOCSCTTY
        TIOCGPGRP TIOCSPGRP TIOCOUTQ TIOCSTI TIOCGWINSZ TIOCSWINSZ FIONREAD=0x541B FIONBIO=0x5421
        TIOCNOTTY TIOCGSID=0x5429 FIONCLEX=0x5450 FIOCLEX FIOASYNC TCGETS2=0x802C542A
        TIOCGPTN=0x80045430 TIOCSPTLCK=0x40045431 FICLONE=0x40049409
    """
    return [] if abi.startswith("ppc") else _choice(terminals)  # Power numbers them its own way


_SIGNALS = """
    HUP=1 INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP
    TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS
"""
_NEW_FD = "CLOEXEC=19 NONBLOCK=11"
_AT = "SYMLINK_FOLLOW=10 NO_AUTOMOUNT EMPTY_PATH STATX_FORCE_SYNC STATX_DONT_SYNC RECURSIVE"


@cache
def constants(abi: str) -> dict[str, list[Constant]]:
    """By the name that signatures give each table. A value lists its names in this order."""
    return {
        "ACCESS": _choice("F") + _flags("R=2 W=1 X=0"),
        "ACCESS_AT": _flags("SYMLINK_NOFOLLOW=8 EACCESS EMPTY_PATH=12"),
        "ARCH_PRCTL": _choice("SET_GS=0x1001 SET_FS GET_FS GET_GS GET_CPUID=0x1011 SET_CPUID"),
        "AT": _flags(f"SYMLINK_NOFOLLOW=8 REMOVEDIR {_AT}"),
        "CLOCK": _choice(
            """REALTIME MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW REALTIME_COARSE
            MONOTONIC_COARSE BOOTTIME REALTIME_ALARM BOOTTIME_ALARM TAI=11"""
        ),
        "CLONE": _flags(
            """VM=8 FS FILES SIGHAND PIDFD PTRACE VFORK PARENT THREAD NEWNS SYSVSEM SETTLS
            PARENT_SETTID CHILD_CLEARTID DETACHED UNTRACED CHILD_SETTID NEWCGROUP NEWUTS NEWIPC
            NEWUSER NEWPID NEWNET IO"""
        )
        + _choice("SIGCHLD=17", 0xFF),
        "EPOLL_CTL": _choice("ADD=1 DEL MOD"),
        "EVENTFD": _flags(f"SEMAPHORE {_NEW_FD}"),
        "FAMILY": _choice(
            """UNSPEC LOCAL INET INET6=10 KEY=15 NETLINK PACKET CAN=29 TIPC BLUETOOTH ALG=38 NFC
            VSOCK XDP=44"""
        ),
        "FCNTL": _choice(
            """DUPFD GETFD SETFD GETFL SETFL GETLK SETLK SETLKW SETOWN GETOWN SETSIG GETSIG GETLK64
            SETLK64 SETLKW64 SETOWN_EX GETOWN_EX OFD_GETLK=36 OFD_SETLK OFD_SETLKW SETLEASE=1024
            GETLEASE NOTIFY DUPFD_CLOEXEC=1030 SETPIPE_SZ GETPIPE_SZ ADD_SEALS GET_SEALS"""
        ),
        "FD_FLAGS": _flags("CLOEXEC"),
        "FLOCK": _flags("SH EX NB UN"),
        "FUTEX": _choice(
            """WAIT WAKE FD REQUEUE CMP_REQUEUE WAKE_OP LOCK_PI UNLOCK_PI TRYLOCK_PI WAIT_BITSET
            WAKE_BITSET WAIT_REQUEUE_PI CMP_REQUEUE_PI LOCK_PI2""",
            0x7F,
        )
        + _flags("PRIVATE_FLAG=7 CLOCK_REALTIME"),
        "FUTEX_BITSET": _choice("MATCH_ANY=0xFFFFFFFF"),
        "IOCTL": _ioctls(abi),
        "ITIMER": _choice("REAL VIRTUAL PROF"),
        "LEVEL": _choice("IP SOCKET TCP=6 UDP=17 IPV6=41 RAW=255 PACKET=263 NETLINK=270"),
        "MADVISE": _choice(
            """MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE=8
            MADV_REMOVE MADV_DONTFORK MADV_DOFORK MADV_MERGEABLE MADV_UNMERGEABLE MADV_HUGEPAGE
            MADV_NOHUGEPAGE MADV_DONTDUMP MADV_DODUMP MADV_WIPEONFORK MADV_KEEPONFORK MADV_COLD
            MADV_PAGEOUT MADV_POPULATE_READ MADV_POPULATE_WRITE MADV_DONTNEED_LOCKED MADV_COLLAPSE
            MADV_GUARD_INSTALL=102 MADV_GUARD_REMOVE"""
        ),
        "MAP": _map_flags(abi),
        "MODE": _masks("IALLUGO=0o7777 IRWXUGO=0o777 IRUGO=0o444 IWUGO=0o222 IXUGO=0o111")
        + _choice("IFIFO=0x1000 IFCHR=0x2000 IFDIR=0x4000 IFBLK=0x6000 IFREG=0x8000", 0xF000)
        + _choice("IFLNK=0xA000 IFSOCK=0xC000", 0xF000)
        + _masks(
            """ISUID=0o4000 ISGID=0o2000 ISVTX=0o1000 IRWXU=0o700 IRUSR=0o400 IWUSR=0o200
            IXUSR=0o100 IRWXG=0o70 IRGRP=0o40 IWGRP=0o20 IXGRP=0o10 IRWXO=7
            IROTH=4 IWOTH=2 IXOTH=1"""
        ),
        "MREMAP": _flags("MAYMOVE FIXED DONTUNMAP"),
        "MSG": _flags(
            """OOB PEEK DONTROUTE CTRUNC PROBE TRUNC DONTWAIT EOR WAITALL FIN SYN CONFIRM RST
            ERRQUEUE NOSIGNAL MORE WAITFORONE ZEROCOPY=26 FASTOPEN=29 CMSG_CLOEXEC"""
        ),
        "NEW_FD": _flags(_NEW_FD),
        "OPEN": _open_flags(abi),
        "POLICY": _choice("NORMAL FIFO RR BATCH IDLE=5 DEADLINE EXT", 0xFF)
        + _flags("RESET_ON_FORK=30"),
        "PRCTL": _choice(
            """SET_PDEATHSIG=1 GET_PDEATHSIG GET_DUMPABLE SET_DUMPABLE GET_KEEPCAPS=7 SET_KEEPCAPS
            SET_NAME=15 GET_NAME GET_SECCOMP=21 SET_SECCOMP CAPBSET_READ CAPBSET_DROP
            SET_TIMERSLACK=29 GET_TIMERSLACK SET_MM=35 SET_CHILD_SUBREAPER GET_CHILD_SUBREAPER
            SET_NO_NEW_PRIVS GET_NO_NEW_PRIVS CAP_AMBIENT=47 SET_VMA=0x53564D41
            SET_PTRACER=0x59616D61"""
        ),
        "PROT": _choice("NONE") + _flags("READ WRITE EXEC SEM GROWSDOWN=24 GROWSUP"),
        "RANDOM": _flags("NONBLOCK RANDOM INSECURE"),
        "RENAME": _flags("NOREPLACE EXCHANGE WHITEOUT"),
        "RLIMIT": _choice(
            """CPU FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS LOCKS SIGPENDING MSGQUEUE NICE
            RTPRIO RTTIME"""
        ),
        "SEEK": _choice("SET CUR END DATA HOLE"),
        "SHUTDOWN": _choice("RD WR RDWR"),
        "SIGMASK": _choice("BLOCK UNBLOCK SETMASK"),
        "SIGNAL": _choice(_SIGNALS),
        "SOCKET": _choice("STREAM=1 DGRAM RAW RDM SEQPACKET DCCP PACKET=10", 0xF) + _flags(_NEW_FD),
        "STATX": _flags(
            "TYPE MODE NLINK UID GID ATIME MTIME CTIME INO SIZE BLOCKS BTIME MNT_ID DIOALIGN"
        ),
        "SYNC_RANGE": _flags("WAIT_BEFORE WRITE WAIT_AFTER"),
        "TIMER": _flags("ABSTIME"),
        "WAIT": _flags("NOHANG UNTRACED EXITED CONTINUED NOWAIT=24 NOTHREAD=29 ALL CLONE"),
    }


def names_in(value: int, table: list[Constant]) -> tuple[list[str], int]:
    """The names of what is present, and the bits that they leave over."""
    names, rest = [], value
    for name, bits, mask in table:
        if (rest if bits else value) & mask == bits:
            names.append(name)
            rest &= ~bits
    return names, rest


def constant_text(value: int, table: list[Constant]) -> str:
    names, rest = names_in(value, table)
    if names and not rest:
        return "|".join(names)
    is_small_choice = rest < 1024 and all(each.mask == LOW_HALF for each in table)
    return "|".join([*names, str(rest) if is_small_choice or not rest else hex(rest)])
