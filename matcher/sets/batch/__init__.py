"""From a recipe to a stimulus set. Start at `running.run_batch`."""
