"""The public functions are built on arrays, so the package hands them down once they exist.

They answer an array's methods, `__array_namespace__` and NumPy's dispatch.
"""

from types import ModuleType
from typing import Any

functions: dict[str, Any] = {}
package: ModuleType


def serve(public: ModuleType) -> None:
    global package
    package = public
    functions.update(vars(public))
