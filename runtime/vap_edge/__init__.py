"""Turn-taking for robots and kiosks."""
