from hypothesis import given
from hypothesis import strategies as st

from reperf.machine.spaces import EMPTY_SPACE, AddressSpaces

SIZE = 40
MAPPINGS = st.lists(st.tuples(st.integers(0, SIZE), st.integers(0, 12), st.booleans()), max_size=30)


def contents(spaces, space):
    found = [spaces.find(space, address) for address in range(2 * SIZE)]
    return {
        address: (spaces.objects[mapping], spaces.offset_of(mapping, address))
        for address, mapping in enumerate(found)
        if mapping
    }


@given(MAPPINGS)
def test_a_frozen_space_never_changes(mappings):
    spaces, space, expected, kept = AddressSpaces(), EMPTY_SPACE, {}, []
    for owner, (start, size, sampled) in enumerate(mappings, 1):
        space = spaces.add(space, start, start + size, 100, owner)
        expected |= {start + step: (owner, 100 + step) for step in range(size)}
        if sampled:
            spaces.freeze()
            kept.append((space, dict(expected)))
    for old_space, then in [*kept, (space, expected)]:
        assert contents(spaces, old_space) == then
    inside = [spaces.find(space, address) for address in range(10, 20)]
    assert spaces.overlapping(space, 10, 20) == list(dict.fromkeys(filter(None, inside)))


def test_many_mappings_in_order_keep_the_tree_shallow():
    spaces, space = AddressSpaces(), EMPTY_SPACE
    for page in range(5000):
        space = spaces.add(space, page << 12, page + 1 << 12, 0, page + 1)
    assert spaces.objects[spaces.find(space, 4321 << 12)] == 4322
