"""marq's hash in plain integers, since stored hashes must outlive any library."""

import hashlib

XXH3_OF_A = 0xE6C632B61E964E1F


def mixed(word, label):
    digest = hashlib.sha256(label.encode()).digest()
    salt, first, second = (int.from_bytes(digest[i : i + 8], "big") | 1 for i in (0, 8, 16))
    spread = (word ^ salt) * first % 2**64
    return (spread ^ spread >> 32) * second
