"""The experiments of Mitchell (2010) as commands. Start at `run.run_experiment`."""
