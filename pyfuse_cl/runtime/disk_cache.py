"""Bytes kept on disk between processes. A failure of any kind is only a miss."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from pyfuse_cl import config

_FORMAT = "kernels-v1"
_CHECKSUM_BYTES = 32


class DiskCache:
    """Entries are written atomically, checked when read, and evicted least recently used first."""

    def __init__(self, most_bytes: int = 512 * 2**20, subfolder: str = _FORMAT) -> None:
        self._subfolder = subfolder
        self.most_bytes = most_bytes
        self._bytes_until_eviction = 0

    @property
    def folder(self) -> Path:
        return config.cache_folder() / self._subfolder

    def get(self, key: str) -> bytes | None:
        entry = self.read_file(key) or b""
        payload = entry[_CHECKSUM_BYTES:]
        if entry[:_CHECKSUM_BYTES] != _checksum(key, payload):
            return None
        with contextlib.suppress(OSError):
            os.utime(self.folder / key)
        return payload

    def put(self, key: str, payload: bytes) -> Path | None:
        """Store an entry, and return its file if that worked."""
        return self.write_file(key, _checksum(key, payload) + payload)

    def read_file(self, name: str) -> bytes | None:
        """What `write_file` stored, unchecked, and cut short if it is larger than the cache."""
        try:
            if not _is_private(self.folder):
                return None
            with (self.folder / name).open("rb") as file:
                return file.read(min(self.most_bytes, os.fstat(file.fileno()).st_size))
        except OSError:
            return None

    def write_file(self, name: str, content: bytes) -> Path | None:
        """Store a file that is evicted like an entry, and return it if that worked."""
        folder = self.folder
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(folder):
                return None
            _write_atomically(folder / name, content)
        except OSError:
            return None
        self._bytes_until_eviction -= len(content)
        if self._bytes_until_eviction < 0:
            self._bytes_until_eviction = self.most_bytes // 16
            self._evict_down_to(self.most_bytes - self._bytes_until_eviction)
        return folder / name

    def keep_file(self, name: str, content: bytes) -> None:
        """`write_file`, for content that cannot be made again."""
        if self.write_file(name, content) is None:
            raise OSError(
                f"cannot write {self.folder / name}: the disk is full, or the folder is read-only "
                "or not private. PYFUSE_CACHE_DIR chooses another."
            )

    def usage(self) -> tuple[int, int]:
        """How many files there are, and their bytes."""
        files = self._files()
        return len(files), sum(size for _, size, _ in files)

    def clear(self) -> None:
        self._evict_down_to(-1)

    def _files(self) -> list[tuple[float, int, str]]:
        """The time of last use, size and path of each file. Other processes may remove any."""
        files = []
        with contextlib.suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    files.append((status.st_mtime, status.st_size, entry.path))
        return files

    def _evict_down_to(self, wanted_bytes: int) -> None:
        files = sorted(self._files())
        total = sum(size for _, size, _ in files)
        for _, size, path in files:
            if total <= wanted_bytes:
                break
            with contextlib.suppress(OSError):
                os.unlink(path)
            total -= size


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + b"\0" + payload).digest()


def _is_private(folder: Path) -> bool:
    """Entries are machine code, so a folder that another user can write is never trusted."""
    if not hasattr(os, "geteuid"):
        return True
    status = folder.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _write_atomically(path: Path, content: bytes) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix="partial-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
