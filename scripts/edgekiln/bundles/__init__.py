"""What is done with a finished kit or bundle: verifying, comparing, reproducing and deploying."""
