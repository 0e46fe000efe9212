"""Imports, trains, quantizes and exports models to bundles."""
