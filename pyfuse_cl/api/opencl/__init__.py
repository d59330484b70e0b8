"""For users with OpenCL code of their own."""
