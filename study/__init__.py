"""The study behind docs/findings.md. It uses only the public interface of `hyt_core`, and pandas."""
