"""What every other folder needs: errors, messages, paths, progress, devices and resource limits."""
