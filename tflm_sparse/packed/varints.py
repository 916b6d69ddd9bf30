"""Whole numbers in as few bytes as they need: seven bits a byte, least significant first."""

import struct


class Writer:
    def __init__(self) -> None:
        self.data = bytearray()

    def count(self, *values: int) -> None:
        """Appends numbers that are not negative."""
        for value in values:
            while value > 0x7F:
                self.data.append(value & 0x7F | 0x80)
                value >>= 7
            self.data.append(value)

    def signed(self, value: int) -> None:
        self.count(2 * value if value >= 0 else -2 * value - 1)

    def real(self, value: float) -> None:
        self.data += struct.pack("<f", value)

    def blob(self, value: bytes) -> None:
        self.count(len(value))
        self.data += value


class Reader:
    """Reads what a Writer wrote. Damaged data raises IndexError or ValueError."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def count(self) -> int:
        value = 0
        for shift in range(0, 63, 7):
            byte = self._take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number is too long")

    def signed(self) -> int:
        value = self.count()
        return -(value + 1) // 2 if value % 2 else value // 2

    def real(self) -> float:
        return float(struct.unpack("<f", self._take(4))[0])

    def blob(self) -> bytes:
        return self._take(self.count())

    def _take(self, size: int) -> bytes:
        if size > len(self._data) - self._at:
            raise IndexError("the data is cut short")
        self._at += size
        return self._data[self._at - size : self._at]
