"""What the observer does on the emulated GPU, for `fit --cmd`. docs/fit-script.md describes it."""
