"""A result for each of many samples, some of which may have failed."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import islice
from typing import Any, Generic, TypeVar

from fracjax.errors import FitError, unknown

T = TypeVar("T")

SHOWN = 20  # Samples, in a summary or a message.


class Outcomes(Generic[T]):
    """Results by their samples' keys. A sample that has no fit holds the reason, as text."""

    outcomes: Mapping[Any, T | str]

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, key: Hashable) -> T:
        if key not in self.outcomes:
            raise unknown("sample", key, islice(self.outcomes, SHOWN))
        if isinstance(outcome := self.outcomes[key], str):
            raise FitError(f"Sample {key!r} has no fit. {outcome}")
        return outcome

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, self.outcomes)
