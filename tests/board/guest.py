"""Boots an ARM board in QEMU: Debian's kernel, busybox and Python, and reperf as one file.

    python tests/board/guest.py arm64 'reperf stat -a -- sleep 1'

The script runs as root, in /out. Whatever it leaves there comes back to the board's `out` folder.
Nothing is installed on this machine: the packages are downloaded into the board's own folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(os.environ.get("BOARD_FOLDER", Path(__file__).resolve().parents[2] / "build/board"))
DISK_SIZE = 256 << 20
MODULES = ("virtio_mmio", "virtio_blk")
# The development packages are for cross-compiling, and stay out of the guest.
PACKAGES = ("python3", "busybox-static", "libc6-dev", "libgcc-12-dev")
LEFT_OUT = ("usr/share", "usr/include", "usr/lib/gcc", "boot", "lib/modules", "usr/lib/linux-image")

INIT = """\
#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /out /root /sbin /usr/sbin
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
chmod 1777 /tmp
hostname board
for module in {modules}; do insmod /modules/$module.ko; done
export HOME=/root PATH=/usr/bin:/bin:/usr/sbin:/sbin
cd /out
sh -ex /script
echo $? > /out/status
tar cf /dev/vda .
sync
poweroff -f
"""


class Board(NamedTuple):
    architecture: str
    kernel: str
    qemu: str
    cpu: str
    triple: str

    @property
    def folder(self):
        return FOLDER / self.architecture

    @property
    def root(self):
        return self.folder / "root"


BOARDS = {
    "arm64": Board("arm64", "arm64", "qemu-system-aarch64", "cortex-a72", "aarch64-linux-gnu"),
    "armhf": Board("armhf", "armmp", "qemu-system-arm", "cortex-a15", "arm-linux-gnueabihf"),
}


def call(*words, **options):
    return subprocess.run([str(word) for word in words], check=True, **options)


def download(board):
    state = board.folder / "apt"
    for name in "lists/partial", "archives/partial":
        (state / name).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": board.architecture,
        "APT::Architectures": board.architecture,
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Debug::NoLocking": 1,
    }
    flags = [f"-o{name}={value}" for name, value in settings.items()]
    call("apt-get", *flags, "-qq", "update")
    call("apt-get", *flags, "-qq", "install", "-d", "--no-install-recommends", *PACKAGES)
    meta = f"linux-image-{board.kernel}"
    depends = call("apt-cache", *flags, "depends", meta, capture_output=True, text=True).stdout
    kernel = depends.partition("Depends:")[2].split()[0]
    call("apt-get", *flags, "-qq", "download", kernel, cwd=state / "archives")
    return sorted((state / "archives").glob("*.deb"))


def pack(folder, names):
    """A cpio archive. The kernel unpacks several of them, one after another."""
    listing = "".join(f"{name}\n" for name in names).encode()
    flags = ("--quiet", "-o", "-H", "newc", "-R", "0:0")
    return call("cpio", *flags, input=listing, cwd=folder, stdout=subprocess.PIPE).stdout


def contents(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def prepare(board):
    """Unpacks the board's packages, once."""
    base = board.folder / "base.cpio"
    if base.exists():
        return base
    for package in download(board):
        call("dpkg-deb", "-x", package, board.root)
    (board.root / "modules").mkdir(exist_ok=True)
    for name in MODULES:
        (module,) = (board.root / "lib/modules").rglob(f"{name}.ko")
        shutil.copy(module, board.root / "modules")
    # A real board has these from its installation. They need Debian's own version of Python.
    (library,) = (board.root / "usr/lib").glob("python3.*")
    call(
        "/usr/bin/python3", "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash", library
    )
    names = [name for name in contents(board.root) if not name.startswith(LEFT_OUT)]
    base.write_bytes(pack(board.root, [name for name in names if not name.endswith(".a")]))
    return base


def cross_compile(board, source, output, *flags):
    prepare(board)
    target = (f"--target={board.triple}", f"--sysroot={board.root}", "-fuse-ld=lld-19")
    call("clang-19", *target, "-O2", "-g", "-Wl,--build-id", source, "-o", output, *flags)


def boot(board, script, files=(), out=None):
    """Runs `script` with `files` in /opt. Returns the folder of what it left in /out."""
    base = prepare(board)
    out = Path(out or board.folder / "out")
    with tempfile.TemporaryDirectory() as scratch:
        overlay, initramfs, disk = (Path(scratch, name) for name in ("root", "initramfs", "disk"))
        _fill_overlay(overlay, script, files)
        initramfs.write_bytes(base.read_bytes() + pack(overlay, contents(overlay)))
        disk.touch()
        os.truncate(disk, DISK_SIZE)
        (kernel,) = (board.root / "boot").glob("vmlinuz-*")
        call(
            *(board.qemu, "-M", "virt", "-cpu", board.cpu, "-smp", 2, "-m", 1024, "-nic", "none"),
            *("-nographic", "-no-reboot", "-kernel", kernel, "-initrd", initramfs),
            *("-append", "console=ttyAMA0 quiet panic=-1"),
            *("-drive", f"if=none,id=out,format=raw,file={disk}"),
            *("-device", "virtio-blk-device,drive=out"),
            stdin=subprocess.DEVNULL,
            timeout=1800,
        )
        out.mkdir(parents=True, exist_ok=True)
        (out / "status").unlink(missing_ok=True)
        with tarfile.open(disk) as results:
            results.extractall(out, filter="data")
    status = out / "status"
    if not status.exists() or int(status.read_text()):
        sys.exit(f"the script failed on {board.architecture}")
    return out


def _fill_overlay(overlay, script, files):
    for name in "opt", "usr/bin":
        (overlay / name).mkdir(parents=True)
    call(sys.executable, "-m", "reperf", "minimal", "-o", overlay / "opt/reperf.pyz")
    for file in files:
        shutil.copy(file, overlay / "opt")
    programs = {
        "init": INIT.format(modules=" ".join(MODULES)),
        "script": script,
        "usr/bin/reperf": '#!/bin/sh\nexec python3 -I -S /opt/reperf.pyz "$@"\n',
    }
    for name, text in programs.items():
        (overlay / name).write_text(text)
        (overlay / name).chmod(0o755)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("board", choices=BOARDS)
    parser.add_argument("script", help="shell commands")
    parser.add_argument("--file", action="append", default=[], help="a file to put in /opt")
    parser.add_argument("--out", help="where the guest's /out goes")
    args = parser.parse_args()
    print(boot(BOARDS[args.board], args.script, args.file, args.out))
