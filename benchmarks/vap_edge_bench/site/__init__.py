"""Scoring and tuning on a site's own tapes and recordings, which label themselves."""
