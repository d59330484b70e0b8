# Compiled so that no Ctrl-C can come between releasing a lock and counting the release.
