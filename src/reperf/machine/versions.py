"""The files that one path has stood for, as far as the inodes of its mappings tell."""

from collections.abc import Set

from reperf.perfdata.records import Inode
from reperf.tuples import NamedTuple


class Version(NamedTuple):
    inode: Inode
    number: int  # of its object
    processes: set[int]  # that have mapped it

    def has(self, inode: Inode) -> bool:
        """An overlay shows a file on several devices, and /proc does not tell its generation."""
        generations = {self.inode.generation, inode.generation} - {0}
        is_untold = not (self.inode.number and inode.number)
        return is_untold or (self.inode.number == inode.number and len(generations) < 2)

    def gives_way_to(self, inode: Inode, process: int, exited: Set[int]) -> bool:
        """While other processes still run a file, a second is more likely in another container."""
        self.processes.difference_update(self.processes & exited)
        return self.processes <= {process} and self.inode.device == inode.device
