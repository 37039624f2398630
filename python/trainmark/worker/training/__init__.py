"""From a model and a trial to a step, and the timing of steps in one process."""
