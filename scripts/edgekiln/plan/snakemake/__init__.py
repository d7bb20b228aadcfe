"""All contact with Snakemake. No other package imports it."""
