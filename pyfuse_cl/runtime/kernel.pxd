# Compiled with no declarations, so that it stays an ordinary class.
