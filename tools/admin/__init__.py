"""Looking after the store as a whole: status, log and show, fsck, erase, purge, restore and secrets."""
