"""The work folder, its cached steps, and where their jobs run."""
