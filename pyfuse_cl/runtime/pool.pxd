# Compiled with no declarations, so that its classes stay ordinary ones.
