"""Decompression by ISA-L, compared with Python's zlib on valid and damaged input."""

import json
import random
import re
import socket
import struct
import zlib

import pytest

from support.imports import parse_import_counts
from support.intake import list_dead_letters
from support.packets import details, kill, ndjson

HEADER_CRC, EXTRA, NAME, COMMENT = 2, 4, 8, 16
ALL_FLAG_SETS = range(0, 32, 2)
GZIP_WINDOW_BITS, ZLIB_WINDOW_BITS = 31, 15
# Stored blocks, fixed Huffman codes, and three kinds of dynamic codes.
ENCODINGS = [(0, zlib.Z_DEFAULT_STRATEGY), (6, zlib.Z_FIXED), (1, zlib.Z_DEFAULT_STRATEGY),
             (9, zlib.Z_DEFAULT_STRATEGY), (6, zlib.Z_HUFFMAN_ONLY)]


def deflate(text, window_bits, encoding):
    """Returns two data blocks with an empty stored block between them."""
    level, strategy = encoding
    compressor = zlib.compressobj(level, wbits=window_bits, strategy=strategy)
    middle = len(text) // 2
    return (compressor.compress(text[:middle]) + compressor.flush(zlib.Z_SYNC_FLUSH)
            + compressor.compress(text[middle:]) + compressor.flush())


def make_gzip_member(text, flags=0, encoding=ENCODINGS[2]):
    fields = {EXTRA: b"\x08\0AB\x04\0data", NAME: b"fights.ndjson\0", COMMENT: b"comment\0"}
    header = b"\x1f\x8b\x08" + bytes([flags]) + bytes(6)
    header += b"".join(field for flag, field in fields.items() if flags & flag)
    if flags & HEADER_CRC:
        header += struct.pack("<H", zlib.crc32(header) & 0xffff)
    return header + deflate(text, -15, encoding) + struct.pack("<II", zlib.crc32(text), len(text))


def decompress_with_zlib(data, window_bits, allows_members=False):
    """Returns None if zlib rejects `data`, or if it is truncated or has trailing bytes."""
    decompressor = zlib.decompressobj(window_bits)
    try:
        text = decompressor.decompress(data)
    except zlib.error:
        return None
    if decompressor.eof and decompressor.unused_data and allows_members:
        rest = decompress_with_zlib(decompressor.unused_data, window_bits, True)
        return None if rest is None else text + rest
    return text if decompressor.eof and not decompressor.unused_data else None


def flip_bit(data, bit_index):
    damaged = bytearray(data)
    damaged[bit_index // 8] ^= 1 << bit_index % 8
    return bytes(damaged)


def list_variants(data, rng):
    """Returns `data`, and copies with a flipped bit, truncated, or with trailing bytes."""
    bit_count = len(data) * 8
    bit_indexes = [*range(16, 32), *range(bit_count - 64, bit_count, 7),
                   *(rng.randrange(16, bit_count) for _ in range(20))]
    lengths = [2, *range(len(data) - 9, len(data)), *rng.sample(range(2, len(data)), 5)]
    return [data, *(flip_bit(data, index) for index in bit_indexes),
            *(data[:length] for length in lengths),
            *(data + bytes(count) for count in (1, 2, 3, 4, 12)), data + b"\n", data + data]


@pytest.mark.parametrize("chunk_size", [1, 3, 11, 64])
def test_import_reads_members_with_any_header_in_small_chunks(archive, chunk_size):
    content = b"".join(
        make_gzip_member(ndjson([kill()]), flags, ENCODINGS[index % len(ENCODINGS)])
        + make_gzip_member(b"", flags) for index, flags in enumerate(ALL_FLAG_SETS))
    # Each read() of a SOCK_SEQPACKET socket returns exactly one chunk.
    sender, receiver = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with sender:
        with receiver:
            process = archive.spawn("import", "-", popen={"stdin": receiver})
        for offset in range(0, len(content), chunk_size):
            sender.send(content[offset:offset + chunk_size])
    assert process.wait() == 0, process.output
    assert archive.value("SELECT count(*) FROM fights") == len(ALL_FLAG_SETS)


def test_import_rejects_the_same_gzip_files_as_zlib(archive):
    rng = random.Random(1)
    text = ndjson([kill(key="k", details=details())])
    contents = [variant for encoding in ENCODINGS for flags in (0, 28, 30)
                for variant in list_variants(make_gzip_member(text, flags, encoding), rng)]
    contents.append(make_gzip_member(b""))
    paths = [archive.directory / f"{index}.gz" for index in range(len(contents))]
    for path, content in zip(paths, contents):
        path.write_bytes(content)
    texts = [decompress_with_zlib(content, GZIP_WINDOW_BITS, True) for content in contents]

    stderr = archive.run("import", *paths, status=1).stderr
    rejected = {int(index) for index in re.findall(r"cannot read \S*/(\d+)\.gz: the gzip", stderr)}
    assert rejected == {index for index, text in enumerate(texts) if text is None}
    valid_paths = [path for index, path in enumerate(paths) if index not in rejected]
    assert parse_import_counts(archive.run("import", *valid_paths)) == {
        "duplicate": sum(text.count(b"\n") for text in texts if text)}


@pytest.mark.parametrize("origin, window_bits", [
    ("http", GZIP_WINDOW_BITS), ("feed", ZLIB_WINDOW_BITS)])
def test_whole_buffer_decompression_matches_zlib(archive, origin, window_bits):
    """`dead-letters list` prints the decompressed text of each frame, or null if it is invalid."""
    rng = random.Random(2)
    texts = [b"", b"{}", json.dumps(kill(key="k", details=details())).encode(), b"a" * 3000]
    streams = [deflate(text, window_bits, encoding) for text in texts for encoding in ENCODINGS]
    if origin == "http":
        streams += [make_gzip_member(texts[2], flags) for flags in ALL_FLAG_SETS]
    frames = [b"", *(variant for stream in streams for variant in list_variants(stream, rng))]
    # Every zlib header with a valid check value: methods, window sizes and the dictionary flag.
    frames += [struct.pack(">H", header) + streams[0][2:] for header in range(0, 65536, 31)]
    archive.sql("INSERT INTO dead_letters (received_at, reason, origin, frame) "
                "SELECT now(), '', %s, unnest(%s::bytea[])", [origin, frames])
    for frame, letter in zip(frames, list_dead_letters(archive), strict=True):
        expected = decompress_with_zlib(frame, window_bits)
        assert letter["text"] == (None if expected is None else expected.decode()), frame.hex()
