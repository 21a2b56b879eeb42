"""Profiles, read or made directly, for tests of what is said about one."""

from reperf.profile.frames import FrameTable
from reperf.profile.model import Profile
from reperf.profile.names import FrameNames
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.session.options import ReadOptions
from reperf.session.session import Session


def read(path):
    with Session.open(str(path), ReadOptions()) as session:
        return session.profile()


def bare_profile(**fields):
    """It has no samples and no tables, but for the given fields."""
    empty = Profile([], [], [], [], [], FrameTable(), FrameNames(), StackTable(), Totals())
    return empty._replace(**fields)
