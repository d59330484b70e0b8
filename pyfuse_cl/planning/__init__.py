"""Makes fused plans, in this process or in helpers, and keeps them on disk."""

from pyfuse_cl.planning.planner import FALLBACKS as FALLBACKS
from pyfuse_cl.planning.planner import Job as Job
from pyfuse_cl.planning.planner import KernelJob as KernelJob
from pyfuse_cl.planning.planner import Planner as Planner
