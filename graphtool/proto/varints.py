"""Numbers in groups of seven bits, as protobuf, packed string tensors and checkpoint tables all store them."""


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def varint_at(data: bytes | memoryview, position: int) -> tuple[int, int] | None:
    """Return the number at `position` and the position after it, or None if it does not end within ten bytes."""
    value = shift = 0
    while position < len(data) and shift < 64:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    return None
