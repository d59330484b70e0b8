from pyfuse_cl.stream.tape cimport Tape

cpdef note_passed_over(Tape tape)
cpdef note_memory(Tape tape, nbytes)
