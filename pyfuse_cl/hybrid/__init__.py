"""The drop-in's large arrays, which move between the host and a device as they are used.

Until some work is large, only `addresses`, `aliases`, `internals`, `makers`, `placement`, `policy`,
`users` and `work` are loaded. They defer their imports of whatever needs a device.
"""
