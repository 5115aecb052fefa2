"""Samples files, bundles and harness logs, on their way into and out of the store."""
