"""Reads a recording with what its derived keys need: data symbols, and the like."""

from collections.abc import Collection

from reperf.perfdata import machine_features
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.profile.sinks.stack_totals import StackTotals
from reperf.report.data_addresses import DataAddresses
from reperf.report.derived import DATA_ADDRESS, Surroundings
from reperf.report.running_threads import RunningThreads
from reperf.session.session import Session


def read_with_surroundings(
    session: Session, keys: Collection[str], counts_threads: bool, needs: Needs, *others: Sink
) -> tuple[Profile, Surroundings]:
    addresses = DataAddresses(session, by_address="symbol_daddr" in keys or "dcacheline" in keys)
    if DATA_ADDRESS in needs.columns:
        needs |= addresses.needs
    if counts_threads:
        needs |= RunningThreads(session).needs
    profile = session.run(StackTotals(needs), *others)
    topology = machine_features.cpu_topology(session.recording)
    sockets = [socket for _, socket in topology.core_and_socket_ids]
    return profile, Surroundings(addresses.named(), sockets)
