# Its class has no declaration, so that it stays an ordinary one.

cdef _enqueue(commands, kernel, groups, group_size)
