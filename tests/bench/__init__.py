"""The connection benchmark. See docs/performance.md."""
