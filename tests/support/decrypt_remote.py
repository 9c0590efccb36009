"""Prints all that a history's remote holds: `decrypt_remote.py FOLDER PASSPHRASE`.

It is written from docs/format.md, and imports nothing of memkit.
"""

import json
import sys
import unicodedata
from base64 import b64decode
from pathlib import Path

from blake3 import blake3
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from zstandard import decompress

top, passphrase = Path(sys.argv[1], "private"), unicodedata.normalize("NFKC", sys.argv[2]).encode()
key_file = min((top / "keys").iterdir())
key_id, wrapped = key_file.name[:16], json.loads(key_file.read_text())
costs = {"iterations": wrapped["iterations"], "lanes": wrapped["lanes"], "memory_cost": wrapped["memory_kib"]}
wrapping = Argon2id(salt=b64decode(wrapped["salt"]), length=32, **costs).derive(passphrase)
sealed = b64decode(wrapped["sealed"])
master = AESGCM(wrapping).decrypt(sealed[:12], sealed[12:], key_id.encode())
names = AESSIV(HKDF(SHA256(), 64, None, b"memkit names").derive(master))
contents = AESGCM(HKDF(SHA256(), 32, None, b"memkit contents").derive(master))

for file in [*top.glob(f"{key_id}/*/segments/*"), *top.glob(f"{key_id}/*/blobs/*")]:
    folder, sealed = f"{file.parent.parent.name}/{file.parent.name}", file.read_bytes()
    name = names.decrypt(bytes.fromhex(file.name), [folder.encode()]).hex()
    content = decompress(contents.decrypt(sealed[:12], sealed[12:], f"{folder}/{name}".encode()))
    assert blake3(content).hexdigest() == name
    sys.stdout.buffer.write(content)
