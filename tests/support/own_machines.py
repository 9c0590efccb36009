"""One person's machines, which share a remote for their history."""

import re
import subprocess
import sys

from support.machine import CHECKOUT, Machine
from support.work import Work

PASSPHRASE = " ".join(["correct", "horse", "battery"])
ORIGIN = "https://example.invalid/shop.git"


def decrypted(remote, passphrase=PASSPHRASE):
    return subprocess.check_output(
        [sys.executable, "-I", CHECKOUT / "tests/support/decrypt_remote.py", remote, passphrase]
    )


class Own(Machine):
    def __init__(self, folder, name):
        super().__init__(folder / name)
        self.name, self.remote = name, folder / "remote"
        self.env["MEMKIT_PASSPHRASE"] = PASSPHRASE
        self.shop = self.repository(f"{name}-shop", ORIGIN)

    def work(self, **options):
        return Work(self, self.shop, **options)

    def join(self, **options):
        return self.json("sync", "--history", self.remote, "--name", self.name, **options)

    def sync(self, *args):
        return self.json("sync", "--history", *args)

    def found(self, query, *options):
        hits = self.json("recall", query, "-n", 20, *options)["candidates"]
        return [(hit["excerpt"], hit.get("machine")) for hit in hits]

    def objects(self, area):
        return sorted(
            path for path in self.remote.glob(f"*/*/history/{area}/*") if re.fullmatch(r"\w+", path.name)
        )
