"""The public functions, which are built on arrays and so can only be reached by name from here.

They answer an array's methods, `__array_namespace__` and NumPy's dispatch.
"""

from pyfuse_cl.deferring import deferred, load

functions = deferred("pyfuse_cl.api")
package = load("pyfuse_cl")
