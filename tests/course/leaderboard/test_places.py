"""Places and ties."""

import itertools
import random

from autograder.course.leaderboard.ranking import BoardEntry, rank


def places(noise, **ratios):
    ties = rank(BoardEntry(alias, ratio, noise) for alias, ratio in ratios.items())
    return [(tie.place, "".join(entry.alias for entry in tie.entries)) for tie in ties]


def test_a_tie_is_alphabetical_and_the_next_place_is_skipped():
    assert places(0.01, Z=1.01, a=1.0, m=0.9) == [(1, "aZ"), (3, "m")]
    assert places(0.001, Z=1.01, a=1.0, m=0.9) == [(1, "Z"), (2, "a"), (3, "m")]
    assert places(0.01) == []


def test_a_chain_of_near_neighbours_is_cut_at_its_widest_gap():
    assert places(0.01, a=1.0, b=0.981, c=0.979) == [(1, "a"), (2, "bc")]


def test_in_a_crowd_each_tie_is_within_the_noise_and_no_two_could_be_joined():
    chance = random.Random(1)
    entries = [
        BoardEntry(str(n), chance.uniform(0.8, 1), chance.uniform(0.002, 0.02)) for n in range(300)
    ]

    def all_overlap(some):
        return all(a.low <= b.high for a, b in itertools.permutations(some, 2))

    ties = rank(entries)
    assert ties == rank(reversed(entries))
    assert sum(len(tie.entries) for tie in ties) == 300
    assert all(all_overlap(tie.entries) for tie in ties)
    for above, below in itertools.pairwise(ties):
        assert min(e.ratio for e in above.entries) > max(e.ratio for e in below.entries)
        assert not all_overlap(above.entries + below.entries)
