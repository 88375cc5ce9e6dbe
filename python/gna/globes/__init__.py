"""Models from the experiment files of GLoBES, and their sensitivities."""
