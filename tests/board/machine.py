"""Runs a script in QEMU, with no network, and brings back what it leaves in /out."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from packages import call, contents, pack

DISK_SIZE = 2 << 30
# How each guest's first process ends. The pipe keeps programs from drawing on the console.
RUN_SCRIPT = """\
cd /out
(sh -ex /script; echo $? > /out/status) < /dev/null 2>&1 | cat
tar cf /dev/vda .
sync
/busybox poweroff -f
"""


def write_programs(folder, programs):
    for name, text in programs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


def run_guest(qemu, base, overlay, out, timeout):
    """`base` is a cpio archive, and `overlay` a folder that is unpacked over it."""
    out = Path(out)
    with tempfile.TemporaryDirectory() as scratch:
        initramfs, disk = Path(scratch, "initramfs"), Path(scratch, "disk")
        initramfs.write_bytes(base.read_bytes() + pack(overlay, contents(overlay)))
        disk.touch()
        os.truncate(disk, DISK_SIZE)
        call(
            *(*qemu, "-nic", "none", "-nographic", "-no-reboot", "-initrd", initramfs),
            *("-drive", f"if=none,id=out,format=raw,file={disk}"),
            stdin=subprocess.DEVNULL,
            timeout=timeout,
        )
        out.mkdir(parents=True, exist_ok=True)
        (out / "status").unlink(missing_ok=True)
        call("tar", "--extract", "--no-same-owner", "--file", disk, "--directory", out)
    status = out / "status"
    if not status.exists() or int(status.read_text()):
        sys.exit(f"the script failed in {qemu[0]}")
    return out
