"""Tell which of many things a text may hold, by how each begins."""

from typing import Generic, TypeVar

T = TypeVar("T")

_KEY_CHARS = 6


class Index(Generic[T]):
    """A look-up costs the text's length or the number of beginnings, whichever is less."""

    def __init__(self) -> None:
        self._items: dict[str, list[T]] = {}
        self._sizes: set[int] = set()

    def add(self, beginning: str, item: T) -> None:
        key = beginning[:_KEY_CHARS]
        self._items.setdefault(key, []).append(item)
        self._sizes.add(len(key))

    def candidates(self, text: str) -> list[T]:
        if not self._items:
            return []
        if len(self._items) <= len(text) * len(self._sizes):
            keys = [key for key in self._items if key in text]
        else:
            pieces = {text[at : at + size] for size in self._sizes for at in range(len(text))}
            keys = list(pieces & self._items.keys())
        return [item for key in keys for item in self._items[key]] if keys else []
