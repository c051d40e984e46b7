"""Having the memory allocator reuse what was freed."""

from functools import cache

import numpy as np

# glibc adapts to freed blocks of up to 32 MB.
_RECYCLED_BYTES = 31 << 20


@cache
def keep_freed_memory() -> None:
    """Have glibc's allocator reuse the memory of one chunk or evaluation for the next, which can halve its time.

    It returns free memory to the system beyond twice the largest block that was ever freed, and all of that must then
    be mapped and cleared again. So one large block is allocated and freed. It is never touched, and costs nothing.
    """
    np.empty(_RECYCLED_BYTES, np.uint8)
