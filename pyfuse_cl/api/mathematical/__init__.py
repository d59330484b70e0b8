"""NumPy's "Mathematical functions". Operands broadcast and promote as in NumPy."""
