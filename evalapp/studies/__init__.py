"""Studies: their definitions, stored sounds, sittings and answers."""
