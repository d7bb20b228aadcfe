"""The trainer of the demo detector and of the test models. Run it as `python -m demo.train`."""
