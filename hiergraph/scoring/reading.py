"""The two ways to read a record's labels."""

from __future__ import annotations

from enum import Enum

import scipy.sparse as sp


class Reading(Enum):
    """Which labels count as right: those that were written with all their ancestors, or only those themselves."""

    CLOSED = "closed"
    ASSIGNED = "assigned"

    @classmethod
    def of(cls, assigned: bool) -> Reading:
        """The reading that the public argument `assigned` asks for."""
        return cls.ASSIGNED if assigned else cls.CLOSED

    @property
    def is_assigned(self) -> bool:
        """The public argument `assigned` that asks for this reading."""
        return self is Reading.ASSIGNED

    def truth(self, assigned: sp.csr_matrix, closed: sp.csr_matrix) -> sp.csr_matrix:
        """The labels that are right, out of the written ones and those with their ancestors."""
        return assigned if self is Reading.ASSIGNED else closed
