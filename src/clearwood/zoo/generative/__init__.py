"""What the models that make images share: `dcgan` and `discogan`."""
