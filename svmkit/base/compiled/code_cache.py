"""The machine code of compiled functions, on disk. Importing this imports Numba.

Numba's own cache fails on a damaged file or a full disk, and notices a change only to the file that
holds the function. Here each variant of a function has one file, which begins with a checksum of
its content and of the sources. A file that does not match is as good as none.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from svmkit.base.atomic import open_atomically

_IMPORT = re.compile(rb"^(?:from|import) (svmkit[\w.]*)(?: import (\w+))?", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class CodeCache(NullCache):  # type: ignore[misc]
    """Takes the place of a dispatcher's cache. Raises `RuntimeError` if no folder can be written.

    Numba picks the folder: NUMBA_CACHE_DIR, the one beside the source, or the user's cache folder.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self._format = CompileResultCacheImpl(function)
        self._sources = _digest_sources(Path(function.__code__.co_filename))

    def load_overload(self, signature: object, context: Any) -> object:
        try:
            content = self._locate(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._sum(code):
            return None
        # Numba's own cache loads its whole compiler here, which takes longer than importing it.
        rtsys.initialize(context)
        return self._format.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: object, result: Any) -> None:
        if not self._format.check_cachable(result):
            return
        code = dumps(self._format.reduce(result))
        with suppress(OSError), open_atomically(self._locate(signature, result.codegen)) as file:
            file.write(self._sum(code) + code)

    def _locate(self, signature: object, generator: Any) -> Path:
        """Machines with different processors may share the folder."""
        variant = hashlib.sha256(repr((signature, generator.magic_tuple())).encode()).hexdigest()
        name = f"{self._format.filename_base}.{variant[:16]}.nbc"
        return Path(self._format.locator.get_cache_path(), name)

    def _sum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._sources + code).digest()


@cache
def _digest_sources(first: Path) -> bytes:
    """Of Numba's version, this file, and all of svmkit's that it imports, directly or not."""
    digest, paths = hashlib.sha256(numba.__version__.encode()), [first]
    for path in paths:
        digest.update(source := path.read_bytes())
        for module, member in _IMPORT.findall(source):
            for name in (module, module + b"." + member):
                file = getattr(sys.modules.get(name.decode()), "__file__", None)
                if file and Path(file) not in paths:
                    paths.append(Path(file))
    return digest.digest()
